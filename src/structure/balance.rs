//! Detailed balance: weights w with w(i)·P(i,j) = w(j)·P(j,i).
//!
//! The ratios along a spanning tree fix w, and every other edge tests it. If the edges out of
//! state i miss by at most ε(i), then w is the exact π of a chain whose row i differs by that
//! relative amount. By the Markov chain tree theorem π is a sum of products that take one entry
//! from each row, so the L1 error is at most Σε(i). That is a proof, not an estimate.

use rayon::prelude::*;

use crate::{
    chain::{Row, Rows},
    error::Result,
    memory,
    precise::Scaled,
    wide::Wide,
};

/// Testing the first rows as the tree grows turns most irreversible chains away at once.
const EARLY_ROWS: usize = 256;

pub(crate) struct Balance {
    weights: Vec<Scaled>,
    /// A bound on the L1 error of the distribution.
    pub error: f64,
}

impl Balance {
    /// Weights that balance every edge to relative `slack`, if there are any.
    pub fn find(rows: Rows, slack: f64) -> Result<Option<Self>> {
        let Some(weights) = grow_tree(rows, slack)? else { return Ok(None) };
        // Each edge is tested from its lower end, so a count finds edges that only go down.
        let test = |row: Row| {
            let (mut worst, mut surplus) = (0.0, 0i64);
            for (to, value) in row.moves() {
                surplus += if to > row.state { 1 } else { -1 };
                if to > row.state {
                    let implied = across(rows, row.state, weights[row.state], to, value)?;
                    worst = implied.mismatch(weights[to]).max(worst);
                }
            }
            (worst <= slack).then_some((worst, surplus))
        };
        let add = |a: (f64, i64), b: (f64, i64)| Some((a.0 + b.0, a.1 + b.1));
        Ok(match rows.par_iter().map(test).try_reduce(|| (0.0, 0), add) {
            Some((total, 0)) => Some(Self { weights, error: total.exp_m1() + f64::EPSILON }),
            _ => None,
        })
    }

    /// In proportion to π, if the chain is irreducible.
    #[inline]
    pub fn weight(&self, state: usize) -> Wide {
        let weight = self.weights[state];
        Wide::new(weight.relative_to(weight.exponent()), weight.exponent())
    }
}

/// The weight of `to` that balances the edge from `from`, if there is an edge back.
#[inline]
fn across(rows: Rows, from: usize, weight: Scaled, to: usize, value: f64) -> Option<Scaled> {
    Some(weight.times_ratio(value, rows.row(to).get(from)?))
}

/// Breadth first, since short paths gather the least rounding from the entries.
fn grow_tree(rows: Rows, slack: f64) -> Result<Option<Vec<Scaled>>> {
    let two_way = |row: Row| row.moves().all(|(to, _)| rows.row(to).get(row.state).is_some());
    if !rows.iter().take(EARLY_ROWS).all(two_way) {
        return Ok(None);
    }
    let mut weights: Vec<Scaled> = memory::zeroed(rows.states(), "testing detailed balance")?;
    let mut found = vec![false; rows.states()];
    let mut queue = std::collections::VecDeque::new();
    let mut visited = 0;
    for root in 0..rows.states() {
        if !std::mem::replace(&mut found[root], true) {
            weights[root] = Scaled::ONE;
            queue.push_back(root as u32);
        }
        while let Some(state) = queue.pop_front().map(|state| state as usize) {
            visited += 1;
            for (to, value) in rows.row(state).moves() {
                if found[to] && visited > EARLY_ROWS {
                    continue;
                }
                let Some(weight) = across(rows, state, weights[state], to, value) else {
                    return Ok(None);
                };
                if !std::mem::replace(&mut found[to], true) {
                    weights[to] = weight;
                    queue.push_back(to as u32);
                } else if weight.mismatch(weights[to]) > slack {
                    return Ok(None);
                }
            }
        }
    }
    Ok(Some(weights))
}
