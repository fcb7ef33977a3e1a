//! The question of how far a chain is from π at each step.

use super::{
    Curve,
    experiment::Experiment,
    flow::{self, Flow},
    run::{Run, with_best},
    trace::Trace,
};
use crate::{
    backend::Device,
    chain::{Source, Start},
    error::{Result, refuse},
    memory,
    query::{Options, common_options},
};

/// The intervals of a continuous-time curve, unless their number is given.
pub(super) const INTERVALS: u64 = 100;

/// Asks for the distance to π at every step, and for the mixing time.
///
/// Every distance is within the tolerance of the truth, relatively so above 1, or the call fails.
/// Ask of a model and not of its chain, so that it can be lumped or stepped without a matrix.
///
/// ```
/// use ergodic::{mixing, models::Riffle};
///
/// let curve = mixing(&Riffle::new(52)?).solve()?;
/// assert_eq!(curve.mixing_time(), Some(8.0));
/// assert!((curve.total_variation()[7] - 0.334061).abs() < 1e-6);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn mixing<'a>(chain: impl Into<Source<'a>>) -> MixingQuery<'a> {
    let plan = Plan {
        source: chain.into(),
        start: None,
        worst: false,
        steps: None,
        time: None,
        epsilon: 0.25,
        ratios: false,
        lump: true,
        blocks: None,
    };
    MixingQuery { plan, options: Options::default() }
}

/// The options of [`mixing`].
#[must_use = "nothing is computed until `solve` is called"]
pub struct MixingQuery<'a> {
    plan: Plan<'a>,
    options: Options<'a>,
}

pub(super) struct Plan<'a> {
    pub source: Source<'a>,
    pub start: Option<Start>,
    pub worst: bool,
    pub steps: Option<u64>,
    pub time: Option<f64>,
    pub epsilon: f64,
    /// Whether the distances that divide by π are wanted.
    pub ratios: bool,
    pub lump: bool,
    pub blocks: Option<&'a [usize]>,
}

impl Plan<'_> {
    pub fn is_open_ended(&self) -> bool {
        self.steps.is_none() && self.time.is_none()
    }
}

impl<'a> MixingQuery<'a> {
    /// Starts here, in place of the chain's own start. A small chain that names none is tried
    /// from every state.
    pub fn from(mut self, start: impl Into<Start>) -> Self {
        (self.plan.start, self.plan.worst) = (Some(start.into()), false);
        self
    }

    /// Takes the largest distance over all starts. Without symmetry that needs a vector for each.
    pub fn from_worst(mut self) -> Self {
        (self.plan.start, self.plan.worst) = (None, true);
        self
    }

    /// Ends after this many steps, and not when ε is passed. In continuous time a step is one unit
    /// of time, or an equal share of [`time`](Self::time).
    pub fn steps(mut self, steps: u64) -> Self {
        self.plan.steps = Some(steps);
        self
    }

    /// Ends a continuous-time curve at this time, and not when ε is passed.
    pub fn time(mut self, time: f64) -> Self {
        self.plan.time = Some(time);
        self
    }

    /// The total variation distance that defines the mixing time. The default is ¼.
    pub fn epsilon(mut self, epsilon: f64) -> Self {
        self.plan.epsilon = epsilon;
        self
    }

    /// Measures every [`Distance`](super::Distance), at the cost of a second pass in each step.
    pub fn all_distances(mut self) -> Self {
        self.plan.ratios = true;
        self
    }

    /// Steps every state even if the model has a lumped chain.
    pub fn no_lump(mut self) -> Self {
        self.plan.lump = false;
        self
    }

    /// Lumps by these blocks, as [`lump`](crate::lump) does. Fails unless the law stays uniform
    /// within them, since the lumped distance would then be only a lower bound.
    pub fn lump_by(mut self, blocks: &'a [usize]) -> Self {
        self.plan.blocks = Some(blocks);
        self
    }

    common_options!('a);

    /// Steps on this device.
    pub fn on(mut self, device: &Device) -> Self {
        self.options.device = device.clone();
        self
    }

    /// Finds the curve.
    pub fn solve(self) -> Result<Curve> {
        let (mut plan, mut run) = (self.plan, Run::begin("the curve", self.options)?);
        if !(1e-12..1.0).contains(&plan.epsilon) {
            refuse!("ε is {}; give a distance from 1e-12 to below 1", plan.epsilon);
        }
        plan.time.map(super::evolve::check_time).transpose()?;
        if plan.time.is_some() && plan.steps == Some(0) {
            refuse!("a time cannot be divided into 0 steps");
        }
        memory::require(32.0 * plan.steps.unwrap_or(0) as f64, "a curve of so many steps")?;
        // A curve that is less sure than ε could pass it by error alone.
        run.tolerance = run.tolerance.min(plan.epsilon / 4.0);

        let mut curve = Curve { interval: 1.0, ..Curve::default() };
        let experiment = Experiment::prepare(&mut plan, &mut run, &mut curve)?;
        let (step, rate) = flow::motion(&experiment.form, plan.source.is_lazy());
        let length = plan.time.or(plan.steps.map(|steps| steps as f64));
        let steps = length.map(|length| length * rate.unwrap_or(1.0));
        let flow = Flow::new(&mut run, step, rate, steps)?;
        let traced = Trace::follow(&plan, &experiment, flow, &mut run, &mut curve);
        traced.map_err(|error| with_best(error, || curve.total_variation().to_vec()))?;
        Ok(Curve { report: run.finish(), ..curve })
    }
}
