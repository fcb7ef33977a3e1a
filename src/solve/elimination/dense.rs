//! Dense blocks: products, and the subtraction-free inverse.

use std::ops::{Add, AddAssign, Div, Mul};

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use crate::{memory, wide::Wide};

/// Blocks up to this size are inverted row by row.
const SMALL: usize = 32;
/// A product of more multiplications than this is shared between threads.
const SHARED: usize = 1 << 24;

/// f64 for speed, or [`Wide`] where that would underflow.
pub(crate) trait Number:
    Copy
    + Send
    + Sync
    + From<f64>
    + Into<Wide>
    + PartialOrd
    + Add<Output = Self>
    + AddAssign
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ZERO: Self;

    /// c += a·b.
    fn multiply_add(a: ArrayView2<Self>, b: ArrayView2<Self>, c: ArrayViewMut2<Self>);
}

impl Number for f64 {
    const ZERO: Self = 0.0;

    fn multiply_add(a: ArrayView2<Self>, b: ArrayView2<Self>, mut c: ArrayViewMut2<Self>) {
        ndarray::linalg::general_mat_mul(1.0, &a, &b, 1.0, &mut c);
    }
}

impl Number for Wide {
    const ZERO: Self = Self::ZERO;

    fn multiply_add(a: ArrayView2<Self>, b: ArrayView2<Self>, mut c: ArrayViewMut2<Self>) {
        for (a, mut c) in a.rows().into_iter().zip(c.rows_mut()) {
            for (&factor, b) in a.iter().zip(b.rows()).filter(|&(&factor, _)| factor != Self::ZERO)
            {
                c.zip_mut_with(&b, |c, &b| *c += factor * b);
            }
        }
    }
}

pub fn zeros<T: Number>(rows: usize, columns: usize) -> Array2<T> {
    let entries = memory::filled(rows * columns, T::ZERO);
    Array2::from_shape_vec((rows, columns), entries).expect("the shape has as many entries")
}

/// c += a·b, on all threads if that is worth it.
pub fn multiply_add<T: Number>(a: ArrayView2<T>, b: ArrayView2<T>, c: ArrayViewMut2<T>) {
    let (rows, columns) = c.dim();
    if rows * columns * a.ncols() <= SHARED || rows.max(columns) < 400 {
        T::multiply_add(a, b, c);
    } else if rows >= columns {
        let ((a0, a1), (c0, c1)) = (a.split_at(Axis(0), rows / 2), c.split_at(Axis(0), rows / 2));
        rayon::join(|| multiply_add(a0, b, c0), || multiply_add(a1, b, c1));
    } else {
        let ((b0, b1), (c0, c1)) =
            (b.split_at(Axis(1), columns / 2), c.split_at(Axis(1), columns / 2));
        rayon::join(|| multiply_add(a, b0, c0), || multiply_add(a, b1, c1));
    }
}

pub fn product<T: Number>(a: ArrayView2<T>, b: ArrayView2<T>) -> Array2<T> {
    let mut c = zeros(a.nrows(), b.ncols());
    multiply_add(a, b, c.view_mut());
    c
}

pub fn row_sums<T: Number>(block: ArrayView2<T>) -> Vec<T> {
    block.rows().into_iter().map(|row| row.fold(T::ZERO, |sum, &rate| sum + rate)).collect()
}

/// Replaces the rates among some states by N, the time spent in each before they are left.
///
/// `exits` holds each state's rate out of the set. The diagonal of `rates` is ignored.
pub fn invert<T: Number>(rates: ArrayViewMut2<T>, exits: &mut [T]) {
    if exits.len() <= SMALL {
        return dispatch!(Level::new(), _ => invert_small(rates, exits));
    }
    let half = exits.len() / 2;
    let (top, bottom) = rates.split_at(Axis(0), half);
    let ((mut first, mut across), (mut back, mut second)) =
        (top.split_at(Axis(1), half), bottom.split_at(Axis(1), half));
    let (first_exits, second_exits) = exits.split_at_mut(half);

    let mut leaving = row_sums(across.view());
    leaving.iter_mut().zip(&*first_exits).for_each(|(sum, &exit)| *sum += exit);
    invert(first.view_mut(), &mut leaving);
    let (arrivals, visits) =
        (product(first.view(), across.view()), product(back.view(), first.view()));
    multiply_add(back.view(), arrivals.view(), second.view_mut());
    for (exit, visits) in second_exits.iter_mut().zip(visits.rows()) {
        visits.iter().zip(&*first_exits).for_each(|(&time, &rate)| *exit += time * rate);
    }
    invert(second.view_mut(), second_exits);
    across.assign(&product(arrivals.view(), second.view()));
    back.assign(&product(second.view(), visits.view()));
    multiply_add(arrivals.view(), back.view(), first);
}

/// Gauss–Jordan in place, on rows padded to a length that the compiler can unroll.
#[inline(always)]
fn invert_small<T: Number>(mut rates: ArrayViewMut2<T>, exits: &mut [T]) {
    let size = exits.len();
    let mut rows = vec![[[T::ZERO; 8]; SMALL / 8]; size];
    for (row, rates) in rows.iter_mut().zip(rates.rows()) {
        row.as_flattened_mut().iter_mut().zip(rates).for_each(|(copy, &rate)| *copy = rate);
    }
    let groups = size.div_ceil(8);
    for k in 0..size {
        let mut pivot = rows[k];
        let out = pivot.as_flattened()[k + 1..size].iter().fold(exits[k], |sum, &rate| sum + rate);
        let (time, exit) = (T::from(1.0) / out, exits[k] / out);
        pivot.as_flattened_mut()[k] = T::from(1.0);
        pivot[..groups].as_flattened_mut().iter_mut().for_each(|rate| *rate = *rate * time);
        for (row, row_exit) in rows.iter_mut().zip(&mut *exits) {
            let rate = std::mem::replace(&mut row.as_flattened_mut()[k], T::ZERO);
            if rate != T::ZERO {
                *row_exit += rate * exit;
                for (group, pivot) in row[..groups].iter_mut().zip(&pivot) {
                    *group = std::array::from_fn(|lane| group[lane] + rate * pivot[lane]);
                }
            }
        }
        rows[k] = pivot;
    }
    for (row, rates) in rows.iter().zip(rates.rows_mut()) {
        rates.into_iter().zip(row.as_flattened()).for_each(|(rate, &time)| *rate = time);
    }
}
