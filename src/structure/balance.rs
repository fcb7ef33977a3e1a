//! Detailed balance: weights w with w(i)·P(i,j) = w(j)·P(j,i).
//!
//! The ratios along a spanning tree fix w, and every other edge tests it. If the edges out of
//! state i miss by at most ε(i), then w is the exact π of a chain whose row i differs by that
//! relative amount. By the Markov chain tree theorem π is a sum of products that take one entry
//! from each row, so the L1 error is at most Σε(i). That is a proof, not an estimate.

use std::{collections::VecDeque, hint::select_unpredictable, mem::replace};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::{
    chain::{Row, Rows},
    error::Result,
    memory,
    precise::Scaled,
    wide::Wide,
};

/// Testing the first rows as the tree grows turns most irreversible chains away at once.
const EARLY_ROWS: usize = 64;
/// Rows are fetched this many entries or states before they are needed.
const AHEAD: usize = 16;

pub(crate) struct Balance {
    weights: Vec<Scaled>,
    /// A bound on the L1 error of the distribution.
    pub error: f64,
}

impl Balance {
    /// Weights that balance every edge to relative `slack`, if there are any.
    pub fn find(rows: Rows, slack: f64) -> Result<Option<Self>> {
        let mut weights: Vec<Scaled> = memory::zeroed(rows.states(), "testing detailed balance")?;
        // Dispatching makes the fused multiply-add an instruction and not a call.
        if dispatch!(Level::new(), _ => grow_tree(rows, &mut weights, slack)).is_none() {
            return Ok(None);
        }
        let test = |row| dispatch!(Level::new(), _ => test_row(rows, row, &weights, slack));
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

/// The largest mismatch on the edges that `row` tests, and their number less that of its others.
///
/// Each edge is tested from its busier end, so the search for its reverse is in a short row. The
/// counts add up to 0 only if no edge escaped by having no reverse.
#[inline(always)]
fn test_row(rows: Rows, row: Row, weights: &[Scaled], slack: f64) -> Option<(f64, i64)> {
    let (mut worst, mut surplus) = (0.0, 0);
    let rank = |state: usize| (rows.span(state).len(), state);
    for (place, (to, value)) in rows.span(row.state).zip(row.entries()) {
        let target = |ahead| rows.targets.get(place + ahead).map_or(0, |&to| to as usize);
        memory::prefetch(rows.starts, target(2 * AHEAD));
        let soon = select_unpredictable(
            rank(target(AHEAD)).0 <= row.targets.len().max(16),
            target(AHEAD),
            row.state,
        );
        memory::prefetch(weights, soon);
        prefetch_row(rows, soon);
        let order = rank(row.state).cmp(&rank(to));
        surplus += order as i64;
        if order.is_gt() {
            let implied = weights[row.state].times_ratio(value, rows.row(to).get(row.state)?);
            worst = implied.mismatch(weights[to]).max(worst);
        }
    }
    (worst <= slack).then_some((worst, surplus))
}

#[inline(always)]
fn prefetch_row(rows: Rows, state: usize) {
    memory::prefetch(rows.targets, rows.starts[state] as usize);
    memory::prefetch(rows.values, rows.starts[state] as usize);
}

/// Breadth first, since short paths gather the least rounding from the entries.
#[inline(always)]
fn grow_tree(rows: Rows, weights: &mut [Scaled], slack: f64) -> Option<()> {
    let mut found = vec![false; rows.states()];
    // Each state, its parent, and the entry from the parent to it.
    let mut queue: VecDeque<(u32, u32, f64)> = VecDeque::new();
    let mut early = Vec::new();
    for root in 0..rows.states() as u32 {
        if !replace(&mut found[root as usize], true) {
            queue.push_back((root, root, 0.0));
        }
        while let Some((state, parent, value)) = queue.pop_front() {
            if let Some(&(ahead, ..)) = queue.get(AHEAD) {
                memory::prefetch(rows.starts, ahead as usize);
                prefetch_row(rows, queue[AHEAD / 2].0 as usize);
            }
            let (row, parent) = (rows.row(state as usize), parent as usize);
            let weight = match row.state == parent {
                true => Scaled::ONE,
                false => weights[parent].times_ratio(value, row.get(parent)?),
            };
            weights[row.state] = weight;
            if early.len() < EARLY_ROWS {
                for (to, value) in row.moves().filter(|(to, _)| early.contains(to)) {
                    let implied = weight.times_ratio(value, rows.row(to).get(row.state)?);
                    (implied.mismatch(weights[to]) <= slack).then_some(())?;
                }
                early.push(row.state);
            }
            for (to, value) in row.entries() {
                if !replace(&mut found[to], true) {
                    queue.push_back((to as u32, state, value));
                }
            }
        }
    }
    Some(())
}
