//! When an iterate can be believed, and when to stop hoping.
//!
//! A small change per step proves nothing: mass may cross a weak link once in 10¹² steps. So x is
//! held against a witness. For a reversible chain that is the π of detailed balance. Otherwise it
//! is a twin y, iterated from independent Exp(1) weights. The twin starts wrong on every set of
//! states, however small or hard to reach, so x and y agree at every state only when all have
//! mixed. The error is then the residual times the relaxation time that the run has shown.

use super::trend::Trend;

/// L1 distances below this are rounding.
const NOISE: f64 = 4e-15;
/// Rates seen before this many steps are not held against a run.
const GRACE: u64 = 1000;

/// What a check shows.
#[derive(Clone, Copy, Default)]
pub struct Sighting {
    pub step: u64,
    /// The L1 change of x in its last step.
    pub change: f64,
    /// The same for the witness.
    pub witness_change: f64,
    /// The L1 distance from x to the witness.
    pub distance: f64,
    /// The largest |x(i) − y(i)| / (x(i) + 1/n).
    pub relative: f64,
}

pub struct Evidence {
    tolerance: f64,
    /// How well twins must agree at every state.
    agreement: f64,
    /// The witness's own error, unless it is a twin.
    known_error: Option<f64>,
    distances: Trend,
    changes: Trend,
    latest: Sighting,
    improving: bool,
}

impl Evidence {
    pub fn new(states: usize, tolerance: f64, known_error: Option<f64>) -> Self {
        // Twins start about 1/√n apart on a large set, which a loose tolerance would not notice.
        let agreement = tolerance.max(1e-10).min(1e-5 / (states as f64).sqrt());
        let (distances, changes) = (Trend::new(NOISE), Trend::new(100.0 * NOISE));
        let latest = Sighting { distance: 2.0, ..Sighting::default() };
        Self { tolerance, agreement, known_error, distances, changes, latest, improving: true }
    }

    pub fn record(&mut self, seen: Sighting) {
        self.distances.record(seen.step, seen.distance);
        if seen.step > 0 {
            self.changes.record(seen.step, seen.change);
        }
        self.improving =
            seen.distance < self.latest.distance || seen.change < 0.5 * self.latest.change;
        self.latest = seen;
    }

    /// The L1 error of an iterate whose residual is `residual`.
    pub fn error_given(&self, residual: f64) -> f64 {
        let error = match self.known_error {
            Some(known) => self.latest.distance + known,
            None => self.latest.distance.max((residual + f64::EPSILON) * self.relaxation()),
        };
        error.min(2.0)
    }

    pub fn error(&self) -> f64 {
        self.error_given(self.latest.change)
    }

    /// The error that is good enough, with a margin for the estimate.
    pub fn goal(&self) -> f64 {
        self.tolerance / 2.0
    }

    /// How many times too large the error, or the twins' disagreement, still is.
    pub fn excess(&self) -> f64 {
        let disagreement = self.known_error.map_or(self.latest.relative / self.agreement, |_| 0.0);
        disagreement.max(self.error() / self.goal())
    }

    /// The steps still to go at the present rate.
    pub fn steps_needed(&self) -> f64 {
        let relaxation = match self.latest.distance > NOISE {
            true => self.distances.relaxation(),
            false => self.relaxation(),
        };
        self.excess().ln().max(1.0) * relaxation
    }

    /// Whether x is close and has stopped moving, short of the goal.
    pub fn held_by_rounding(&self) -> bool {
        self.latest.distance < 1e-6 && self.latest.change < 1e-13 && !self.improving
    }

    /// Why going on to `budget` steps would be in vain.
    pub fn reason_to_stop(&self, budget: u64) -> Option<String> {
        let Sighting { step, change, witness_change, distance, .. } = self.latest;
        let (done, left) = (step as f64, budget.saturating_sub(step) as f64);
        // A step never lengthens the one after it, so this much is certain.
        let reach = left * (change + witness_change + 4.0 * f64::EPSILON);
        // A drifting chain looks 20 times slower than it is, and stalled while its mass is in
        // transit. So the less of the budget is spent, the further past it the forecast must be.
        let in_transit = change * done > 1.0;
        let forecast = done + self.steps_needed();
        if step >= budget {
            Some(format!("it reached its limit of {budget} iterations; raise --max-iterations"))
        } else if distance - reach > self.tolerance {
            Some(format!(
                "the chain mixes too slowly: a step moves only {change:.0e} of the mass, which \
                 cannot close the gap within {budget} iterations"
            ))
        } else if step >= GRACE && !in_transit && forecast * done > (budget as f64).powi(2) {
            Some(format!(
                "the chain mixes too slowly: at this rate it needs {:.0e} iterations, and \
                 --max-iterations is {budget}",
                forecast.min(1e99)
            ))
        } else if self.rounding_error() > self.goal() && distance < 100.0 * self.rounding_error() {
            Some("rounding allows no better on this chain; raise --tol".into())
        } else {
            None
        }
    }

    /// The steps in which an error shrinks by e.
    fn relaxation(&self) -> f64 {
        let of_change =
            if self.latest.change > 100.0 * NOISE { self.changes.relaxation() } else { 1.0 };
        self.distances.cautious_relaxation().max(of_change)
    }

    fn rounding_error(&self) -> f64 {
        match self.distances.overall_relaxation() {
            relaxation if self.latest.distance < 1e-6 && self.latest.step >= GRACE => {
                f64::EPSILON * relaxation.max(1.0)
            }
            _ => 0.0,
        }
    }
}
