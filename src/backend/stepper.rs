//! Bare steps, for timing a device and for checking one against another.

use super::{Device, Operator, Step, Vector};
use crate::{
    chain::{Chain, Start, Time},
    error::Result,
};

/// A distribution that is kept on a device and moved by x ← xP, in the device's own precision.
///
/// A continuous-time chain is uniformised at its largest exit rate.
///
/// ```
/// use ergodic::{Chain, Device, Stepper};
///
/// let chain = Chain::from_rows([[0.5, 0.5], [0.25, 0.75]])?;
/// let mut stepper = Stepper::new(&chain, &Device::cpu(), 0)?;
/// stepper.advance(2)?;
/// assert_eq!(stepper.distribution()?, [0.375, 0.625]);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub struct Stepper {
    operator: Box<dyn Operator>,
    x: Box<dyn Vector>,
}

impl Stepper {
    /// Lays the chain out on `device`.
    pub fn new(chain: &Chain, device: &Device, start: impl Into<Start>) -> Result<Self> {
        let rows = chain.rows();
        let pace = match chain.time() {
            Time::Discrete => 1.0,
            Time::Continuous => 1.0 / rows.largest_exit().max(f64::MIN_POSITIVE),
        };
        let start = start.into().on(chain)?;
        let operator = device.lay_out(Step { rows, pace })?;
        let x = operator.vector(&start)?;
        Ok(Self { operator, x })
    }

    /// Takes `steps` steps and waits for them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.operator.advance(&mut *self.x, steps)?;
        self.operator.wait()
    }

    /// The distribution now.
    pub fn distribution(&self) -> Result<Vec<f64>> {
        self.x.read()
    }
}
