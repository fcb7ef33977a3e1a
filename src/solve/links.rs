//! The equations x(i) = (b(i) + Σ rate·x(j)) / exit(i), and Gauss–Seidel sweeps over them.
//!
//! With the moves *into* each state these are the balance equations of π. With the moves *out* of
//! each state they are those of hitting. Neither form subtracts.

use std::{array, ops::Range};

use rayon::prelude::*;

use crate::{chain::Rows, error::Result, memory, precise::Double};

/// A thread is given no fewer links than this in one stage of a sweep.
const LINKS_PER_TASK: usize = 1 << 14;
/// Threads see each other's new values this many times in a sweep.
const STAGES: usize = 4;
/// Scattered values are fetched this many links before they are needed.
const AHEAD: usize = 48;
/// Longer rows are summed in extra precision.
const LONG_ROW: usize = 512;

/// Every entry of `others` is a state, which the sweeps rely on.
#[derive(Default)]
pub struct Links {
    pub starts: Vec<usize>,
    pub others: Vec<u32>,
    pub rates: Vec<f64>,
    pub exits: Vec<f64>,
}

impl Links {
    /// The moves into each state.
    pub fn inflows(rows: Rows) -> Result<Self> {
        let states = rows.states();
        let mut starts: Vec<usize> = memory::zeroed(states + 1, "the transposed matrix")?;
        for state in 0..states {
            for &to in &rows.targets[rows.span(state)] {
                starts[to as usize] += usize::from(to as usize != state);
            }
        }
        starts.iter_mut().fold(0, |before, count| {
            *count += before;
            *count
        });
        let mut links = Self::blank(starts, states)?;
        rows.par_iter().zip(&mut links.exits).for_each(|(row, exit)| *exit = row.exit());
        // Each thread reads every row and keeps the moves into its own states. Filling each list
        // from its end leaves `starts` at the beginnings.
        let share = states.div_ceil(rayon::current_num_threads().min(8)).max(1 << 14);
        let (mut others, mut rates, mut offset) = (&mut links.others[..], &mut links.rates[..], 0);
        let mut tasks = Vec::new();
        for (ends, first) in links.starts[..states].chunks_mut(share).zip((0..).step_by(share)) {
            let len = ends[ends.len() - 1] - offset;
            let lists = others.split_off_mut(..len).zip(rates.split_off_mut(..len));
            tasks.extend(lists.map(|(others, rates)| (first, offset, ends, others, rates)));
            offset += len;
        }
        tasks.into_par_iter().for_each(|(first, offset, ends, others, rates)| {
            for row in rows.iter().rev() {
                for (to, rate) in row.moves() {
                    if let Some(end) = ends.get_mut(to.wrapping_sub(first)) {
                        *end -= 1;
                        (others[*end - offset], rates[*end - offset]) = (row.state as u32, rate);
                    }
                }
            }
        });
        Ok(links)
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
        Ok(links)
    }

    fn blank(starts: Vec<usize>, states: usize) -> Result<Self> {
        let (links, purpose) = (starts[states], "a copy of the matrix");
        memory::require(12.0 * links as f64, purpose)?;
        let (others, rates) = (memory::zeroed(links, purpose)?, memory::zeroed(links, purpose)?);
        Ok(Self { starts, others, rates, exits: memory::zeroed(states, purpose)? })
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

    /// One sweep over K systems at once. `update` gets a state and its Σ rate·x(j), and returns
    /// the new x(i).
    ///
    /// Each thread takes its own range of states, a stage at a time. It sees its own new values at
    /// once and the others' at the next stage, so the result does not depend on timing.
    pub fn sweep<const K: usize>(
        &self,
        x: &mut [[f64; K]],
        downwards: bool,
        update: impl Fn(usize, [f64; K]) -> [f64; K] + Sync,
    ) {
        let states = self.states();
        assert_eq!(x.len(), states);
        let threads = rayon::current_num_threads().min(self.others.len() / LINKS_PER_TASK);
        if threads <= 1 {
            return self.relax::<K, false>(0, x, &[], downwards, &update);
        }
        let stages = (self.others.len() / (threads * LINKS_PER_TASK)).min(STAGES).max(states >> 19);
        let far = size_of_val(x) > 1 << 20 && self.is_scattered();
        let piece = states.div_ceil(threads * stages);
        let mut fresh = vec![Vec::new(); threads];
        for stage in 0..stages {
            let stage = if downwards { stages - 1 - stage } else { stage };
            fresh.par_iter_mut().enumerate().for_each(|(thread, fresh)| {
                let first = ((thread * stages + stage) * piece).min(states);
                fresh.clear();
                fresh.extend_from_slice(&x[first..states.min(first + piece)]);
                match far {
                    true => self.relax::<K, true>(first, fresh, x, downwards, &update),
                    false => self.relax::<K, false>(first, fresh, x, downwards, &update),
                }
            });
            x.par_chunks_mut(stages * piece).zip(&fresh).for_each(|(own, fresh)| {
                let start = (stage * piece).min(own.len());
                own[start..][..fresh.len()].copy_from_slice(fresh);
            });
        }
    }

    /// Whether the links of successive states lead to unrelated places, by a small sample.
    fn is_scattered(&self) -> bool {
        let first_link = |state: usize| self.others[self.starts[state].min(self.others.len() - 1)];
        let sample = (1..self.states()).step_by(self.states() / 64 + 1);
        sample.filter(|&state| first_link(state).abs_diff(first_link(state - 1)) > 1024).count()
            > 32
    }

    /// Updates `own`, the states from `first` on. `all` is needed unless that is every state.
    fn relax<const K: usize, const FAR: bool>(
        &self,
        first: usize,
        own: &mut [[f64; K]],
        all: &[[f64; K]],
        downwards: bool,
        update: &impl Fn(usize, [f64; K]) -> [f64; K],
    ) {
        let len = own.len();
        for step in 0..len {
            let index = if downwards { len - 1 - step } else { step };
            let shifted = own.as_ptr().wrapping_sub(first);
            let term = |(other, rate): (usize, f64)| {
                let base = std::hint::select_unpredictable(
                    other.wrapping_sub(first) < len,
                    shifted,
                    all.as_ptr(),
                );
                // SAFETY: `other` is a state, so it lies in `own` or else in `all`.
                unsafe { *base.wrapping_add(other) }.map(|x| rate * x)
            };
            let span = self.span(first + index);
            let ahead = if downwards { span.start.wrapping_sub(AHEAD) } else { span.start + AHEAD };
            let terms = self.of(first + index).enumerate().map(|(place, link)| {
                if FAR && let Some(&other) = self.others.get(ahead.wrapping_add(place)) {
                    memory::prefetch(all, other as usize);
                }
                term(link)
            });
            let sums = match span.len() {
                ..LONG_ROW => {
                    terms.fold([0.0; K], |sums, terms| array::from_fn(|k| sums[k] + terms[k]))
                }
                _ => sum_precisely(terms),
            };
            own[index] = update(first + index, sums);
        }
    }
}

#[cold]
fn sum_precisely<const K: usize>(terms: impl Iterator<Item = [f64; K]>) -> [f64; K] {
    let add = |sums: [Double; K], terms: [f64; K]| array::from_fn(|k| sums[k] + terms[k].into());
    terms.fold([Double::default(); K], add).map(Double::value)
}
