//! A very long run of a small chain, by squaring its dense matrix.
//!
//! Products of non-negative matrices never subtract, so each entry keeps its relative accuracy, and
//! a rate of 1e-6 survives beside one of 1e6. Only the row sums would drift, doubling their error
//! with each square; so they are put back to 1 each time.

use ndarray::{Array1, Array2};

use super::{poisson, run::Run};
use crate::{backend::Step, chain::normalise, error::Result};

/// Larger chains take longer than a few seconds.
const MOST_STATES: usize = 1024;

/// Whether the squares would cost less than the steps, or the steps would round too much.
pub fn is_cheaper(step: Step, span: f64) -> bool {
    let products = (step.states() as f64).powi(3) * (span.log2() + 20.0);
    step.states() <= MOST_STATES
        && (span > 1e6 || products < 4.0 * span * step.transitions() as f64)
}

/// The law after `span` steps, or on average that many if time is `continuous`.
pub fn evolve(
    step: Step,
    start: Vec<f64>,
    span: f64,
    continuous: bool,
    run: &mut Run,
) -> Result<Vec<f64>> {
    let states = step.states();
    let mut matrix = Array2::zeros((states, states));
    for row in step.rows.iter() {
        row.moves().for_each(|(to, value)| matrix[[row.state, to]] = step.pace * value);
        matrix[[row.state, row.state]] = step.stay(row).max(0.0);
    }
    let (mut law, squares) = (Array1::from(start), span.log2().floor() as i32);
    if continuous {
        matrix = uniformised(&matrix, span / 2f64.powi(squares));
    }
    // The run is a sum of powers of two: those of its bits, or in continuous time just one.
    for power in 0..=squares {
        if power == squares || !continuous && (span as u64 >> power) % 2 == 1 {
            law = law.dot(&matrix);
        }
        if power < squares {
            run.report.iterations += 1;
            run.check_in()?;
            matrix = matrix.dot(&matrix);
            tidy(&mut matrix);
        }
    }
    run.note(format!("the chain is small, so its matrix was squared {squares} times"));
    run.report.error = f64::EPSILON * f64::from(squares + 20) * (1.0 + states as f64);
    if run.report.error > run.tolerance {
        return Err(
            run.give_up(&format!("rounding may add up to {:.1e}; raise --tol", run.report.error))
        );
    }
    let mut law = law.to_vec();
    normalise(&mut law);
    Ok(law)
}

/// Σ Poisson(k; `mean`)·Mᵏ by Horner's rule, for a mean from 1 to 2.
fn uniformised(step: &Array2<f64>, mean: f64) -> Array2<f64> {
    let (_, weights) = poisson::weights(mean, 1e-20);
    let add = |sum: Array2<f64>, &weight: &f64| sum.dot(step) + weight * Array2::eye(step.nrows());
    weights.iter().rev().fold(Array2::zeros(step.dim()), add)
}

/// Scales each row to sum to 1, and drops denormals, which are slow.
fn tidy(matrix: &mut Array2<f64>) {
    for mut row in matrix.rows_mut() {
        let total = row.sum();
        row.mapv_inplace(|entry| if entry < 1e-300 { 0.0 } else { entry / total });
    }
}
