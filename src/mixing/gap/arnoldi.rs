//! The eigenvalues of largest modulus of any operator, by Arnoldi's method.
//!
//! A small residual proves little if the operator is far from symmetric: the eigenvalue can be off
//! by the residual over the cosine between its left and right eigenvectors. So both are found.

use ndarray::{Array1, Array2, s};
use num_complex::Complex64 as Complex;

use super::{
    Run, hessenberg,
    space::{NOISE, Space, normalise},
};
use crate::{backend::Vector, error::Result};

/// The most vectors in a basis.
const DEPTH: usize = 30;
/// The cycles that the other eigenvector gets.
const RESTARTS: usize = 20;

/// An approximate eigenvalue, with the coordinates of its vector in the basis.
pub struct Ritz {
    pub value: Complex,
    pub residual: f64,
    coordinates: Array1<Complex>,
}

/// A Krylov basis of the operator that lets `span` steps pass.
pub struct Cycle {
    basis: Vec<Box<dyn Vector>>,
    /// By falling modulus.
    pub ritz: Vec<Ritz>,
}

/// A complex vector of length 1, as its real and imaginary parts.
pub struct Eigenvector([Box<dyn Vector>; 2]);

impl Cycle {
    /// Extends the basis from `start` until it is full or `is_done`.
    pub fn run(
        space: &mut Space,
        run: &mut Run,
        start: Box<dyn Vector>,
        span: f64,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<Self> {
        let mut cycle = Self { basis: vec![start], ritz: Vec::new() };
        let mut h = Array2::zeros((DEPTH + 1, DEPTH));
        for size in 1..=DEPTH.min(space.states - 1) {
            let mut next = space.sum_of(&[(1.0, &*cycle.basis[size - 1])])?;
            space.flow.propagate(run, &mut next, span)?;
            // Once leaves too much behind where most of the vector cancels.
            for _ in 0..2 {
                let parts = space
                    .orthogonalise(&mut *next, &Vec::from_iter(cycle.basis.iter().map(|v| &**v)))?;
                h.column_mut(size - 1).iter_mut().zip(parts).for_each(|(h, part)| *h += part);
            }
            let length = normalise(&mut *next)?;
            h[[size, size - 1]] = length;
            let pairs = hessenberg::eigenpairs(h.slice(s![..size, ..size]));
            let pairs = pairs.ok_or_else(|| run.give_up("the QR algorithm stalled"))?;
            let ritz = |(value, y): (_, Array1<Complex>)| Ritz {
                value,
                residual: length * y[size - 1].norm(),
                coordinates: y,
            };
            cycle.ritz = pairs.into_iter().map(ritz).collect();
            if length <= NOISE / 8.0 || is_done(&cycle) {
                break;
            }
            cycle.basis.push(next);
        }
        Ok(cycle)
    }

    pub fn vector(&self, space: &Space, ritz: &Ritz) -> Result<Eigenvector> {
        // With its largest coordinate real, the real part is never small.
        let largest = ritz.coordinates.iter().max_by(|a, b| a.norm().total_cmp(&b.norm()));
        let turn = largest.map_or(Complex::ONE, |y| y.conj() / y.norm());
        let part = |part: fn(Complex) -> f64| {
            let terms =
                ritz.coordinates.iter().zip(&self.basis).map(|(y, v)| (part(y * turn), &**v));
            space.sum_of(&Vec::from_iter(terms))
        };
        Ok(Eigenvector([part(|y| y.re)?, part(|y| y.im)?]))
    }

    fn nearest(&self, value: Complex) -> &Ritz {
        let distance = |ritz: &&Ritz| (ritz.value - value).norm();
        self.ritz
            .iter()
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .expect("one step at least")
    }
}

impl Eigenvector {
    pub fn restart(&self, space: &Space) -> Result<Box<dyn Vector>> {
        space.start_from(&self.0[0].view()?)
    }

    /// The eigenvalue for a single step that fits this vector best, and its residual.
    pub fn quotient(&self, space: &mut Space, run: &mut Run) -> Result<(Complex, f64)> {
        let [re, im] = [&*self.0[0], &*self.0[1]];
        let mut image = |part: &dyn Vector| -> Result<_> {
            let mut image = space.sum_of(&[(1.0, part)])?;
            space.flow.advance(run, &mut *image, 1)?;
            space.orthogonalise(&mut *image, &[])?;
            Ok((image.dots(&[re, im])?, image))
        };
        let ((a, mut real), (b, mut imaginary)) = (image(re)?, image(im)?);
        let value =
            Complex::new(a[0] + b[1], b[0] - a[1]) / (re.dots(&[re])?[0] + im.dots(&[im])?[0]);
        real.combine(1.0, &[(-value.re, re), (value.im, im)])?;
        imaginary.combine(1.0, &[(-value.re, im), (-value.im, re)])?;
        Ok((value, normalise(&mut *real)?.hypot(normalise(&mut *imaginary)?)))
    }

    /// The factor by which a residual can move this vector's eigenvalue, which is `value` for
    /// `span` steps. It is infinite if the eigenvector of the `transposed` operator is not found.
    pub fn condition(
        &self,
        transposed: &mut Space,
        run: &mut Run,
        value: Complex,
        span: f64,
    ) -> Result<f64> {
        // Starting here picks the partner of this very vector if the eigenvalue is repeated.
        let mut start = self.restart(transposed)?;
        let [re, im] =
            [&self.0[0], &self.0[1]].map(|part| transposed.flow.operator.vector(&part.view()?));
        let (re, im) = (re?, im?);
        let scale = value.norm() * value.norm().ln().abs().min(1.0);
        let miss = |ritz: &Ritz| ritz.residual.max((ritz.value - value).norm() / 100.0);
        for _ in 0..RESTARTS {
            let is_done = |cycle: &Cycle| miss(cycle.nearest(value)) <= 1e-8 * scale;
            let cycle = Cycle::run(transposed, run, start, span, is_done)?;
            let other = cycle.vector(transposed, cycle.nearest(value))?;
            let (a, b) = (other.0[0].dots(&[&*re, &*im])?, other.0[1].dots(&[&*re, &*im])?);
            let cosine = (a[0] - b[1]).hypot(a[1] + b[0]);
            if miss(cycle.nearest(value)) <= (1e-4 * scale * cosine).max(NOISE * span.sqrt()) {
                return Ok(cosine.recip());
            }
            start = other.restart(transposed)?;
        }
        Ok(f64::INFINITY)
    }
}
