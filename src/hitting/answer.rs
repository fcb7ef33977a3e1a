//! The probabilities and times of reaching a target.

use std::fmt;

use crate::{
    chain::{Chain, Start},
    error::{Result, refuse},
    precise,
    report::Report,
    wide::Wide,
};

/// For each start, the probability of reaching a target and the mean time to it.
#[derive(Clone)]
pub struct Hitting {
    pub(super) probabilities: Vec<f64>,
    pub(super) mean_times: Vec<f64>,
    /// The finite times that f64 cannot hold, by state.
    pub(super) overflows: Vec<(usize, Wide)>,
    pub(super) report: Report,
}

impl Hitting {
    /// The probability of reaching the target. Below 1e-270 only its absolute error is small.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// In steps, or in the chain's time unit: 0 in the target, and infinite where it can be missed
    /// or where the time [overflows](Self::overflows).
    pub fn mean_times(&self) -> &[f64] {
        &self.mean_times
    }

    /// Whether some mean time is finite but past 1e308, so that only its logarithm can be given.
    pub fn overflows(&self) -> bool {
        !self.overflows.is_empty()
    }

    /// The natural logarithm of the mean time, which is infinite only if the target can be missed.
    ///
    /// # Panics
    /// If the chain has no such state.
    pub fn log_mean_time(&self, state: usize) -> f64 {
        self.wide_time(state).map_or(f64::INFINITY, Wide::ln)
    }

    /// The probability and the mean time from a start that may be random.
    pub fn from(&self, chain: &Chain, start: impl Into<Start>) -> Result<Arrival> {
        let start = start.into().on(chain)?;
        if start.len() != self.probabilities.len() {
            refuse!("this answer is for a chain of {} states", self.probabilities.len());
        }
        let probability =
            precise::par_sum(start.len(), |state| start[state] * self.probabilities[state]);
        if (0..start.len()).any(|state| start[state] > 0.0 && self.wide_time(state).is_none()) {
            return Ok(Arrival {
                probability,
                mean_time: f64::INFINITY,
                log_mean_time: f64::INFINITY,
            });
        }
        let time = Wide::par_sum(start.len(), |state| {
            Wide::from(start[state]) * self.wide_time(state).unwrap_or(Wide::ZERO)
        });
        Ok(Arrival { probability: 1.0, mean_time: time.value(), log_mean_time: time.ln() })
    }

    fn wide_time(&self, state: usize) -> Option<Wide> {
        if self.mean_times[state].is_finite() {
            return Some(self.mean_times[state].into());
        }
        let place = self.overflows.binary_search_by_key(&state, |&(state, _)| state).ok()?;
        Some(self.overflows[place].1)
    }

    /// What the run did. Its error is the largest relative one.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// What [`Hitting`] says of one start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// The probability of reaching the target.
    pub probability: f64,
    /// Infinite if the target can be missed, or if the time is past 1e308.
    pub mean_time: f64,
    /// Infinite only if the target can be missed.
    pub log_mean_time: f64,
}

impl fmt::Debug for Hitting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hitting").field("report", &self.report).finish_non_exhaustive()
    }
}
