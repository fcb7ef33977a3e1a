//! Matrices from rows that come in order: made by a rule, or already compressed.

use rayon::prelude::*;

use super::{
    Csr, Matrix, Rows, check_shape,
    parts::{Parts, tidy},
    require_room,
    rows::ROWS_PER_TASK,
};
use crate::error::{Result, refuse};

impl Matrix {
    /// Builds all rows in parallel. `rule` appends at most `width` (target, value) pairs for a state.
    ///
    /// Each thread makes its own rule with `make_rule`, so that it can keep scratch space.
    pub(crate) fn from_rule<R: FnMut(usize, &mut Vec<(u32, f64)>)>(
        states: usize,
        width: usize,
        make_rule: impl Fn() -> R + Sync,
    ) -> Result<Self> {
        require_room(states as f64, states as f64 * width as f64)?;
        let width = width.max(1);
        let mut parts = Parts::zeroed(states, states * width)?;
        let rows_per_task = (16 * ROWS_PER_TASK / width).max(1);
        let tasks = (
            parts.starts[1..].par_chunks_mut(rows_per_task),
            parts.targets.par_chunks_mut(rows_per_task * width),
            parts.values.par_chunks_mut(rows_per_task * width),
        );
        tasks.into_par_iter().enumerate().for_each(|(task, (ends, targets, values))| {
            let (mut rule, mut row, mut filled) = (make_rule(), Vec::new(), 0);
            for (end, state) in ends.iter_mut().zip(task * rows_per_task..) {
                row.clear();
                rule(state, &mut row);
                tidy(&mut row);
                for &(to, value) in &row {
                    assert!((to as usize) < states, "a rule left the state space");
                    (targets[filled], values[filled]) = (to, value);
                    filled += 1;
                }
                *end = filled as u64;
            }
        });
        let mut kept = 0;
        for (task, ends) in parts.starts[1..].chunks_mut(rows_per_task).enumerate() {
            let (first, filled) = (task * rows_per_task * width, ends[ends.len() - 1] as usize);
            if first != kept {
                parts.targets.copy_within(first..first + filled, kept);
                parts.values.copy_within(first..first + filled, kept);
            }
            ends.iter_mut().for_each(|end| *end += kept as u64);
            kept += filled;
        }
        Ok(parts.into_matrix())
    }

    /// Adopts compressed rows, which may be unsorted and may hold repeats and zeros.
    pub(crate) fn from_parts(
        starts: Vec<u64>,
        targets: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<Self> {
        let states = starts.len().saturating_sub(1);
        check_shape(states as u64, states as u64)?;
        if starts[0] != 0 || !starts.is_sorted() || starts[states] != targets.len() as u64 {
            refuse!(
                "the row offsets do not rise from 0 to the number of entries, {}",
                targets.len()
            );
        }
        if targets.len() != values.len() {
            refuse!("there are {} column indices and {} values", targets.len(), values.len());
        }
        let rows = Rows { starts: &starts, targets: &targets, values: &values };
        let inside = |to: &u32| (*to as usize) < states;
        let canonical = rows.par_iter().all(|row| {
            row.targets.is_sorted_by(|a, b| a < b)
                && row.targets.last().is_none_or(inside)
                && !row.values.contains(&0.0)
        });
        if !canonical && let Some(place) = targets.iter().position(|to| !inside(to)) {
            let (from, to) = (starts.partition_point(|&s| s <= place as u64) - 1, targets[place]);
            refuse!("the entry ({from}, {to}) lies outside the states 0 to {}", states - 1);
        }
        let mut parts = Parts { starts, targets, values };
        if !canonical {
            parts.tidy_rows();
        }
        Ok(parts.into_matrix())
    }

    /// Lets `edit` change or drop the entries of each row, keeping their order.
    pub(super) fn edit_rows(&mut self, edit: impl FnMut(usize, &mut Vec<(u32, f64)>)) {
        let (starts, targets, values) =
            std::mem::replace(&mut self.0, Csr::zero((0, 0))).into_raw_storage();
        let mut parts = Parts { starts, targets, values };
        parts.rewrite_rows(edit);
        *self = parts.into_matrix();
    }
}
