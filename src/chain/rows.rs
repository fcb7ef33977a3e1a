//! Plain views of compressed rows, for the loops that visit every transition.

use std::ops::Range;

use rayon::prelude::*;

use crate::precise;

/// Rows are handed to threads at least this many at a time.
pub(super) const ROWS_PER_TASK: usize = 1 << 13;

#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub starts: &'a [u64],
    pub targets: &'a [u32],
    pub values: &'a [f64],
}

impl<'a> Rows<'a> {
    pub fn states(self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn span(self, state: usize) -> Range<usize> {
        self.starts[state] as usize..self.starts[state + 1] as usize
    }

    #[inline(always)]
    pub fn row(self, state: usize) -> Row<'a> {
        let span = self.span(state);
        Row { state, targets: &self.targets[span.clone()], values: &self.values[span] }
    }

    pub fn largest_exit(self) -> f64 {
        self.par_iter().map(Row::exit).reduce(|| 0.0, f64::max)
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Row<'a>> {
        (0..self.states()).map(move |state| self.row(state))
    }

    pub fn par_iter(self) -> impl IndexedParallelIterator<Item = Row<'a>> {
        let states = (0..self.states()).into_par_iter().with_min_len(ROWS_PER_TASK);
        states.map(move |state| self.row(state))
    }
}

/// The entries of one state, by rising target.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub state: usize,
    pub targets: &'a [u32],
    pub values: &'a [f64],
}

impl Row<'_> {
    /// (target, value) for every entry.
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.targets.iter().zip(self.values).map(|(&to, &value)| (to as usize, value))
    }

    /// The entries that leave the state.
    #[inline(always)]
    pub fn moves(self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.entries().filter(move |&(to, _)| to != self.state)
    }

    /// The probability or rate of leaving the state.
    #[inline]
    pub fn exit(self) -> f64 {
        match self.values.len() {
            // Short sums lose a few bits at most, and are several times faster.
            ..=16 => self.moves().fold(0.0, |sum, (_, value)| sum + value),
            _ => precise::sum(self.moves().map(|(_, value)| value)),
        }
    }

    #[inline]
    pub fn get(self, to: usize) -> Option<f64> {
        let place = self.targets.binary_search(&(to as u32)).ok()?;
        Some(self.values[place])
    }
}
