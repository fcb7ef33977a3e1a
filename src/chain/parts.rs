//! The three arrays of a matrix under construction, and their division among threads.

use std::{mem, ops::Range};

use rayon::prelude::*;

use super::{Csr, Matrix, require_room};
use crate::{error::Result, memory, precise::Double};

/// Fewer entries than this are not worth another thread.
pub(super) const ENTRIES_PER_TASK: usize = 1 << 16;

pub(super) struct Parts {
    pub starts: Vec<u64>,
    pub targets: Vec<u32>,
    pub values: Vec<f64>,
}

impl Parts {
    pub fn zeroed(states: usize, entries: usize) -> Result<Self> {
        require_room(states as f64, entries as f64)?;
        Ok(Self {
            starts: memory::zeroed(states + 1, "the matrix")?,
            targets: memory::zeroed(entries, "the matrix")?,
            values: memory::zeroed(entries, "the matrix")?,
        })
    }

    /// Divides the rows into `count` bands with about as many entries each.
    pub fn bands(&mut self, count: usize) -> Vec<Band<'_>> {
        let share = self.targets.len().div_ceil(count) as u64;
        let mut ends = &mut self.starts[1..];
        let (mut targets, mut values) = (&mut self.targets[..], &mut self.values[..]);
        let (mut first, mut offset) = (0, 0);
        let next_band = |band| {
            let rows = ends.partition_point(|&end| end <= share * band);
            let ends = ends.split_off_mut(..rows).expect("a prefix");
            let entries = ends.last().map_or(0, |end| (end - offset) as usize);
            let targets = targets.split_off_mut(..entries).expect("offsets were checked");
            let values = values.split_off_mut(..entries).expect("offsets were checked");
            let band = Band { first, offset, ends, targets, values };
            first += rows;
            offset += entries as u64;
            band
        };
        (1..=count as u64).map(next_band).collect()
    }

    /// Rewrites each row in place, in order; `edit` must not lengthen it.
    pub fn rewrite_rows(&mut self, edit: impl FnMut(usize, &mut Vec<(u32, f64)>)) {
        self.bands(1).remove(0).rewrite(edit);
    }

    /// Applies [`tidy`] to all rows in parallel.
    pub fn tidy_rows(&mut self) {
        let bands = self.bands(self.targets.len() / ENTRIES_PER_TASK + 1).into_par_iter();
        let tidied = bands.map(|band| (band.states(), band.rewrite(|_, row| tidy(row))));
        let mut kept = 0;
        for (states, entries) in tidied.collect::<Vec<_>>() {
            let gap = (entries.start - kept) as u64;
            if gap > 0 {
                self.targets.copy_within(entries.clone(), kept);
                self.values.copy_within(entries.clone(), kept);
                self.starts[1..][states].iter_mut().for_each(|end| *end -= gap);
            }
            kept += entries.len();
        }
    }

    pub fn into_matrix(mut self) -> Matrix {
        let states = self.starts.len() - 1;
        self.targets.truncate(self.starts[states] as usize);
        self.values.truncate(self.starts[states] as usize);
        let Self { starts, targets, values } = self;
        // SAFETY: every caller has sorted its rows and checked their range. sprs would check again
        // on one thread.
        Matrix(unsafe { Csr::new_unchecked(sprs::CSR, (states, states), starts, targets, values) })
    }
}

/// Consecutive rows, which one thread may write.
pub(super) struct Band<'a> {
    first: usize,
    /// The number of entries before the band, which `ends` includes.
    offset: u64,
    ends: &'a mut [u64],
    targets: &'a mut [u32],
    values: &'a mut [f64],
}

impl Band<'_> {
    fn states(&self) -> Range<usize> {
        self.first..self.first + self.ends.len()
    }

    /// Stores those of `triplets` that belong here. The rows must have been sized for them.
    pub fn fill(self, triplets: impl Iterator<Item = (u32, u32, f64)>) {
        // Each end is wound back to its row's start, and returns as the row fills.
        self.ends.iter_mut().fold(self.offset, |start, end| mem::replace(end, start));
        triplets.for_each(|(from, to, value)| {
            if let Some(end) = self.ends.get_mut((from as usize).wrapping_sub(self.first)) {
                let place = (*end - self.offset) as usize;
                (self.targets[place], self.values[place]) = (to, value);
                *end += 1;
            }
        });
    }

    /// Packs the edited rows at the front of the band, and says where they lie in the matrix.
    fn rewrite(self, mut edit: impl FnMut(usize, &mut Vec<(u32, f64)>)) -> Range<usize> {
        let offset = self.offset as usize;
        let (mut row, mut read, mut kept) = (Vec::new(), 0, 0);
        for (end, state) in self.ends.iter_mut().zip(self.first..) {
            let span = read..*end as usize - offset;
            read = span.end;
            row.clear();
            row.extend(span.map(|k| (self.targets[k], self.values[k])));
            edit(state, &mut row);
            for &entry in &row {
                (self.targets[kept], self.values[kept]) = entry;
                kept += 1;
            }
            *end = (offset + kept) as u64;
        }
        offset..offset + kept
    }
}

/// Sorts a row, adds its repeats and drops its zeros.
#[inline]
pub(super) fn tidy(row: &mut Vec<(u32, f64)>) {
    if !row.is_sorted_by(|a, b| a.0 < b.0) {
        row.sort_by_key(|&(to, _)| to);
        let mut total = None;
        row.dedup_by(|next, first| {
            total = (next.0 == first.0).then(|| total.unwrap_or(first.1.into()) + next.1.into());
            first.1 = total.map_or(first.1, Double::value);
            total.is_some()
        });
    }
    row.retain(|&(_, value)| value != 0.0);
}
