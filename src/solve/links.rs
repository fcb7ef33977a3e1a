//! The equations x(i) = (b(i) + Σ rate·x(j)) / exit(i).
//!
//! With the moves *into* each state these are the balance equations of π. With the moves *out* of
//! each state they are those of hitting. Neither form subtracts.

use std::ops::Range;

use rayon::prelude::*;

use super::sweeper::Sweeper;
use crate::{
    chain::{Rows, running_totals},
    error::Result,
    memory,
};

/// The pattern is fixed once made, and every entry of `others` is a state. Sweeps rely on both.
pub struct Links {
    pub starts: Vec<usize>,
    pub others: Vec<u32>,
    pub rates: Vec<f64>,
    pub exits: Vec<f64>,
    sweeper: Sweeper,
}

impl Links {
    /// The moves into each state.
    pub fn inflows(rows: Rows) -> Result<Self> {
        let states = rows.states();
        let mut starts: Vec<usize> = memory::filled(states + 1, 0);
        for state in 0..states {
            for &to in &rows.targets[rows.span(state)] {
                starts[to as usize] += usize::from(to as usize != state);
            }
        }
        running_totals(&mut starts);
        let mut links = Self::blank(starts, states)?;
        rows.par_iter().zip(&mut links.exits).for_each(|(row, exit)| *exit = row.exit());
        // Each thread reads every row and keeps the moves into its own states. Filling each list
        // from its end leaves `starts` at the beginnings.
        let share = states.div_ceil(rayon::current_num_threads().min(8)).max(1 << 14);
        let (mut others, mut rates, mut offset) = (&mut links.others[..], &mut links.rates[..], 0);
        let (mut tasks, scattered) =
            (Vec::new(), is_scattered(states, rows.targets, |state| rows.span(state).start));
        for (ends, first) in links.starts[..states].chunks_mut(share).zip((0..).step_by(share)) {
            let len = ends[ends.len() - 1] - offset;
            let lists = others.split_off_mut(..len).zip(rates.split_off_mut(..len));
            tasks.extend(lists.map(|(others, rates)| (first, offset, ends, others, rates)));
            offset += len;
        }
        tasks.into_par_iter().for_each(|(first, offset, ends, others, rates)| {
            for row in rows.iter().rev() {
                if scattered {
                    // First where each list ends, and a little later the list itself.
                    let ahead = |by: usize| {
                        let targets = rows.row(row.state.saturating_sub(by)).targets.iter();
                        targets.map(|&to| (to as usize).wrapping_sub(first).min(ends.len() - 1))
                    };
                    ahead(16).for_each(|to| memory::prefetch(ends, to));
                    for place in ahead(8).map(|to| ends[to].wrapping_sub(offset + 1)) {
                        memory::prefetch(others, place);
                        memory::prefetch(rates, place);
                    }
                }
                for (to, rate) in row.moves() {
                    if let Some(end) = ends.get_mut(to.wrapping_sub(first)) {
                        *end -= 1;
                        (others[*end - offset], rates[*end - offset]) = (row.state as u32, rate);
                    }
                }
            }
        });
        Ok(links.ready())
    }

    /// The moves out of each state, which is also killed at the rate `killing`.
    pub fn outflows(rows: Rows, killing: &[f64]) -> Result<Self> {
        let ends = rows.iter().scan(0, |end, row| {
            *end += row.moves().count();
            Some(*end)
        });
        let mut links = Self::blank([0].into_iter().chain(ends).collect(), rows.states())?;
        for (place, (to, rate)) in rows.iter().flat_map(|row| row.moves()).enumerate() {
            (links.others[place], links.rates[place]) = (to as u32, rate);
        }
        rows.par_iter()
            .zip(&mut links.exits)
            .for_each(|(row, exit)| *exit = row.exit() + killing[row.state]);
        Ok(links.ready())
    }

    fn blank(starts: Vec<usize>, states: usize) -> Result<Self> {
        let (links, purpose) = (starts[states], "a copy of the matrix");
        memory::require(12.0 * links as f64, purpose)?;
        let (others, rates) = (memory::zeroed(links, purpose)?, memory::zeroed(links, purpose)?);
        let exits = memory::zeroed(states, purpose)?;
        Ok(Self { starts, others, rates, exits, sweeper: Sweeper::default() })
    }

    /// Links whose rates are yet to be set.
    pub fn with_pattern(starts: Vec<usize>, others: Vec<u32>) -> Self {
        let (rates, exits) =
            (memory::filled(others.len(), 0.0), memory::filled(starts.len() - 1, 0.0));
        Self { starts, others, rates, exits, sweeper: Sweeper::default() }.ready()
    }

    fn ready(self) -> Self {
        Self { sweeper: Sweeper::new(&self), ..self }
    }

    /// Roughly the time of a sweep.
    pub fn nominal_seconds(&self) -> f64 {
        2e-7 + self.others.len() as f64 / 1e9
    }

    pub fn states(&self) -> usize {
        self.exits.len()
    }

    #[inline(always)]
    pub fn span(&self, state: usize) -> Range<usize> {
        self.starts[state]..self.starts[state + 1]
    }

    /// (the other state, the rate) for each link of `state`.
    #[inline(always)]
    pub fn of(&self, state: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let span = self.span(state);
        self.others[span.clone()]
            .iter()
            .zip(&self.rates[span])
            .map(|(&other, &rate)| (other as usize, rate))
    }

    /// Whether states mostly depend on higher ones, so that a sweep should run downwards.
    pub fn lean_upwards(&self) -> bool {
        let sample = (0..self.states()).step_by(self.states() / 10_000 * 2 + 1);
        let lean = |state| {
            let signed = |(other, rate): (usize, f64)| if other > state { rate } else { -rate };
            self.of(state).map(signed).sum::<f64>() / self.of(state).map(|link| link.1).sum::<f64>()
        };
        sample.map(lean).filter(|lean| lean.is_finite()).sum::<f64>() > 0.0
    }

    pub fn are_scattered(&self) -> bool {
        is_scattered(self.states(), &self.others, |state| self.starts[state])
    }

    /// One sweep over K systems at once. `update` maps i, x(i) and Σ rate·x(j) to the new x(i).
    pub fn sweep<const K: usize>(
        &self,
        x: &mut [[f64; K]],
        downwards: bool,
        update: impl Fn(usize, [f64; K], [f64; K]) -> [f64; K] + Sync,
    ) {
        // SAFETY: the pattern of links never changes.
        unsafe { self.sweeper.sweep(self, x, downwards, update) }
    }
}

/// Whether successive states link to unrelated places in a vector too large for the cache.
pub fn is_scattered(states: usize, others: &[u32], start: impl Fn(usize) -> usize) -> bool {
    let first_link = |state: usize| others[start(state).min(others.len() - 1)];
    let jumps = |&state: &usize| first_link(state).abs_diff(first_link(state - 1)) > 1024;
    states.min(others.len()) > 1 << 16
        && (1..states).step_by(states / 64 + 1).filter(jumps).count() > 32
}
