//! A square sparse matrix in one canonical form, before anyone has said what its entries mean.

use rayon::prelude::*;
use sprs::{CsMatI, CsMatViewI, SpIndex};

use super::rows::{ROWS_PER_TASK, Rows};
use crate::{
    error::{Error, Result, refuse},
    memory,
    precise::Double,
};

/// The sprs type that holds a chain.
pub type Csr = CsMatI<f64, u32, u64>;

/// The most states that a chain can have.
pub const MAX_STATES: usize = u32::MAX as usize;

/// A square matrix with sorted rows, repeats added and no stored zeros.
///
/// ```
/// use ergodic::{Chain, Entries, Matrix};
///
/// let by_column = Matrix::from_rows([[0.9, 0.2], [0.1, 0.8]])?;
/// let chain = Chain::new(by_column.transposed()?, Entries::Probabilities)?;
/// assert_eq!(chain.matrix().get(0, 1), Some(&0.1));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix(Csr);

impl Matrix {
    /// A matrix from (row, column, value) in any order.
    pub fn from_triplets(
        states: usize,
        triplets: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self> {
        check_shape(states as u64, states as u64)?;
        let triplets = triplets.into_iter().map(|(from, to, value)| {
            if from.max(to) >= states {
                refuse!("the entry ({from}, {to}) lies outside the states 0 to {}", states - 1);
            }
            Ok((from as u32, to as u32, value))
        });
        let triplets: Vec<_> = triplets.collect::<Result<_>>()?;
        Self::scatter(states, triplets.len(), || triplets.iter().copied())
    }

    /// A matrix from dense rows.
    pub fn from_rows(rows: impl IntoIterator<Item: AsRef<[f64]>>) -> Result<Self> {
        let rows: Vec<_> = rows.into_iter().collect();
        let rows: Vec<&[f64]> = rows.iter().map(AsRef::as_ref).collect();
        let states = rows.len();
        if let Some(state) = rows.iter().position(|row| row.len() != states) {
            let width = rows[state].len();
            refuse!(
                "the matrix is not square: it has {states} rows, and row {state} has {width} entries"
            );
        }
        let triplets = rows.iter().enumerate().flat_map(|(from, row)| {
            row.iter().enumerate().map(move |(to, &value)| (from, to, value))
        });
        Self::from_triplets(states, triplets.filter(|&(.., value)| value != 0.0))
    }

    /// Rows and columns swapped.
    pub fn transposed(&self) -> Result<Self> {
        let swapped = || self.triplets().map(|(from, to, value)| (to, from, value));
        Self::scatter(self.states(), self.0.nnz(), swapped)
    }

    /// Every entry read as an edge that goes both ways. An edge that is listed in both directions
    /// counts once, and must have the same weight in both.
    pub fn undirected(&self) -> Result<Self> {
        let rows = self.rows();
        let back = move |from: u32, to: u32| rows.row(to as usize).get(from as usize);
        for (from, to, weight) in self.triplets() {
            if let Some(other) = back(from, to).filter(|other| (other - weight).abs() > 0.0) {
                refuse!(
                    "the edge between states {from} and {to} is listed with two weights, \
                     {weight} and {other}; an undirected edge has one"
                );
            }
        }
        let missing = || self.triplets().filter(|&(from, to, _)| back(from, to).is_none());
        let both = || self.triplets().chain(missing().map(|(from, to, weight)| (to, from, weight)));
        Self::scatter(self.states(), self.0.nnz() + missing().count(), both)
    }

    /// The number of rows.
    pub fn states(&self) -> usize {
        self.0.rows()
    }

    /// The stored entries.
    pub fn csr(&self) -> &Csr {
        &self.0
    }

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

    /// A counting sort by row of the `count` in-range entries that `triplets` yields on each call.
    pub(crate) fn scatter<T: Iterator<Item = (u32, u32, f64)>>(
        states: usize,
        count: usize,
        triplets: impl Fn() -> T,
    ) -> Result<Self> {
        // A wrong size in a header must not cost gigabytes.
        if states > 2 * count + (1 << 20) {
            let mut used: Vec<u32> = triplets().flat_map(|(from, to, _)| [from, to]).collect();
            used.sort_unstable();
            used.dedup();
            let unused = used.iter().zip(0..).take_while(|(state, place)| *state == place).count();
            refuse!(
                "state {unused} has no transitions: {states} states are declared, \
                 and the entries mention only {}",
                used.len()
            );
        }
        let mut parts = Parts::zeroed(states, count)?;
        let next = &mut parts.starts[1..];
        triplets().for_each(|(from, ..)| next[from as usize] += 1);
        next.iter_mut().fold(0, |start, len| start + std::mem::replace(len, start));
        triplets().for_each(|(from, to, value)| {
            let place = &mut next[from as usize];
            (parts.targets[*place as usize], parts.values[*place as usize]) = (to, value);
            *place += 1;
        });
        Self::from_parts(parts.starts, parts.targets, parts.values)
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
            parts.rewrite_rows(|_, row| tidy(row));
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

    pub(crate) fn rows(&self) -> Rows<'_> {
        let starts = self.0.indptr().into_raw_storage();
        Rows { starts, targets: self.0.indices(), values: self.0.data() }
    }

    fn triplets(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        self.rows().iter().flat_map(|row| {
            row.entries().map(move |(to, value)| (row.state as u32, to as u32, value))
        })
    }
}

impl<N: Copy + Into<f64>, I: SpIndex, P: SpIndex> TryFrom<CsMatViewI<'_, N, I, P>> for Matrix {
    type Error = Error;

    fn try_from(matrix: CsMatViewI<'_, N, I, P>) -> Result<Self> {
        check_shape(matrix.rows() as u64, matrix.cols() as u64)?;
        Self::scatter(matrix.rows(), matrix.nnz(), || {
            let entries = matrix.iter();
            entries
                .map(|(&value, (from, to))| (from.index() as u32, to.index() as u32, value.into()))
        })
    }
}

impl<N: Copy + Into<f64>, I: SpIndex, P: SpIndex> TryFrom<&CsMatI<N, I, P>> for Matrix {
    type Error = Error;

    fn try_from(matrix: &CsMatI<N, I, P>) -> Result<Self> {
        matrix.view().try_into()
    }
}

impl<N: Copy + Into<f64>, I: SpIndex, P: SpIndex> TryFrom<CsMatI<N, I, P>> for Matrix {
    type Error = Error;

    /// Arrays that already have our types are adopted without a copy.
    fn try_from(matrix: CsMatI<N, I, P>) -> Result<Self> {
        if matrix.is_csc() || !matrix.indptr().is_proper() {
            return matrix.view().try_into();
        }
        check_shape(matrix.rows() as u64, matrix.cols() as u64)?;
        let (starts, targets, values) = matrix.into_raw_storage();
        Self::from_parts(
            starts.into_iter().map(|start| start.index() as u64).collect(),
            targets.into_iter().map(|to| to.index() as u32).collect(),
            values.into_iter().map(Into::into).collect(),
        )
    }
}

/// Refuses a shape that no chain has.
pub(crate) fn check_shape(rows: u64, columns: u64) -> Result<()> {
    if rows != columns {
        refuse!("the matrix is not square: it has {rows} rows and {columns} columns");
    }
    if rows == 0 {
        refuse!("the matrix has no rows; a chain needs at least one state");
    }
    if rows > MAX_STATES as u64 {
        refuse!("{rows} states are past the limit of {MAX_STATES}");
    }
    Ok(())
}

/// Refuses a matrix too large to store. Floats, because sizes such as 52! come here.
pub(crate) fn require_room(states: f64, entries: f64) -> Result<()> {
    let purpose = format!("storing {states:.3e} states with {entries:.3e} transitions");
    memory::require(8.0 * states + 12.0 * entries, &purpose)?;
    check_shape(states as u64, states as u64)
}

/// Sorts a row, adds its repeats and drops its zeros.
#[inline]
fn tidy(row: &mut Vec<(u32, f64)>) {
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

/// The three arrays of a matrix under construction.
struct Parts {
    starts: Vec<u64>,
    targets: Vec<u32>,
    values: Vec<f64>,
}

impl Parts {
    fn zeroed(states: usize, entries: usize) -> Result<Self> {
        require_room(states as f64, entries as f64)?;
        Ok(Self {
            starts: memory::zeroed(states + 1, "the matrix")?,
            targets: memory::zeroed(entries, "the matrix")?,
            values: memory::zeroed(entries, "the matrix")?,
        })
    }

    /// Rewrites each row in place; `edit` must not lengthen it.
    fn rewrite_rows(&mut self, mut edit: impl FnMut(usize, &mut Vec<(u32, f64)>)) {
        let (mut row, mut read, mut kept) = (Vec::new(), 0, 0);
        for (state, end) in self.starts[1..].iter_mut().enumerate() {
            row.clear();
            row.extend((read..*end as usize).map(|k| (self.targets[k], self.values[k])));
            edit(state, &mut row);
            for &entry in &row {
                (self.targets[kept], self.values[kept]) = entry;
                kept += 1;
            }
            read = std::mem::replace(end, kept as u64) as usize;
        }
    }

    fn into_matrix(mut self) -> Matrix {
        let states = self.starts.len() - 1;
        self.targets.truncate(self.starts[states] as usize);
        self.values.truncate(self.starts[states] as usize);
        let Self { starts, targets, values } = self;
        // SAFETY: every caller has sorted its rows and checked their range. sprs would check again
        // on one thread.
        Matrix(unsafe { Csr::new_unchecked(sprs::CSR, (states, states), starts, targets, values) })
    }
}
