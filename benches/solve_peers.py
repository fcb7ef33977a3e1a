#!/usr/bin/env python3
"""Time the way to pi in ergodic and in its peers, and compare with the fastest that is right.

Each CHAIN is NAME.npz or NAME.rates.npz, with the exact answer in NAME.pi.npy beside it. An answer
is right if it is within 1e-9 in L1. Our time covers all between a loaded matrix and a vouched-for
answer. The peers are given every advantage: their iterations are stopped by the true error, and
of building their linear system only the transposition is timed.

Needs scipy, pyamg and petsc4py from conda-forge, and pypardiso from PyPI.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

TOLERANCE = 1e-9

# Seconds, and the true error.
Outcome = tuple[float, float]


def error_of(x: Any, pi: Any) -> float:
    return float(np.nan_to_num(np.abs(x / x.sum() - pi).sum(), nan=np.inf))


def balance_equations(path: Path) -> tuple[Any, float]:
    """A with A pi = 0, and the seconds spent on transposing, which no peer can avoid."""
    moves = sp.load_npz(path).tocsr()
    moves = moves - sp.diags(moves.diagonal())
    began = time.perf_counter()
    inflows = moves.T.tocsr()
    seconds = time.perf_counter() - began
    return (sp.diags(np.asarray(moves.sum(axis=1)).ravel()) - inflows).tocsr(), seconds


def pinned(a: Any, pi: Any) -> tuple[Any, Any, Callable[[Any], Any]]:
    """The regular system that fixes the likeliest state at 1, and the way back from it."""
    root = int(pi.argmax())
    rest = np.delete(np.arange(len(pi)), root)
    rows = a[rest]
    return rows[:, rest], -rows[:, [root]].toarray().ravel(), lambda x: np.insert(x, root, 1.0)


def gauss_seidel(a: Any, pi: Any, limit: float, sweep: str) -> Outcome:
    from pyamg.relaxation.relaxation import gauss_seidel as relax

    x, zeros, seconds = np.full(len(pi), 1 / len(pi)), np.zeros(len(pi)), 0.0
    while error_of(x, pi) > TOLERANCE and seconds < limit:
        began = time.perf_counter()
        relax(a, x, zeros, iterations=max(1, min(10, int(10 * seconds))), sweep=sweep)
        seconds += time.perf_counter() - began
    return seconds, error_of(x, pi)


def direct(a: Any, pi: Any, limit: float, library: str) -> Outcome:
    if library == "pardiso":
        from pypardiso import spsolve
    else:
        from scipy.sparse.linalg import spsolve
    matrix, known, whole = pinned(a, pi)
    began = time.perf_counter()
    x = spsolve(matrix, known)
    return time.perf_counter() - began, error_of(whole(x), pi)


def petsc(a: Any, pi: Any, limit: float, krylov: str, preconditioner: str, pin: bool) -> Outcome:
    """The true error is checked, untimed, whenever the residual has halved."""
    from petsc4py import PETSc

    matrix, known, whole = pinned(a, pi) if pin else (a, np.zeros(len(pi)), lambda x: x)
    matrix.sort_indices()
    operator = PETSc.Mat().createAIJ(matrix.shape, csr=(matrix.indptr, matrix.indices, matrix.data))
    x = PETSc.Vec().createWithArray(np.full(len(known), 1.0 if pin else 1 / len(pi)))
    solver = PETSc.KSP().create()
    solver.setOperators(operator)
    solver.setType(krylov)
    solver.getPC().setType(preconditioner)
    solver.setInitialGuessNonzero(True)
    solver.setTolerances(max_it=1_000_000)
    checking, residuals, error = 0.0, [np.inf], np.inf

    def verdict(solver: Any, iteration: int, residual: float) -> int:
        nonlocal checking, error
        now = time.perf_counter()
        if residual < residuals[-1] / 2:
            residuals.append(residual)
            error = error_of(whole(solver.buildSolution().array), pi)
        checking += time.perf_counter() - now
        return int(error <= TOLERANCE or now - began - checking > limit)

    solver.setConvergenceTest(verdict)
    began = time.perf_counter()
    solver.solve(PETSc.Vec().createWithArray(known), x)
    return time.perf_counter() - began - checking, error


PEERS: dict[str, Callable[[Any, Any, float], Outcome]] = {
    "Gauss-Seidel": partial(gauss_seidel, sweep="forward"),
    "Gauss-Seidel, backward": partial(gauss_seidel, sweep="backward"),
    "BiCGStab + ILU": partial(petsc, krylov="bcgs", preconditioner="ilu", pin=False),
    "BiCGStab + ILU, pinned": partial(petsc, krylov="bcgs", preconditioner="ilu", pin=True),
    "GMRES + BoomerAMG": partial(petsc, krylov="gmres", preconditioner="hypre", pin=True),
    "PARDISO": partial(direct, library="pardiso"),
    "SuperLU": partial(direct, library="superlu"),
}


def run_peer(peer: str, chain: Path, answer: Path, limit: float) -> Outcome:
    a, transposing = balance_equations(chain)
    seconds, error = PEERS[peer](a, np.load(answer), limit)
    return transposing + seconds, error


def try_peer(peer: str, chain: Path, answer: Path, limit: float) -> Outcome:
    """In a process of its own, since a direct solver can be stopped in no other way."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(run_peer, (peer, chain, answer, limit)).get(1.2 * limit + 3)
        except multiprocessing.TimeoutError:
            return np.inf, np.inf


def run_ergodic(binary: Path, chain: Path, answer: Path) -> tuple[Outcome, str]:
    """The median of three runs, and the method that it chose."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "pi.npy")
        command = [str(binary), "solve", str(chain), "--json", "-o", str(output)]
        for _ in range(3):
            rates = ["--rates"] * (".rates" in chain.suffixes)
            reply = json.loads(subprocess.check_output(command + rates))
            times.append(reply["seconds"]["solve"])
        error = float(np.abs(np.load(output) - np.load(answer)).sum())
    return (statistics.median(times), error), reply["method"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chains", nargs="+", type=Path, metavar="CHAIN")
    parser.add_argument("--binary", type=Path, default=Path("target/release/ergodic"))
    parser.add_argument("--limit", type=float, default=30, help="seconds for each peer")
    parser.add_argument("--peer", action="append", choices=PEERS, help="default: all")
    args = parser.parse_args()
    ratios = []
    for chain in args.chains:
        name = chain.name.split(".")[0]
        answer = chain.with_name(f"{name}.pi.npy")
        (ours, error), method = run_ergodic(args.binary, chain, answer)
        if error > TOLERANCE:
            raise SystemExit(f"{name}: ergodic is off by {error:.1e}")
        print(f"{name}\n  {'ergodic, ' + method:24} {ours:7.2f} s  error {error:.0e}", flush=True)
        right: list[float] = []
        for peer in args.peer or PEERS:
            # A peer that is already slower than a right one need not finish.
            seconds, error = try_peer(peer, chain, answer, min([args.limit, *right]))
            print(f"  {peer:24} {seconds:7.2f} s  error {error:.0e}", flush=True)
            right += [seconds] * (error <= TOLERANCE)
        if right:
            ratios.append(min(right) / ours)
            print(f"  {ratios[-1]:.2f}x the fastest right peer")
    if ratios:
        print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
