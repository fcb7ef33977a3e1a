//! Vectors in main memory.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::{Comparison, Vector, concrete, layout::LANES};
use crate::{error::Result, memory};

/// The numbers that one thread takes at a time. Fixed, so that sums ignore the thread count.
const BLOCK: usize = 1 << 15;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; LANES]);

/// Aligned to the cache, and padded with zeros to whole slices.
pub(super) struct HostVector {
    lines: Vec<Line>,
    states: usize,
}

impl HostVector {
    pub fn zeros(states: usize) -> Result<Self> {
        memory::require(8.0 * states as f64, "a vector")?;
        let mut lines = memory::with_capacity(states.div_ceil(LANES));
        lines.resize(states.div_ceil(LANES), Line::zeroed());
        Ok(Self { lines, states })
    }

    pub fn padded(&self) -> &[f64] {
        bytemuck::cast_slice(&self.lines)
    }

    pub fn padded_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    pub fn values(&self) -> &[f64] {
        &self.padded()[..self.states]
    }

    /// self = x · scale, entry by entry.
    pub fn set_product(&mut self, x: &[f64], scale: &[f64]) {
        let blocks =
            (self.padded_mut().par_chunks_mut(BLOCK), x.par_chunks(BLOCK), scale.par_chunks(BLOCK));
        blocks.into_par_iter().for_each(|(out, x, scale)| {
            out.iter_mut().zip(x).zip(scale).for_each(|((out, x), scale)| *out = x * scale);
        });
    }

    /// Calls `update` on each entry and its partner in `other`.
    pub fn zip_with(&mut self, other: &[f64], update: impl Fn(&mut f64, f64) + Sync) {
        let blocks = self.padded_mut().par_chunks_mut(BLOCK).zip(other.par_chunks(BLOCK));
        blocks.for_each(|(x, y)| x.iter_mut().zip(y).for_each(|(x, &y)| update(x, y)));
    }
}

impl Vector for HostVector {
    fn write(&mut self, values: &[f64]) -> Result<()> {
        self.zip_with(values, |x, value| *x = value);
        Ok(())
    }

    fn read(&self) -> Result<Vec<f64>> {
        let mut copy = memory::zeroed(self.states, "a vector")?;
        copy.copy_from_slice(self.values());
        Ok(copy)
    }

    fn scale(&mut self, factor: f64) -> Result<()> {
        let blocks = self.padded_mut().par_chunks_mut(BLOCK);
        blocks.for_each(|block| block.iter_mut().for_each(|x| *x *= factor));
        Ok(())
    }

    fn add(&mut self, other: &dyn Vector) -> Result<()> {
        self.zip_with(concrete::<Self>(other).padded(), |x, y| *x += y);
        Ok(())
    }

    fn compare(&self, other: &dyn Vector, floor: f64) -> Result<Comparison> {
        let theirs = concrete::<Self>(other).lines.par_chunks(BLOCK / LANES);
        let blocks = self.lines.par_chunks(BLOCK / LANES).zip(theirs);
        let parts: Vec<_> = blocks.map(|(x, y)| compare_lines(x, y, floor)).collect();
        Ok(parts.into_iter().fold(Comparison::default(), Comparison::merge))
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn compare_lines(x: &[Line], y: &[Line], floor: f64) -> Comparison {
    let [mut mass, mut distance, mut relative] = [[0.0; LANES]; 3];
    for (Line(x), Line(y)) in x.iter().zip(y) {
        for lane in 0..LANES {
            let gap = (x[lane] - y[lane]).abs();
            mass[lane] += x[lane];
            distance[lane] += gap;
            relative[lane] = f64::max(relative[lane], gap / (x[lane].abs() + floor));
        }
    }
    let lane =
        |l: usize| Comparison { mass: mass[l], distance: distance[l], relative: relative[l] };
    (0..LANES).map(lane).fold(Comparison::default(), Comparison::merge)
}

/// One step between host vectors. [`HostOperator`] adds the rest of [`super::Operator`].
pub(super) trait HostKernel: Send {
    /// next = xM.
    fn apply(&mut self, x: &HostVector, next: &mut HostVector);
}

pub(super) struct HostOperator<K> {
    kernel: K,
    previous: HostVector,
}

impl<K> HostOperator<K> {
    pub fn new(kernel: K, states: usize) -> Result<Self> {
        Ok(Self { kernel, previous: HostVector::zeros(states)? })
    }
}

impl<K: HostKernel> super::Operator for HostOperator<K> {
    fn zeros(&self) -> Result<Box<dyn Vector>> {
        Ok(Box::new(HostVector::zeros(self.previous.states)?))
    }

    fn advance(&mut self, x: &mut dyn Vector, steps: u64) -> Result<()> {
        let x = super::concrete_mut::<HostVector>(x);
        // Entering the pool once spares each step a thread's wake-up.
        rayon::scope(|_| {
            for _ in 0..steps {
                std::mem::swap(x, &mut self.previous);
                self.kernel.apply(&self.previous, x);
            }
        });
        Ok(())
    }

    fn last_step(&self, x: &dyn Vector) -> Result<Comparison> {
        x.compare(&self.previous, 1.0)
    }
}
