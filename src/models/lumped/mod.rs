//! The small chains that carry the whole law of a shuffle or of the hypercube.
//!
//! From the identity, each walk's law is uniform within blocks at every step, and so is π. The
//! distance between the two is then that between the laws of the blocks.

mod cycle_types;

pub(super) use cycle_types::transpositions;

use super::{BirthDeath, Size};
use crate::{
    chain::{Entries, Lumped, normalise},
    error::Result,
    precise::Scaled,
};

/// Past this, 2^cards leaves the range of f64.
const MOST_RIFFLED: usize = 1000;
/// 1/k! is 0 in f64 from here on.
const VANISHING: usize = 180;

/// Block l − 1 holds the orders in which the l highest cards, and no more, lie in rising order.
///
/// Reading a move backwards, such an order has n equally likely sources: n − l in its own block,
/// one in the block above, and one in each block below. The top card stays put in one of them.
pub(super) fn top_to_random(cards: usize) -> Result<Lumped> {
    // Block l − 1 holds l/(l+1)! of the orders, and the sorted deck 1/n!.
    let ratios = (1..cards).map(|l| match l + 1 == cards {
        true => (1.0, l as f64),
        false => ((l + 1) as f64, (l * (l + 2)) as f64),
    });
    let sizes = &Sizes::from_ratios(ratios);
    let (n, size) = (cards as f64, Size::rows(cards as f64, cards.min(VANISHING) as f64));
    let chain = size.build(Entries::Probabilities, || {
        move |from: usize, row: &mut Vec<_>| {
            for to in (from.saturating_sub(1)..cards).take(VANISHING) {
                let sources = if to == from { (cards - from - 1).max(1) } else { 1 };
                row.push((to as u32, sizes.forwards(from, to, sources as f64 / n)));
            }
        }
    })?;
    let by = "the length of the sorted tail";
    Ok(Lumped { chain: chain.starting_at(cards - 1)?, pi: sizes.shares(), by })
}

/// Block r − 1 holds the orders with r rising sequences; the Eulerian numbers count them.
///
/// Of the 2ⁿ riffles that lead to an order with s rising sequences, C(n+1, 2r − s) come from one
/// with r. That follows from Bayer and Diaconis's formula for the law of an a-shuffle.
pub(super) fn riffle(cards: usize) -> Result<Option<Lumped>> {
    if cards > MOST_RIFFLED {
        return Ok(None);
    }
    let sizes = &Sizes::from_ratios(eulerian_ratios(cards).into_iter().map(|ratio| (ratio, 1.0)));
    let binomials =
        Sizes::from_ratios((0..=cards).map(|k| ((cards + 1 - k) as f64, (k + 1) as f64)));
    let chain = Size::rows(cards as f64, cards as f64).build(Entries::Probabilities, || {
        |from: usize, row: &mut Vec<_>| {
            for to in 0..cards.min(2 * from + 2) {
                if let Some(riffles) = binomials.0.get(2 * from + 1 - to) {
                    let chance = riffles.relative_to(cards as i64);
                    row.push((to as u32, sizes.forwards(from, to, chance)));
                }
            }
        }
    })?;
    Ok(Some(Lumped { chain, pi: sizes.shares(), by: "the number of rising sequences" }))
}

/// Block k holds the states with k bits set: Ehrenfest's urn.
pub(super) fn hypercube(bits: usize) -> Result<Lumped> {
    let n = bits as f64;
    let urn = BirthDeath::new(bits, move |k| (bits - k) as f64 / n, move |k| k as f64 / n);
    Ok(Lumped { chain: urn.chain()?, pi: urn.exact_pi()?, by: "the number of bits set" })
}

/// A(n,r+1)/A(n,r) for r from 1, by A(n,r) = r·A(n−1,r) + (n−r+1)·A(n−1,r−1). Unlike the numbers
/// themselves, the ratios do not overflow.
fn eulerian_ratios(cards: usize) -> Vec<f64> {
    (2..=cards).fold(Vec::new(), |before: Vec<f64>, n| {
        let ratio = |r: usize| {
            let above = before.get(r - 1).unwrap_or(&0.0);
            let below = r.checked_sub(2).map_or(0.0, |k| 1.0 / before[k]);
            ((r + 1) as f64 * above + (n - r) as f64) / (r as f64 + (n - r + 1) as f64 * below)
        };
        (1..n).map(ratio).collect()
    })
}

/// The sizes of the blocks, up to a common factor.
struct Sizes(Vec<Scaled>);

impl Sizes {
    /// From the ratio of each size to the one before, as a fraction.
    fn from_ratios(ratios: impl Iterator<Item = (f64, f64)>) -> Self {
        let later = ratios.scan(Scaled::ONE, |size, (above, below)| {
            *size = size.times_ratio(above, below);
            Some(*size)
        });
        Self([Scaled::ONE].into_iter().chain(later).collect())
    }

    /// The probability of a move between blocks, given that of the same move read backwards.
    fn forwards(&self, from: usize, to: usize, backwards: f64) -> f64 {
        let unit = self.0[from].exponent();
        self.0[to].times_ratio(backwards, self.0[from].relative_to(unit)).relative_to(unit)
    }

    fn shares(&self) -> Vec<f64> {
        let largest = self.0.iter().map(|size| size.exponent()).max().unwrap_or(0);
        let mut shares: Vec<f64> = self.0.iter().map(|size| size.relative_to(largest)).collect();
        normalise(&mut shares);
        shares
    }
}
