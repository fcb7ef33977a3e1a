//! The answer of [`mixing`](super::mixing).

use std::fmt;

use super::Distance;
use crate::report::Report;

/// The distance to π over time, and the report of how it was found.
#[derive(Clone, Default)]
pub struct Curve {
    /// In the order of [`Distance::ALL`]; empty if not asked for.
    pub(super) distances: [Vec<f64>; 4],
    pub(super) interval: f64,
    pub(super) mixing_time: Option<f64>,
    pub(super) start: Option<usize>,
    pub(super) worst: bool,
    pub(super) lumped_states: Option<usize>,
    pub(super) report: Report,
}

impl Curve {
    /// The total variation distance at each point, from time 0.
    pub fn total_variation(&self) -> &[f64] {
        &self.distances[0]
    }

    /// Any distance at each point, if it was asked for.
    pub fn distance(&self, distance: Distance) -> Option<&[f64]> {
        Some(&self.distances[distance as usize][..]).filter(|values| !values.is_empty())
    }

    /// The time of each point: 0, 1, 2, … in discrete time, and evenly spaced in continuous time.
    pub fn times(&self) -> impl ExactSizeIterator<Item = f64> + use<> {
        let interval = self.interval;
        (0..self.total_variation().len()).map(move |point| point as f64 * interval)
    }

    /// The first time at which total variation is at most ε, unless the curve ends before that.
    /// In continuous time it lies between two points.
    pub fn mixing_time(&self) -> Option<f64> {
        self.mixing_time
    }

    /// The start, if it is one state. After trying every start, it is the last to come near π.
    pub fn start(&self) -> Option<usize> {
        self.start
    }

    /// Whether no start is further from π at any time: all were tried, or all are alike.
    pub fn is_worst_case(&self) -> bool {
        self.worst
    }

    /// The number of blocks, if the chain was lumped.
    pub fn lumped_states(&self) -> Option<usize> {
        self.lumped_states
    }

    /// What the run did.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl fmt::Debug for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Curve")
            .field("mixing_time", &self.mixing_time)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
