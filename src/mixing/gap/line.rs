//! The gaps of a birth-and-death chain, by counting eigenvalues.
//!
//! The negative pivots of −Q − σI count the eigenvalues of −Q below σ. Written as up(k) + s(k), with
//! s(k) = down(k)·s(k−1)/pivot(k−1) − σ, they never meet the diagonal, so the count is right for a σ
//! of any size. I + P has the eigenvalues of −Q with twice the self-loops added to its diagonal.
//! Unlike a Krylov method, counting does not mind that a drifting queue's eigenvalues crowd together.

use rayon::prelude::*;

use super::{Clock, Found, GapMethod, Run};
use crate::{backend::Step, chain::Rows, error::Result};

pub fn is_line(rows: Rows) -> bool {
    rows.par_iter().all(|row| row.moves().all(|(to, _)| to.abs_diff(row.state) == 1))
}

pub fn gaps(rows: Rows, clock: Clock, run: &mut Run) -> Result<Found> {
    // Each rate is rounded a little, and a drift that this makes acts over the whole line.
    let error = f64::EPSILON * (8.0 + rows.states() as f64 / 4.0);
    if error > run.tolerance {
        return Err(
            run.give_up(&format!("rounding allows only {error:.1e} on this chain; raise --tol"))
        );
    }
    let (step, unit) = (Step { rows, pace: 1.0 }, rows.largest_exit());
    let mut eigenvalue = |index: usize, loops: f64| {
        let reaches = |shift: f64| -> Result<bool> {
            run.report.iterations += 1;
            run.check_in()?;
            Ok(count_below(step, shift, loops) > index)
        };
        let value = least_where(4.0 * unit + loops, reaches)?;
        match value > 1e-290 * unit.max(1.0) {
            true => Ok(Found::real(value, error, 0.0, GapMethod::Bisection)),
            false => Err(run.give_up("the gap is too small for f64, below 1e-290")),
        }
    };
    let top = eigenvalue(1, 0.0)?;
    let matters = clock.may_oscillate() && count_below(step, top.absolute, 2.0) > 0;
    Ok(if matters { top.with_bottom(eigenvalue(0, 2.0)?) } else { top })
}

fn count_below(step: Step, shift: f64, loops: f64) -> usize {
    let (mut count, mut carried) = (0, 0.0);
    for row in step.rows.iter() {
        let (mut up, mut down) = (0.0, 0.0);
        row.moves().for_each(|(to, rate)| *if to > row.state { &mut up } else { &mut down } = rate);
        let excess = down * carried + (loops * step.stay(row) - shift);
        let pivot = up + excess;
        count += usize::from(pivot < 0.0);
        // A pivot of 0 is taken for a tiny positive one.
        carried = excess / if pivot == 0.0 { f64::EPSILON * shift } else { pivot };
    }
    count
}

/// The least number from 0 to `high` that passes `test`, which all larger ones pass too. Halving the
/// range of its bits finds a number of any size to full precision.
pub fn least_where(high: f64, mut test: impl FnMut(f64) -> Result<bool>) -> Result<f64> {
    let (mut low, mut high) = (1e-300f64.to_bits(), high.to_bits());
    while low + 1 < high {
        let middle = low.midpoint(high);
        *if test(f64::from_bits(middle))? { &mut high } else { &mut low } = middle;
    }
    Ok(f64::from_bits(high))
}
