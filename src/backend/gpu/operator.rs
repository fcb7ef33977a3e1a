//! Many steps in one submission, with the iterates kept on the device.

use super::{
    Gpu,
    kernels::Kernel,
    parts::{self, Part},
    vector::GpuVector,
};
use crate::{
    backend::{Comparison, Operator, Step, Vector, concrete_mut, layout::Bands},
    error::Result,
};

/// Bands are only a unit of compilation here; this size keeps one in a core's cache.
const BAND_ROWS: usize = 1 << 14;
/// Watchdogs kill submissions that run for long.
const SECONDS_PER_SUBMISSION: f64 = 0.05;

pub struct GpuOperator {
    gpu: Gpu,
    parts: Vec<Part>,
    previous: GpuVector,
    /// The factor for each source, and x times it.
    scaling: Option<(GpuVector, GpuVector)>,
    steps_per_submission: u64,
    /// Steps queued since the last wait.
    queued: u64,
}

impl GpuOperator {
    pub fn new(gpu: Gpu, step: Step) -> Result<Self> {
        // Half a segment leaves a band's diagonal room to spare in one binding.
        let bands = Bands::new(step, BAND_ROWS.min(gpu.segment() / 2))?;
        let zeros = || GpuVector::zeros(gpu, step.states());
        let mut scaling = None;
        if let Some(values) = &bands.source_scale {
            scaling.insert((zeros()?, zeros()?)).0.write(values)?;
        }
        Ok(Self {
            gpu,
            previous: zeros()?,
            parts: parts::upload(gpu, &bands)?,
            scaling,
            steps_per_submission: (SECONDS_PER_SUBMISSION / gpu.nominal_seconds(step)).ceil()
                as u64,
            queued: 0,
        })
    }
}

impl Operator for GpuOperator {
    fn zeros(&self) -> Result<Box<dyn Vector>> {
        Ok(Box::new(GpuVector::zeros(self.gpu, self.previous.states)?))
    }

    fn advance(&mut self, x: &mut dyn Vector, mut steps: u64) -> Result<()> {
        let (gpu, x) = (self.gpu, concrete_mut::<GpuVector>(x));
        // The first submission is short, so that the device works while the host records the next.
        let mut batch = 4;
        while steps > 0 {
            batch = steps.min(2 * batch).min(self.steps_per_submission).min(256);
            if self.queued >= 4 * self.steps_per_submission {
                self.wait()?;
                self.queued = 0;
            }
            gpu.context.submit(|pass| {
                for _ in 0..batch {
                    std::mem::swap(x, &mut self.previous);
                    let mut source = &self.previous;
                    if let Some((scale, scaled)) = &self.scaling {
                        scaled.map(pass, Kernel::Product, &[source, scale], &[]);
                        source = scaled;
                    }
                    self.parts.iter().for_each(|part| part.record(gpu, pass, source, x));
                }
            })?;
            steps -= batch;
            self.queued += batch;
        }
        Ok(())
    }

    fn last_step(&self, x: &dyn Vector) -> Result<Comparison> {
        x.compare(&self.previous, 1.0)
    }

    fn wait(&self) -> Result<()> {
        self.gpu.context.wait()
    }
}
