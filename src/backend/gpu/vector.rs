//! Vectors on the GPU, in as many bindings as they need.

use rayon::prelude::*;
use wgpu::{BindGroup, Buffer, ComputePass};

use super::{Gpu, context::failed, kernels::Kernel};
use crate::{
    backend::{Comparison, Precision, Vector, concrete, layout::LANES},
    error::Result,
    memory,
};

/// The workgroup size of the kernels that take one entry an invocation.
const ENTRIES_PER_GROUP: usize = 256;
/// The most workgroups that share one comparison.
const SHARES: usize = 1024;

/// Numbers that fit in one binding.
pub struct Segment {
    pub buffer: Buffer,
    pub len: usize,
    pub reading: BindGroup,
    pub writing: BindGroup,
}

impl Segment {
    pub fn zeros(gpu: Gpu, len: usize) -> Result<Self> {
        let buffer = gpu.context.buffer(len.next_multiple_of(LANES) * gpu.width())?;
        let (reading, writing) = (gpu.bind_for_reading(&[&buffer]), gpu.bind_for_writing(&buffer));
        Ok(Self { buffer, len, reading, writing })
    }

    /// The numbers that a reduction left here.
    pub fn read_shares(&self, gpu: Gpu) -> Result<Vec<f64>> {
        let mut numbers = Vec::new();
        self.read_into(gpu, &mut numbers)?;
        // A shader's `max` swallows NaN, but its sums do not.
        if numbers.iter().any(|number| !number.is_finite()) {
            return Err(failed("it returned numbers that are not finite"));
        }
        Ok(numbers)
    }

    fn read_into(&self, gpu: Gpu, values: &mut Vec<f64>) -> Result<()> {
        gpu.context.read(&self.buffer, self.len * gpu.width(), |bytes| match gpu.precision {
            Precision::F64 => {
                values.extend(bytes.as_chunks().0.iter().map(|&b| f64::from_ne_bytes(b)))
            }
            Precision::F32 => {
                values
                    .extend(bytes.as_chunks().0.iter().map(|&b| f64::from(f32::from_ne_bytes(b))));
            }
        })
    }
}

pub struct GpuVector {
    gpu: Gpu,
    pub states: usize,
    pub segments: Vec<Segment>,
}

impl GpuVector {
    pub fn zeros(gpu: Gpu, states: usize) -> Result<Self> {
        let segment = |first: usize| Segment::zeros(gpu, gpu.segment().min(states - first));
        let segments = (0..states).step_by(gpu.segment()).map(segment).collect::<Result<_>>()?;
        Ok(Self { gpu, states, segments })
    }

    /// Records a kernel that sets each entry from the same entry of each of `inputs`.
    pub fn map(&self, pass: &mut ComputePass, kernel: Kernel, inputs: &[&Self], immediates: &[u8]) {
        for (index, segment) in self.segments.iter().enumerate() {
            let inputs = inputs.iter().map(|input| &input.segments[index].reading);
            let bindings: Vec<_> = [&segment.writing].into_iter().chain(inputs).collect();
            let workgroups = segment.len.div_ceil(ENTRIES_PER_GROUP);
            self.gpu.dispatch(pass, kernel, &bindings, immediates, workgroups);
        }
    }

    /// What each workgroup of `compare.wgsl` finds, for one of `others` after another.
    fn reduce(&self, others: &[&dyn Vector], floor: f64) -> Result<Vec<[f64; 4]>> {
        let gpu = self.gpu;
        let pairs =
            others.iter().flat_map(|&y| self.segments.iter().zip(&concrete::<Self>(y).segments));
        let workgroups = self.workgroups();
        let shares = Segment::zeros(gpu, 4 * workgroups * others.len() * self.segments.len())?;
        gpu.context.submit(|pass| {
            for (pair, (x, y)) in pairs.enumerate() {
                let bindings = [&shares.writing, &x.reading, &y.reading];
                gpu.with_bytes(&[floor, (pair * workgroups) as f64], |options| {
                    gpu.dispatch(pass, Kernel::Compare, &bindings, options, workgroups);
                });
            }
        })?;
        Ok(shares.read_shares(gpu)?.as_chunks().0.to_vec())
    }

    /// The numbers that [`Self::record_norm`] writes.
    pub fn norm_shares(&self) -> usize {
        self.workgroups() * self.segments.len()
    }

    /// Records the shares of Σ|x| as the `index`-th such list in `shares`.
    pub fn record_norm(&self, pass: &mut ComputePass, shares: &Segment, index: usize) {
        for (place, x) in self.segments.iter().enumerate() {
            let first = (index * self.norm_shares() + place * self.workgroups()) as u32;
            let bindings = [&shares.writing, &x.reading];
            self.gpu.dispatch(
                pass,
                Kernel::Norm,
                &bindings,
                &first.to_ne_bytes(),
                self.workgroups(),
            );
        }
    }

    /// The workgroups that share the reduction of a segment.
    fn workgroups(&self) -> usize {
        self.segments[0].len.div_ceil(ENTRIES_PER_GROUP).min(SHARES)
    }
}

impl Vector for GpuVector {
    fn write(&mut self, values: &[f64]) -> Result<()> {
        let gpu = self.gpu;
        self.segments.iter().zip(values.chunks(gpu.segment())).try_for_each(|(segment, values)| {
            gpu.with_bytes(values, |bytes| gpu.context.write(&segment.buffer, bytes))
        })
    }

    fn fill(&mut self, value: &(dyn Fn(usize) -> f64 + Sync)) -> Result<()> {
        let gpu = self.gpu;
        self.segments.iter().zip((0..).step_by(gpu.segment())).try_for_each(|(segment, first)| {
            let values: Vec<_> = (first..first + segment.len).into_par_iter().map(value).collect();
            gpu.with_bytes(&values, |bytes| gpu.context.write(&segment.buffer, bytes))
        })
    }

    fn multiply(&mut self, x: &dyn Vector, y: &dyn Vector) -> Result<()> {
        let factors = [concrete(x), concrete(y)];
        self.gpu.context.submit(|pass| self.map(pass, Kernel::Product, &factors, &[]))
    }

    fn read(&self) -> Result<Vec<f64>> {
        memory::require(8.0 * self.states as f64, "a vector")?;
        let mut values = memory::with_capacity(self.states);
        self.segments.iter().try_for_each(|segment| segment.read_into(self.gpu, &mut values))?;
        Ok(values)
    }

    fn combine(&mut self, mut keep: f64, terms: &[(f64, &dyn Vector)]) -> Result<()> {
        let gpu = self.gpu;
        gpu.context.submit(|pass| {
            if terms.is_empty() {
                gpu.with_bytes(&[keep], |keep| self.map(pass, Kernel::Scale, &[], keep));
            }
            for &(factor, term) in terms {
                let factors = [std::mem::replace(&mut keep, 1.0), factor];
                gpu.with_bytes(&factors, |f| self.map(pass, Kernel::Combine, &[concrete(term)], f));
            }
        })
    }

    fn dots(&self, others: &[&dyn Vector]) -> Result<Vec<f64>> {
        let shares = self.reduce(others, 1.0)?;
        let each = shares.chunks(shares.len() / others.len().max(1));
        Ok(each.map(|shares| shares.iter().map(|&[.., dot]| dot).sum()).collect())
    }

    fn compare(&self, other: &dyn Vector, floor: f64) -> Result<Comparison> {
        let share =
            |[mass, distance, relative, _]: [f64; 4]| Comparison { mass, distance, relative };
        let shares = self.reduce(&[other], floor)?.into_iter().map(share);
        Ok(shares.fold(Comparison::default(), Comparison::merge))
    }
}
