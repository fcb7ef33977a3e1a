//! What an operator applies: a stored step, or a rule.

use super::{Device, Step};
use crate::{chain::MatrixFree, error::Result};

/// M = I + pace·(P − I), from a matrix or without one.
#[derive(Clone, Copy)]
pub(crate) enum Motion<'a> {
    Stored(Step<'a>),
    Free { rule: &'a MatrixFree<'a>, pace: f64 },
}

impl<'a> From<Step<'a>> for Motion<'a> {
    fn from(step: Step<'a>) -> Self {
        Self::Stored(step)
    }
}

impl Motion<'_> {
    pub fn states(self) -> usize {
        match self {
            Self::Stored(step) => step.states(),
            Self::Free { rule, .. } => rule.states(),
        }
    }

    pub fn transitions(self) -> usize {
        match self {
            Self::Stored(step) => step.transitions(),
            Self::Free { rule, .. } => rule.transitions(),
        }
    }

    /// xM − x: from exact sums if the step is stored, and otherwise from an f64 step on the CPU.
    pub fn residual(self, x: &[f64]) -> Result<Vec<f64>> {
        if let Self::Stored(step) = self {
            return step.residual(x);
        }
        let mut operator = Device::cpu().raw_operator(self)?;
        let mut next = operator.vector(x)?;
        operator.advance(&mut *next, 1)?;
        drop(operator);
        let mut residual = next.read()?;
        residual.iter_mut().zip(x).for_each(|(next, x)| *next -= x);
        Ok(residual)
    }
}
