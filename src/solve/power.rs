//! Power iteration: x ← xM, where M is P unless P would oscillate or crawl.

use super::{
    Job,
    iterate::{Witness, iterate},
};
use crate::{
    backend::Step,
    chain::Time,
    error::Result,
    structure::{Balance, period},
};

pub(crate) fn power(job: &mut Job, start: Vec<f64>) -> Result<Vec<f64>> {
    let step = paced(job)?;
    let slack = job.tolerance / 4.0;
    let witness = match Balance::find(step.rows, slack)?.filter(|balance| balance.error <= slack) {
        Some(balance) => {
            job.note("the chain is reversible, so detailed balance vouches for the iterate");
            Witness::Known { pi: balance.distribution()?, error: balance.error }
        }
        None => {
            job.note("a second iterate, from a random start, vouches for the first");
            Witness::Twin
        }
    };
    iterate(job, step, start, witness)
}

/// Sets the pace so that the busiest state moves with a probability from ½ to 0.9.
///
/// Staying put a tenth of the time damps an eigenvalue near −1 at little cost to the others; a
/// longer period is damped best by a half.
fn paced<'a>(job: &mut Job<'a, '_>) -> Result<Step<'a>> {
    let rows = job.chain.rows();
    let busiest = rows.largest_exit().max(f64::MIN_POSITIVE);
    let pace = match job.chain.time() {
        Time::Continuous => 0.9 / busiest,
        Time::Discrete if busiest < 0.5 => 0.5 / busiest,
        Time::Discrete if busiest < 0.9 + 1e-9 => return Ok(Step { rows, pace: 1.0 }),
        Time::Discrete if period(rows, 0)? > 2 => 0.5,
        Time::Discrete => 0.9,
    };
    job.note(match job.chain.time() {
        Time::Continuous => {
            format!("each iteration is a uniformised step of {pace:.3e} time units")
        }
        Time::Discrete if pace > 1.0 => {
            format!("the chain seldom moves, so it ran {pace:.3e} times faster")
        }
        Time::Discrete => {
            format!("each iteration moves with probability {pace}, so that none oscillates")
        }
    });
    Ok(Step { rows, pace })
}
