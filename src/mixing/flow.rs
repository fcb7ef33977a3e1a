//! Moving vectors forward in time, with an account of what rounding has cost.
//!
//! A step never lengthens a vector in L1. So it passes old errors on without growth, and adds a few
//! roundings of the vector's present norm. Following x − π in place of x makes that norm shrink, and
//! makes it the distance that is sought.

use super::{poisson, run::Run};
use crate::{
    backend::{Device, Motion, Operator, Precision, Step, Vector},
    chain::{Form, Time},
    error::Result,
    solve::{BATCH_SECONDS, budget},
};

/// A longer run can only end by settling, so it gets the budget of one with no set end.
const WITHIN_REACH: f64 = 1e8;
/// The most uniformised steps that one set of Poisson weights stands for.
pub const LEG: f64 = 16_384.0;

/// A chain on a device.
pub struct Flow<'a> {
    pub operator: Box<dyn Operator + 'a>,
    /// The uniformised steps in a unit of continuous time.
    pub rate: Option<f64>,
    /// The relative error of one step.
    pub rounding: f64,
    /// The device's unit roundoff.
    pub unit: f64,
    /// Poisson weights below this are left out.
    pub cut: f64,
    pub batch: u64,
    /// The steps after which the run fails.
    pub budget: u64,
}

/// A vector, its L1 norm, and the L1 error that rounding has put into it.
pub struct Tracked {
    pub vector: Box<dyn Vector>,
    pub norm: f64,
    pub error: f64,
    /// The steps behind it.
    pub steps: u64,
}

/// The step of `form`, and its rate if time is continuous.
pub fn motion<'a>(form: &'a Form, lazy: bool) -> (Motion<'a>, Option<f64>) {
    let pace = if lazy { 0.5 } else { 1.0 };
    match form {
        Form::Free(rule) => (Motion::Free { rule, pace }, None),
        Form::Stored(chain) => {
            let rows = chain.rows();
            let rate = (chain.time() == Time::Continuous).then(|| rows.largest_exit().max(1e-300));
            (Step { rows, pace: rate.map_or(pace, f64::recip) }.into(), rate)
        }
    }
}

impl<'a> Flow<'a> {
    /// `steps` is the length of the run, if it has a set end.
    pub fn new(
        run: &mut Run,
        step: Motion<'a>,
        rate: Option<f64>,
        steps: Option<f64>,
    ) -> Result<Self> {
        let faster = run.device.faster_for(step, steps.unwrap_or(200.0));
        let faster = faster.filter(|gpu| gpu.precision() == Precision::F64);
        let (operator, device): (_, Device) = match faster.map(|gpu| (gpu.raw_operator(step), gpu))
        {
            Some((Ok(operator), gpu)) => (operator, gpu),
            _ => (run.device.raw_operator(step)?, run.device.clone()),
        };
        run.report.device = device.to_string();
        let unit = match device.precision() {
            Precision::F32 => f64::from(f32::EPSILON) / 2.0,
            Precision::F64 => f64::EPSILON / 2.0,
        };
        let mut rounding = unit * (1.0 + (step.transitions() as f64 / step.states() as f64).sqrt());
        if let Motion::Free { rule, .. } = step {
            run.note("the steps follow a rule, with no stored transitions");
            rounding += rule.defect();
        }
        let seconds = device.nominal_seconds(step);
        let ends = steps.is_some_and(|steps| steps <= WITHIN_REACH);
        let budget = run.max_iterations.unwrap_or(if ends { u64::MAX } else { budget(seconds) });
        let batch = (BATCH_SECONDS / seconds).ceil() as u64;
        Ok(Self { operator, rate, rounding, unit, cut: 1e-20, batch, budget })
    }

    /// Any other operator on the host, of which one application is a step.
    pub fn of_operator(operator: Box<dyn Operator + 'a>, run: &Run) -> Self {
        let (unit, budget) = (f64::EPSILON / 2.0, run.max_iterations.unwrap_or(u64::MAX));
        Self { operator, rate: None, rounding: unit, unit, cut: 0.0, batch: 1, budget }
    }

    /// A vector with these entries, whose L1 norm is `norm`.
    pub fn track(&self, norm: f64, value: impl Fn(usize) -> f64 + Sync) -> Result<Tracked> {
        let mut vector = self.operator.zeros()?;
        vector.fill(&value)?;
        Ok(Tracked { vector, norm, error: self.unit * norm, steps: 0 })
    }

    pub fn copy(&self, x: &Tracked) -> Result<Tracked> {
        let mut vector = self.operator.zeros()?;
        vector.combine(0.0, &[(1.0, &*x.vector)])?;
        Ok(Tracked { vector, ..*x })
    }

    /// Takes at most a batch of steps, and returns the norm after each.
    pub fn measure(&mut self, run: &mut Run, x: &mut Tracked, steps: u64) -> Result<Vec<f64>> {
        self.spend(run, steps)?;
        let norms = self.operator.advance_measuring(&mut *x.vector, steps)?;
        for &norm in &norms {
            x.error += self.rounding * std::mem::replace(&mut x.norm, norm);
        }
        x.steps += steps;
        Ok(norms)
    }

    /// Lets time pass for `span` steps, or on average that many if time is continuous.
    pub fn propagate(&mut self, run: &mut Run, x: &mut Box<dyn Vector>, span: f64) -> Result<()> {
        if self.rate.is_none() {
            return self.advance(run, &mut **x, span as u64);
        }
        let (first, weights) = poisson::weights(span, self.cut);
        let mut sum = self.operator.zeros()?;
        for (k, &weight) in weights.iter().enumerate() {
            self.advance(run, &mut **x, if k == 0 { first } else { 1 })?;
            sum.combine(1.0, &[(weight, &**x)])?;
        }
        *x = sum;
        Ok(())
    }

    /// [`Self::propagate`], keeping the account.
    pub fn pass(&mut self, run: &mut Run, x: &mut Tracked, span: f64) -> Result<()> {
        let (before, discrete) = (run.report.iterations, self.rate.is_none());
        // The last discrete step is the one that measures.
        self.propagate(run, &mut x.vector, span - f64::from(discrete))?;
        let steps = run.report.iterations - before;
        x.error += x.norm * self.rounding * steps as f64;
        x.steps += steps;
        if discrete {
            return self.measure(run, x, 1).map(drop);
        }
        x.norm = x.vector.compare(&*self.operator.zeros()?, 1.0)?.distance;
        Ok(())
    }

    /// Records the error of the answer so far, and fails once it is past the tolerance.
    pub fn vouch(&self, run: &mut Run, error: f64) -> Result<()> {
        run.report.error = run.report.error.max(error);
        if error <= run.tolerance {
            return Ok(());
        }
        let (why, cure) = match self.unit > f64::EPSILON {
            true => ("f32 rounding", "use --device cpu, or raise --tol"),
            false => ("rounding", "raise --tol"),
        };
        let tolerance = run.tolerance;
        Err(run.give_up(&format!(
            "{why} may add up to {error:.1e}, above the tolerance {tolerance:.1e}; {cure}"
        )))
    }

    pub fn advance(&mut self, run: &mut Run, x: &mut dyn Vector, mut steps: u64) -> Result<()> {
        while steps > 0 {
            let batch = steps.min(self.batch);
            self.spend(run, batch)?;
            self.operator.advance(x, batch)?;
            steps -= batch;
        }
        Ok(())
    }

    /// Counts steps that are about to be taken.
    fn spend(&self, run: &mut Run, steps: u64) -> Result<()> {
        let (before, after) = (run.report.iterations, run.report.iterations + steps);
        if after > self.budget {
            let why = format!("it needs more than {} steps; raise --max-iterations", self.budget);
            return Err(run.give_up(&why));
        }
        if before == 0 || before / self.batch != after / self.batch {
            run.check_in()?;
        }
        run.report.iterations = after;
        Ok(())
    }
}
