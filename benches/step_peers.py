#!/usr/bin/env python3
"""Time one step, x <- xP, in ergodic and in its peers, on the same matrices and cores.

The CPU run needs numpy, scipy and mkl from PyPI. --gpu needs CuPy and an NVIDIA card in place of
mkl. Each peer gets the transposed matrix with 32-bit indices, and its own tuning call, untimed.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from ctypes import byref, c_double, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

ROOT = Path(__file__).resolve().parent.parent
NAMES = ["queue", "ring3", "graph", "expander", "shuffle10"]


def median_seconds(step: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """The median of ten batches that each take about a tenth of a second."""

    def batch(steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            step()
        wait()
        return (time.perf_counter() - began) / steps

    batch(2)
    steps = int(0.1 / batch(2)) + 1
    return statistics.median(batch(steps) for _ in range(10))


def checked(library: ctypes.CDLL) -> Callable[..., None]:
    def call(name: str, *arguments: object) -> None:
        if status := getattr(library, name)(*arguments):
            raise SystemExit(f"{name} returned {status}")

    return call


class MklDescription(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diag")]


def time_mkl(matrix: Any, x: Any) -> float:
    call = checked(ctypes.CDLL(str(next(Path(sys.prefix).glob("lib/libmkl_rt.so*")))))
    plain, general = 10, MklDescription(20, 0, 0)
    n, handle, y = len(x), c_void_p(), np.empty_like(x)
    arrays = (matrix.indptr, matrix.indptr[1:], matrix.indices, matrix.data)
    call("mkl_sparse_d_create_csr", byref(handle), 0, n, n, *(a.ctypes for a in arrays))
    call("mkl_sparse_set_mv_hint", handle, plain, general, 1_000_000)
    call("mkl_sparse_optimize", handle)
    product = (plain, c_double(1), handle, general, x.ctypes, c_double(0), y.ctypes)
    seconds = median_seconds(lambda: call("mkl_sparse_d_mv", *product))
    np.testing.assert_allclose(y, matrix @ x, rtol=1e-10)
    call("mkl_sparse_destroy", handle)
    return seconds


def time_cusparse(matrix: Any, x: Any) -> float:
    """The faster of cuSPARSE's two CSR algorithms, called without CuPy's overhead."""
    import cupy

    handle = c_void_p(cupy.cuda.Device().cusparse_handle)
    call = checked(ctypes.CDLL("libcusparse.so.12"))
    index32, real64, n = 2, 1, c_int64(len(x))
    arrays = [cupy.asarray(a) for a in (matrix.indptr, matrix.indices, matrix.data, x, x)]
    *csr, source, result = (c_void_p(array.data.ptr) for array in arrays)
    times = []
    for algorithm in (2, 3):
        a, vx, vy, size = c_void_p(), c_void_p(), c_void_p(), c_size_t()
        shape = (n, n, c_int64(matrix.nnz))
        call("cusparseCreateCsr", byref(a), *shape, *csr, index32, index32, 0, real64)
        call("cusparseCreateDnVec", byref(vx), n, source, real64)
        call("cusparseCreateDnVec", byref(vy), n, result, real64)
        job = (handle, 0, byref(c_double(1)), a, vx, byref(c_double(0)), vy, real64, algorithm)
        call("cusparseSpMV_bufferSize", *job, byref(size))
        scratch = cupy.empty(size.value + 1, dtype="u1")
        product = (*job, c_void_p(scratch.data.ptr))
        call("cusparseSpMV_preprocess", *product)
        step = partial(call, "cusparseSpMV", *product)
        times.append(median_seconds(step, cupy.cuda.Device().synchronize))
        np.testing.assert_allclose(arrays[-1].get(), matrix @ x, rtol=1e-10)
    return min(times)


def time_ergodic(binary: Path | None, name: str, device: str, matrices: Path) -> float:
    command = [str(binary), "--bench"] if binary else ["cargo", "bench", "-q", "--bench=step", "--"]
    with tempfile.TemporaryDirectory() as results:
        settings = {"STEP_MATRICES": str(matrices), "CRITERION_HOME": results}
        subprocess.run(
            [*command, "--exact", f"{name}/{device}"],
            cwd=ROOT,
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        estimates = json.loads(Path(results, name, device, "new/estimates.json").read_text())
    return float(estimates["median"]["point_estimate"]) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help="with --gpu, also shuffle11")
    parser.add_argument("--gpu", action="store_true", help="compare with cuSPARSE")
    parser.add_argument("--binary", type=Path, help="the built benchmark, in place of cargo")
    parser.add_argument("--matrices", type=Path, default=ROOT / "target/step-matrices")
    args = parser.parse_args()
    folder = args.matrices.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    binary = args.binary.resolve() if args.binary else None
    device, peer = ("gpu", "cuSPARSE") if args.gpu else ("cpu", "MKL")
    ratios = []
    for name in args.names:
        times = {"ergodic": time_ergodic(binary, name, device, folder)}
        matrix = sp.load_npz(folder / f"{name}.npz").T.tocsr()
        matrix.indptr, matrix.indices = matrix.indptr.astype("i4"), matrix.indices.astype("i4")
        x = np.random.default_rng(1).random(matrix.shape[0])
        times[peer] = (time_cusparse if args.gpu else time_mkl)(matrix, x)
        if not args.gpu:
            times["SciPy"] = median_seconds(partial(matrix.dot, x))
            times["sprs"] = time_ergodic(binary, name, "sprs", folder)
        ratios.append(times[peer] / times["ergodic"])
        cells = "  ".join(f"{who} {seconds * 1e3:8.3f} ms" for who, seconds in times.items())
        print(f"{name:10} {cells}  {ratios[-1]:5.2f}x {peer}", flush=True)
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x {peer}")


if __name__ == "__main__":
    main()
