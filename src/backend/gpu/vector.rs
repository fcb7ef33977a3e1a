//! Vectors on the GPU, in as many bindings as they need.

use wgpu::{BindGroup, Buffer, ComputePass};

use super::{Gpu, kernels::Kernel};
use crate::{
    backend::{Comparison, Precision, Vector, concrete, layout::LANES},
    error::{Error, Result},
    memory,
};

/// The workgroup size of the kernels that take one entry an invocation.
const ENTRIES_PER_GROUP: usize = 256;
/// The most workgroups that share one comparison.
const SHARES: usize = 1024;

/// Numbers that fit in one binding.
pub struct Segment {
    buffer: Buffer,
    len: usize,
    pub reading: BindGroup,
    pub writing: BindGroup,
}

impl Segment {
    pub fn zeros(gpu: Gpu, len: usize) -> Result<Self> {
        let buffer = gpu.context.buffer(len.next_multiple_of(LANES) * gpu.width())?;
        let (reading, writing) = (gpu.bind_for_reading(&[&buffer]), gpu.bind_for_writing(&buffer));
        Ok(Self { buffer, len, reading, writing })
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
}

impl Vector for GpuVector {
    fn write(&mut self, values: &[f64]) -> Result<()> {
        let gpu = self.gpu;
        self.segments.iter().zip(values.chunks(gpu.segment())).try_for_each(|(segment, values)| {
            gpu.with_bytes(values, |bytes| gpu.context.write(&segment.buffer, bytes))
        })
    }

    fn read(&self) -> Result<Vec<f64>> {
        memory::require(8.0 * self.states as f64, "a vector")?;
        let mut values = memory::with_capacity(self.states);
        self.segments.iter().try_for_each(|segment| segment.read_into(self.gpu, &mut values))?;
        Ok(values)
    }

    fn scale(&mut self, factor: f64) -> Result<()> {
        self.gpu.with_bytes(&[factor], |factor| {
            self.gpu.context.submit(|pass| self.map(pass, Kernel::Scale, &[], factor))
        })
    }

    fn add(&mut self, other: &dyn Vector) -> Result<()> {
        self.gpu.context.submit(|pass| self.map(pass, Kernel::Add, &[concrete(other)], &[]))
    }

    fn compare(&self, other: &dyn Vector, floor: f64) -> Result<Comparison> {
        let (gpu, mut numbers) = (self.gpu, Vec::new());
        for (x, y) in self.segments.iter().zip(&concrete::<Self>(other).segments) {
            let workgroups = x.len.div_ceil(ENTRIES_PER_GROUP).min(SHARES);
            let shares = Segment::zeros(gpu, 3 * workgroups)?;
            let bindings = [&shares.writing, &x.reading, &y.reading];
            gpu.with_bytes(&[floor], |floor| {
                gpu.context.submit(|pass| {
                    gpu.dispatch(pass, Kernel::Compare, &bindings, floor, workgroups)
                })
            })?;
            shares.read_into(gpu, &mut numbers)?;
        }
        // A shader's `max` swallows NaN, but its sums do not.
        if numbers.iter().any(|number| !number.is_finite()) {
            return Err(Error::Device(
                "the GPU returned numbers that are not finite; use --device cpu".into(),
            ));
        }
        let share =
            |&[mass, distance, relative]: &[f64; 3]| Comparison { mass, distance, relative };
        Ok(numbers.as_chunks().0.iter().map(share).fold(Comparison::default(), Comparison::merge))
    }
}
