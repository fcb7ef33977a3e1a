//! Steps to full f64 accuracy on an operator that rounds too much.
//!
//! With r = xM − x, k steps give xMᵏ = x + r + rM + … + rMᵏ⁻¹. The host keeps x and finds r in extra
//! precision; the device sums the series. Its rounding is then relative to r, which shrinks as x
//! settles, and each call corrects what the one before got wrong.

use super::{Comparison, Motion, Operator, Vector, concrete, concrete_mut, host::HostVector};
use crate::{error::Result, precise};

pub(crate) struct Refined<'a> {
    step: Motion<'a>,
    inner: Box<dyn Operator + 'a>,
    term: Box<dyn Vector>,
    series: Box<dyn Vector>,
    zero: Box<dyn Vector>,
    /// The L1 norm of the last term.
    change: f64,
}

impl<'a> Refined<'a> {
    pub fn new(step: impl Into<Motion<'a>>, inner: Box<dyn Operator + 'a>) -> Result<Self> {
        let (term, series, zero) = (inner.zeros()?, inner.zeros()?, inner.zeros()?);
        Ok(Self { step: step.into(), inner, term, series, zero, change: 0.0 })
    }
}

impl Operator for Refined<'_> {
    fn zeros(&self) -> Result<Box<dyn Vector>> {
        Ok(Box::new(HostVector::zeros(self.step.states())?))
    }

    fn advance(&mut self, x: &mut dyn Vector, steps: u64) -> Result<()> {
        let x = concrete_mut::<HostVector>(x);
        let mut residual = self.step.residual(x.values())?;
        let size = precise::par_sum(residual.len(), |state| residual[state].abs());
        self.change = size;
        if steps == 0 || size < f64::MIN_POSITIVE {
            return Ok(());
        }
        // At norm 1 the residual is far from where f32 underflows.
        residual.iter_mut().for_each(|r| *r /= size);
        self.term.write(&residual)?;
        self.series.write(&residual)?;
        for _ in 1..steps {
            self.inner.advance(&mut *self.term, 1)?;
            self.series.combine(1.0, &[(1.0, &*self.term)])?;
        }
        self.change *= self.term.compare(&*self.zero, 1.0)?.distance;
        x.zip_with(&self.series.read()?, |x, correction| *x += size * correction);
        Ok(())
    }

    fn last_step(&self, x: &dyn Vector) -> Result<Comparison> {
        let x = concrete::<HostVector>(x).values();
        let mass = precise::par_sum(x.len(), |state| x[state]);
        Ok(Comparison { mass, distance: self.change, relative: self.change })
    }
}
