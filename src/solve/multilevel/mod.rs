//! Multilevel aggregation, for chains that mix slowly.
//!
//! Sweeps settle the shares of states within small groups. The masses of the groups are then the π
//! of a smaller chain, which is treated in the same way, down to one that GTH solves. Every level
//! holds sums of positive flows, so a coupling of 10⁻³⁰ counts as fully as any other, and an error
//! of any kind shows as a change in some cycle. Anderson acceleration works on log x.

mod aggregation;
mod cycle;
mod transfer;

use cycle::{FLOOR, cycle};
use rayon::prelude::*;

use super::{Job, anderson::Anderson, links::Links, tune};
use crate::{
    backend::HostVector,
    chain::{Matrix, Rows, normalise},
    error::Result,
    memory,
    structure::Classes,
};

const MOST_CYCLES: u64 = 400;
/// The groups are chosen again once some mass has changed by more than e to this power.
const STALE: f64 = 2.0;
/// Masses below this are held up by the floor, and need not settle.
const VISIBLE: f64 = 1e30 * FLOOR;
/// The cycles over which a rate is measured.
const WINDOW: usize = 4;
const BLOCK: usize = 1 << 13;

pub fn multilevel(job: &mut Job, links: &Links, mut x: Vec<f64>) -> Result<Vec<f64>> {
    let states = links.states();
    job.report.error = 2.0;
    if links.rates.iter().any(|rate| !(1e-100..1e100).contains(rate)) {
        return Err(job.unsettled("some rates are outside 1e-100 to 1e100", x));
    }
    memory::require(40.0 * links.others.len() as f64, "multilevel aggregation")?;
    x.iter_mut().for_each(|x| *x = x.max(FLOOR));
    let zeros = || HostVector::zeros(states);
    let mut anderson = Anderson::new(tune("MM", 8.0) as usize, 100.0, || Ok(Box::new(zeros()?)))?;
    let (mut logs, mut grouped) = (zeros()?, memory::zeroed(states, "a vector")?);
    logs.zip_with(&x, |log, x| *log = x.ln());
    let (mut below, mut grouped_at, mut changes) = (None, 0, Vec::new());
    let before = job.report.iterations;
    let budget = job.max_iterations.map_or(MOST_CYCLES, |most| most.saturating_sub(before));
    for done in 1..=budget {
        if below.is_none() {
            grouped.copy_from_slice(logs.values());
            grouped_at = done;
            anderson.restart();
            changes.clear();
        }
        anderson.before(&logs)?;
        rayon::scope(|_| cycle(links, &mut x, &mut below, links.others.len()));
        normalise(&mut x);
        let change = take_logs(&x, logs.padded_mut(), &grouped);
        changes.push(if job.entrywise { change.relative } else { change.mass });
        job.report.iterations += 1;
        job.report.error = error_after(&changes, anderson.amplification);
        if tune("V", 0.0) > 0.0 {
            eprintln!(
                "{done} change {:.1e} rel {:.1e} drift {:.1} err {:.1e} amp {:.1}",
                change.mass,
                change.relative,
                change.drift,
                job.report.error,
                anderson.amplification
            );
        }

        // A state with no mass to speak of may be the pass that decides between two basins.
        let settled = change.relative < 1e-4 && change.drift <= STALE;
        if settled && job.report.error <= job.tolerance / 2.0 {
            return match has_one_basin(job.chain.rows(), &x)? {
                true => Ok(x),
                false => Err(job.unsettled("its basins lie too far apart for f64", x)),
            };
        }
        if !job.may_continue()? {
            return Err(job.out_of_time(x));
        }
        if changes.len() > 40 && changes[changes.len() - 1] > 0.5 * changes[changes.len() - 41] {
            return Err(job.unsettled("its cycles stalled", x));
        }
        if change.drift > STALE && (change.relative < 0.1 * STALE || done >= 2 * grouped_at) {
            below = None;
        } else {
            anderson.after(&mut logs)?;
            let pairs = x.par_iter_mut().zip(logs.padded_mut()).with_min_len(BLOCK);
            pairs.for_each(|(x, log)| {
                *log = log.clamp(FLOOR.ln(), 1.0);
                *x = log.exp();
            });
        }
    }
    Err(job
        .unsettled(&format!("it reached its limit of {budget} cycles; raise --max-iterations"), x))
}

/// What a cycle did.
#[derive(Clone, Copy, Default)]
struct Change {
    /// In L1.
    mass: f64,
    /// The most to any log x.
    relative: f64,
    /// The most that any log x has moved since the groups were chosen.
    drift: f64,
}

fn take_logs(x: &[f64], logs: &mut [f64], grouped: &[f64]) -> Change {
    let blocks = (x.par_chunks(BLOCK), logs.par_chunks_mut(BLOCK), grouped.par_chunks(BLOCK));
    let merge = |a: Change, b: Change| Change {
        mass: a.mass + b.mass,
        relative: a.relative.max(b.relative),
        drift: a.drift.max(b.drift),
    };
    let one = |((&x, log), grouped): ((&f64, &mut f64), &f64)| {
        let old = std::mem::replace(log, x.ln());
        let (relative, drift) = ((*log - old).abs(), (*log - grouped).abs());
        if x < VISIBLE { Change::default() } else { Change { mass: x * relative, relative, drift } }
    };
    let blocks = blocks.into_par_iter().map(|(x, logs, grouped)| {
        x.iter().zip(logs).zip(grouped).map(one).fold(Change::default(), merge)
    });
    blocks.collect::<Vec<_>>().into_iter().fold(Change::default(), merge)
}

/// The changes still to come, if they go on shrinking as they have.
fn error_after(changes: &[f64], amplification: f64) -> f64 {
    let [.., last] = *changes else { return 2.0 };
    let span = WINDOW.min(changes.len() - 1);
    let rate = (last / changes[changes.len() - 1 - span]).powf(1.0 / span as f64);
    // The square allows for acceleration, which makes the plain cycle look faster than it is.
    let cycles = match last {
        ..1e-14 => 10.0,
        _ if span > 0 && rate < 1.0 => (1.0 - rate).powi(-2).max(amplification),
        _ => return 2.0,
    };
    ((last + 4.0 * f64::EPSILON) * cycles).min(2.0)
}

/// Whether all states of any weight reach each other without passing near the floor, where the
/// flows are not the chain's own.
fn has_one_basin(rows: Rows, x: &[f64]) -> Result<bool> {
    if x.iter().all(|&mass| mass >= VISIBLE) {
        return Ok(true);
    }
    let moves = || {
        let visible = rows.iter().filter(|row| x[row.state] >= VISIBLE);
        let moves = visible.flat_map(|row| row.moves().map(move |(to, _)| (row.state, to)));
        moves
            .chain((0..x.len()).map(|state| (state, state)))
            .map(|(from, to)| (from as u32, to as u32, 1.0))
    };
    let classes = Classes::of(Matrix::scatter(x.len(), moves().count(), moves)?.rows())?;
    let mut heavy =
        (0..x.len()).filter(|&state| x[state] > 1e-30).map(|state| classes.class_of(state));
    Ok(heavy.next().is_some_and(|first| heavy.all(|class| class == first)))
}
