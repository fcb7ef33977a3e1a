//! The weights of uniformisation: e^(tQ) = Σ Poisson(k; Λt)·Mᵏ, where M = I + Q/Λ.
//!
//! e^(−Λt) underflows from Λt = 746 on. So the weights are found as ratios to the one at the mode,
//! and then scaled to sum to 1.

use crate::chain::normalise;

/// The first k whose weight is above `cut` times the largest, and all such weights from there on.
pub fn weights(mean: f64, cut: f64) -> (u64, Vec<f64>) {
    let mode = mean as u64;
    let shrink = |weight: &mut f64, ratio: f64| {
        *weight *= ratio;
        (*weight > cut).then_some(*weight)
    };
    let below: Vec<_> = (1..=mode).rev().map(|k| k as f64 / mean).scan(1.0, shrink).collect();
    let above = (mode + 1..).map(|k| mean / k as f64).scan(1.0, shrink);
    let mut weights: Vec<_> = below.iter().rev().copied().chain([1.0]).chain(above).collect();
    normalise(&mut weights);
    (mode - below.len() as u64, weights)
}
