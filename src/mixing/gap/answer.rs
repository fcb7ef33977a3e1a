//! The answer of [`gap`](super::gap), and the bounds that follow from it.

use std::fmt;

use super::Clock;
use crate::{chain::Time, report::Report};

/// How a gap was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GapMethod {
    /// The classes or the period settle it.
    Structure,
    /// Counting eigenvalues, for a chain that moves only to the next state or the one before.
    Bisection,
    /// A Krylov method for reversible chains.
    Lanczos,
    /// A Krylov method for any chain.
    Arnoldi,
    /// One of those two on the inverse of the generator, for a small gap.
    ShiftAndInvert,
}

impl fmt::Display for GapMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Structure => "structure",
            Self::Bisection => "bisection",
            Self::Lanczos => "lanczos",
            Self::Arnoldi => "arnoldi",
            Self::ShiftAndInvert => "shift-and-invert",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub absolute: f64,
    pub spectral: Option<f64>,
    /// Relative.
    pub error: f64,
    pub residual: f64,
    pub method: GapMethod,
}

impl Found {
    pub fn exactly(absolute: f64, spectral: Option<f64>) -> Self {
        Self { absolute, spectral, error: 0.0, residual: 0.0, method: GapMethod::Structure }
    }

    /// A real spectrum whose second eigenvalue is `gap` from the top.
    pub fn real(gap: f64, error: f64, residual: f64, method: GapMethod) -> Self {
        Self { absolute: gap, spectral: Some(gap), error, residual, method }
    }

    /// Adds that the lowest eigenvalue is `bottom.absolute` above −1.
    pub fn with_bottom(self, bottom: Self) -> Self {
        Self {
            absolute: self.absolute.min(bottom.absolute),
            error: self.error.max(bottom.error),
            residual: self.residual.max(bottom.residual),
            ..self
        }
    }

    /// Laziness halves the gap of a real spectrum, and leaves no eigenvalue negative.
    pub fn paced(self, clock: Clock) -> Self {
        let pace = if clock.lazy { 0.5 } else { 1.0 };
        Self {
            absolute: pace * self.absolute,
            spectral: self.spectral.map(|gap| pace * gap),
            ..self
        }
    }
}

/// The gaps of a chain, and the report of how they were found.
///
/// The bounds are for the worst start: (t − 1)·ln(1/2ε) and t·ln(1/(ε·min π)), where t is the
/// relaxation time.
#[derive(Clone, Debug)]
pub struct Gap {
    pub(super) found: Found,
    pub(super) time: Time,
    /// The logarithm of the least entry of π, if the chain is reversible.
    pub(super) log_rarest: Option<f64>,
    pub(super) report: Report,
}

impl Gap {
    /// 1 − the second largest modulus of an eigenvalue. In continuous time, the least rate at which
    /// an eigenvector decays. It is 0 for a chain with a period or with several closed classes.
    pub fn absolute(&self) -> f64 {
        self.found.absolute
    }

    /// 1 − the second largest eigenvalue, where the eigenvalues are known to be real.
    pub fn spectral(&self) -> Option<f64> {
        self.found.spectral
    }

    /// 1 over the absolute gap.
    pub fn relaxation_time(&self) -> f64 {
        self.absolute().recip()
    }

    /// A lower bound on the mixing time at `epsilon`, which holds for any chain.
    pub fn mixing_time_at_least(&self, epsilon: f64) -> f64 {
        let slowness = self.relaxation_time() - f64::from(self.time == Time::Discrete);
        (slowness * (0.5 / epsilon).ln()).max(0.0)
    }

    /// An upper bound on the mixing time at `epsilon`, if the chain is reversible and mixes.
    pub fn mixing_time_at_most(&self, epsilon: f64) -> Option<f64> {
        let log_rarest = self.log_rarest.filter(|_| self.absolute() > 0.0)?;
        let bound = self.relaxation_time() * (-epsilon.ln() - log_rarest);
        Some(if self.time == Time::Discrete { bound.ceil() } else { bound })
    }

    /// How the gap was found.
    pub fn method(&self) -> GapMethod {
        self.found.method
    }

    /// What the run did. Its error is relative to the gap. Its residual is that of a unit
    /// eigenvector, for the operator that was iterated, scaled to have norm near 1.
    pub fn report(&self) -> &Report {
        &self.report
    }
}
