//! The loop that advances an iterate and its witness until the [`Evidence`] decides.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{
    Job,
    evidence::{Evidence, Sighting},
};
use crate::{
    backend::{Device, Operator, Precision, Refined, Step, Vector},
    chain::{Time, normalise},
    error::Result,
    memory, precise,
};

/// Without a limit from the caller, a run may take this long at the device's nominal speed.
const BUDGET_SECONDS: f64 = 90.0;
const LEAST_BUDGET: u64 = 10_000;
/// The caller is consulted this often, in nominal time.
const BATCH_SECONDS: f64 = 0.05;

/// What an iterate is held against.
pub enum Witness {
    Known { pi: Vec<f64>, error: f64 },
    Twin,
}

pub fn iterate(job: &mut Job, step: Step, start: Vec<f64>, witness: Witness) -> Result<Vec<f64>> {
    let (y, known_error) = match witness {
        Witness::Known { pi, error } => (Some(pi), Some(error)),
        Witness::Twin => (None, None),
    };
    let mut evidence = Evidence::new(step.states(), job.tolerance, known_error);
    let mut run = Run::new(job.device.clone(), step, start, y)?;
    let distance = run.x.compare(&*run.y, 1.0)?.distance;
    evidence.record(Sighting { distance, ..Sighting::default() });
    job.report.error = 2.0;
    let mut next_check = 4;
    loop {
        job.report.device = run.device.to_string();
        let nominal = (BUDGET_SECONDS / run.device.nominal_seconds(step)) as u64;
        let budget = job.max_iterations.unwrap_or(nominal.max(LEAST_BUDGET));
        let seen = run.advance_to(next_check.min(budget), job)?;
        evidence.record(seen);
        job.report.error = evidence.error();
        job.report.residual = per_unit_time(job, step, seen.change);

        let promising = evidence.excess() <= 1.0;
        if promising {
            // Both iterates can share the device's rounding, and this residual does not.
            let pi = run.distribution()?;
            let residual = step.residual(&pi)?;
            let residual = precise::par_sum(pi.len(), |state| residual[state].abs());
            job.report.error = evidence.error_given(residual);
            job.report.residual = per_unit_time(job, step, residual);
            if job.report.error <= evidence.goal() {
                return Ok(pi);
            }
        }
        let late = !job.may_continue()?;
        let why = late.then(|| "it ran out of time; raise --max-time".into());
        if let Some(why) = why.or_else(|| evidence.reason_to_stop(budget)) {
            return Err(job.unsettled(&why, run.distribution()?));
        }

        let (done, needed) = (seen.step, evidence.steps_needed());
        if !run.refined && (promising || evidence.held_by_rounding()) {
            job.note(format!("rounding held the iterate back, so steps after {done} were refined"));
            run = run.refined()?;
        } else if run.move_to_faster(needed.min(8.0 * done as f64))? {
            job.note(format!("the run looked long, so it moved to the GPU after {done} steps"));
        }
        next_check = done + (needed.ceil() as u64).clamp(done.div_ceil(16), done);
    }
}

/// A residual of M as the report gives it.
fn per_unit_time(job: &Job, step: Step, residual: f64) -> f64 {
    match job.chain.time() {
        Time::Discrete => residual / step.pace,
        Time::Continuous => residual / (step.pace * step.rows.largest_exit()),
    }
}

/// The iterate x and its witness y on a device.
struct Run<'a> {
    device: Device,
    step: Step<'a>,
    operator: Box<dyn Operator + 'a>,
    x: Box<dyn Vector>,
    y: Box<dyn Vector>,
    twins: bool,
    refined: bool,
    done: u64,
}

impl<'a> Run<'a> {
    fn new(
        device: Device,
        step: Step<'a>,
        start: Vec<f64>,
        known: Option<Vec<f64>>,
    ) -> Result<Self> {
        let operator = device.operator(step)?;
        let x = operator.vector(&start)?;
        drop(start);
        let (twins, refined) = (known.is_none(), device.precision() == Precision::F32);
        let y = operator.vector(&known.map_or_else(|| random_start(step.states()), Ok)?)?;
        Ok(Self { device, step, operator, x, y, twins, refined, done: 0 })
    }

    /// Stops early, after at least one step, if the caller's time is up.
    fn advance_to(&mut self, target: u64, job: &mut Job) -> Result<Sighting> {
        let batch = (BATCH_SECONDS / self.device.nominal_seconds(self.step)).ceil() as u64;
        loop {
            let steps = batch.min(target - self.done);
            self.done += steps;
            job.report.iterations += steps;
            let change = advance(&mut *self.operator, &mut *self.x, steps)?;
            let witness_change = match self.twins {
                true => advance(&mut *self.operator, &mut *self.y, steps)?,
                false => 0.0,
            };
            if self.done == target || !job.may_continue()? {
                let gap = self.x.compare(&*self.y, 1.0 / self.step.states() as f64)?;
                let (distance, relative) = (gap.distance, gap.relative);
                return Ok(Sighting {
                    step: self.done,
                    change,
                    witness_change,
                    distance,
                    relative,
                });
            }
        }
    }

    fn distribution(&self) -> Result<Vec<f64>> {
        let mut pi = self.x.read()?;
        normalise(&mut pi);
        Ok(pi)
    }

    fn refined(self) -> Result<Self> {
        let operator = Box::new(Refined::new(self.step, self.operator)?);
        let (x, y) = (operator.vector(&self.x.read()?)?, operator.vector(&self.y.read()?)?);
        Ok(Self { operator, x, y, refined: true, ..self })
    }

    /// Moves to a device that would do `steps` more steps sooner, if there is one with room.
    fn move_to_faster(&mut self, steps: f64) -> Result<bool> {
        let Some(device) = self.device.faster_for(self.step, steps) else { return Ok(false) };
        match Self::new(device, self.step, self.x.read()?, Some(self.y.read()?)) {
            Ok(moved) => *self = Self { twins: self.twins, done: self.done, ..moved },
            Err(_) => {
                self.device = Device::cpu();
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Takes the steps, gives back the mass that rounding took, and returns the last L1 change.
fn advance(operator: &mut dyn Operator, x: &mut dyn Vector, steps: u64) -> Result<f64> {
    operator.advance(x, steps)?;
    let last = operator.last_step(x)?;
    if (last.mass - 1.0).abs() > 1e-14 {
        x.combine(1.0 / last.mass, &[])?;
    }
    Ok(last.distance)
}

/// Independent Exp(1) weights, the same on every run.
fn random_start(states: usize) -> Result<Vec<f64>> {
    let mut weights: Vec<f64> = memory::zeroed(states, "a vector")?;
    weights.par_chunks_mut(1 << 15).enumerate().for_each(|(block, weights)| {
        let mut rng = ChaCha8Rng::seed_from_u64(block as u64);
        weights.fill_with(|| -(1.0 - rng.random::<f64>()).ln());
    });
    normalise(&mut weights);
    Ok(weights)
}
