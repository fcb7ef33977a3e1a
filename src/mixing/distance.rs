//! Distances from π, in terms of the deviation d = x − π and the ratios r = x/π = 1 + d/π.

use std::fmt;

use rayon::prelude::*;

use crate::precise;

/// A way to measure how far a distribution x is from π.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distance {
    /// ½ Σ |x − π|.
    TotalVariation,
    /// The largest 1 − x/π.
    Separation,
    /// Σ (x − π)²/π.
    ChiSquared,
    /// Σ x ln(x/π), in nats.
    RelativeEntropy,
}

impl Distance {
    /// Every distance, with total variation first.
    pub const ALL: [Self; 4] =
        [Self::TotalVariation, Self::Separation, Self::ChiSquared, Self::RelativeEntropy];
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TotalVariation => "total variation",
            Self::Separation => "separation",
            Self::ChiSquared => "χ²",
            Self::RelativeEntropy => "relative entropy",
        })
    }
}

/// A probability for each state, with no memory spent on the two simple cases.
pub enum Law {
    Point(usize),
    Uniform(f64),
    Given(Vec<f64>),
}

impl Law {
    #[inline]
    pub fn at(&self, state: usize) -> f64 {
        match self {
            Self::Point(point) => f64::from(u8::from(state == *point)),
            Self::Uniform(each) => *each,
            Self::Given(values) => values[state],
        }
    }

    /// The L1 distance from `pi`.
    pub fn distance(&self, pi: &Self, states: usize) -> f64 {
        match self {
            Self::Point(state) => 2.0 * (1.0 - pi.at(*state)),
            _ => precise::par_sum(states, |state| (self.at(state) - pi.at(state)).abs()),
        }
    }

    pub fn least(&self) -> f64 {
        match self {
            Self::Point(_) => 0.0,
            Self::Uniform(each) => *each,
            Self::Given(values) => values.iter().copied().fold(1.0, f64::min),
        }
    }
}

/// The most by which a relative error in the ratios is magnified. It is met where r ln r is steep.
pub const RATIO_SENSITIVITY: f64 = 32.0;

/// Separation, χ² and relative entropy, in one pass.
pub fn of_ratios(deviation: &[f64], pi: &Law) -> [f64; 3] {
    const BLOCK: usize = 1 << 12;
    let in_block = |(block, deviation): (usize, &[f64])| {
        deviation.iter().zip(block * BLOCK..).fold([0.0f64; 3], |so_far, (&d, state)| {
            let pi = pi.at(state);
            let excess = (d / pi).max(-1.0);
            [so_far[0].max(-excess), so_far[1] + d * excess, so_far[2] + pi * divergence(excess)]
        })
    };
    let blocks: Vec<_> = deviation.par_chunks(BLOCK).enumerate().map(in_block).collect();
    let column = |k: usize| blocks.iter().map(move |block| block[k]);
    [column(0).fold(0.0, f64::max), precise::sum(column(1)), precise::sum(column(2))]
}

/// r ln r − r + 1 at r = 1 + excess. Unlike r ln r it is never negative, so its sum cannot cancel.
#[inline]
fn divergence(excess: f64) -> f64 {
    match excess {
        -1.0 => 1.0,
        -1e-4..1e-4 => excess * excess * (0.5 - excess / 6.0 + excess * excess / 12.0),
        _ => (1.0 + excess) * excess.ln_1p() - excess,
    }
}
