//! The main question: where a chain settles.

use std::{
    fmt,
    time::{Duration, Instant},
};

use crate::{
    backend::Device,
    chain::{Chain, Row, Start, Time, normalise},
    error::{Error, Result, Unsettled, refuse},
    report::{Cancel, Method, Monitor, Progress, Report},
    solve::{self, Job},
    structure::Classes,
};

/// Asks for the stationary distribution π of `chain`.
///
/// The answer is within the tolerance of the truth in L1 distance, or the call fails.
///
/// ```
/// use ergodic::{Chain, stationary};
///
/// let chain = Chain::from_rows([[0.9, 0.1], [0.2, 0.8]])?;
/// let pi = stationary(&chain).solve()?;
/// assert!((pi.probabilities()[0] - 2.0 / 3.0).abs() < 1e-9);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn stationary(chain: &Chain) -> StationaryQuery<'_> {
    StationaryQuery {
        chain,
        method: Method::Auto,
        device: Device::auto(),
        start: None,
        tolerance: 1e-9,
        max_iterations: None,
        max_time: None,
        monitor: Monitor::default(),
    }
}

/// The options of [`stationary`].
#[must_use = "nothing is computed until `solve` is called"]
pub struct StationaryQuery<'a> {
    chain: &'a Chain,
    method: Method,
    device: Device,
    start: Option<Start>,
    tolerance: f64,
    max_iterations: Option<u64>,
    max_time: Option<Duration>,
    monitor: Monitor<'a>,
}

impl<'a> StationaryQuery<'a> {
    /// Uses this method and no other.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Iterates on this device.
    pub fn on(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    /// Starts here, in place of the chain's own start or the uniform distribution.
    pub fn from(self, start: impl Into<Start>) -> Self {
        Self { start: Some(start.into()), ..self }
    }

    /// The largest L1 error to accept, from 1e-14 to 1. The default is 1e-9.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Fails rather than take more iterations. The default allows a few minutes' worth.
    pub fn max_iterations(self, iterations: u64) -> Self {
        Self { max_iterations: Some(iterations), ..self }
    }

    /// Fails rather than iterate for longer.
    pub fn max_time(self, time: Duration) -> Self {
        Self { max_time: Some(time), ..self }
    }

    /// Calls `on_progress` several times a second while iterating.
    pub fn on_progress(mut self, on_progress: impl FnMut(Progress) + 'a) -> Self {
        self.monitor.on_progress = Some(Box::new(on_progress));
        self
    }

    /// Stops with [`Error::Interrupted`] once `cancel` is set.
    pub fn cancel_on(mut self, cancel: &Cancel) -> Self {
        self.monitor.cancel = cancel.clone();
        self
    }

    /// Finds π.
    pub fn solve(mut self) -> Result<Stationary> {
        let began = Instant::now();
        if !(1e-14..=1.0).contains(&self.tolerance) {
            refuse!("the tolerance {:e} is outside 1e-14 to 1", self.tolerance);
        }
        if self.max_iterations == Some(0) {
            refuse!("at least one iteration must be allowed");
        }
        self.monitor.deadline = self.max_time.and_then(|time| began.checked_add(time));
        let chain = self.chain;
        let start = self.start.take().or(chain.start().map(Start::State));
        let start = start.unwrap_or(Start::Uniform).on(chain)?;
        let mut report = Report { method: Method::Power, ..Report::default() };
        if self.method == Method::Auto {
            report.notes.push("power iteration is the only method".into());
        }
        if chain.scaled_rows() > 0 {
            let rows = chain.scaled_rows();
            report.notes.push(format!("{rows} rows missed 1 by up to 1e-4 and were scaled"));
        }
        let classes = Classes::of(chain.rows())?;
        let found = match classes.closed() {
            _ if classes.count() == 1 => self.irreducible(chain, start, &mut report),
            &[only] => self.one_class(&classes.members(only), start, &mut report),
            several => {
                refuse!("the chain has {} closed classes, so it has no single π", several.len())
            }
        };
        report.time = began.elapsed();
        let exits = (chain.time() == Time::Continuous)
            .then(|| chain.rows().iter().map(Row::exit).collect());
        match found {
            Ok(probabilities) => Ok(Stationary { probabilities, exits, report }),
            Err(Error::Unsettled(rest)) => {
                Err(Error::Unsettled(Box::new(Unsettled { report, ..*rest })))
            }
            Err(error) => Err(error),
        }
    }

    fn irreducible(
        &mut self,
        chain: &Chain,
        start: Vec<f64>,
        report: &mut Report,
    ) -> Result<Vec<f64>> {
        let mut job = Job {
            chain,
            device: &self.device,
            tolerance: self.tolerance,
            max_iterations: self.max_iterations,
            monitor: &mut self.monitor,
            report,
        };
        solve::power(&mut job, start)
    }

    /// π of the only closed class, with 0 on the transient states.
    fn one_class(
        &mut self,
        members: &[u32],
        start: Vec<f64>,
        report: &mut Report,
    ) -> Result<Vec<f64>> {
        let states = self.chain.states();
        report
            .notes
            .push(format!("{} transient states have probability 0", states - members.len()));
        let mut start: Vec<f64> = members.iter().map(|&state| start[state as usize]).collect();
        if start.iter().all(|&p| p == 0.0) {
            start.fill(1.0);
        }
        normalise(&mut start);
        let spread = |part: &[f64]| {
            let mut whole = vec![0.0; states];
            members.iter().zip(part).for_each(|(&state, &p)| whole[state as usize] = p);
            whole
        };
        match self.irreducible(&self.chain.closed_part(members)?, start, report) {
            Ok(pi) => Ok(spread(&pi)),
            Err(Error::Unsettled(mut rest)) => {
                rest.best = spread(&rest.best);
                Err(Error::Unsettled(rest))
            }
            Err(error) => Err(error),
        }
    }
}

/// A stationary distribution, and the report of how it was found.
#[derive(Clone)]
pub struct Stationary {
    probabilities: Vec<f64>,
    /// The exit rates, in continuous time.
    exits: Option<Vec<f64>>,
    report: Report,
}

impl Stationary {
    /// π: non-negative, and summing to 1.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// π, without a copy.
    pub fn into_probabilities(self) -> Vec<f64> {
        self.probabilities
    }

    /// The mean time between visits to `state`: 1/π in discrete time, and in continuous time the
    /// time from one entry to the next. It has the relative accuracy of that entry of π.
    ///
    /// # Panics
    /// If the chain has no such state.
    pub fn return_time(&self, state: usize) -> f64 {
        let exit = self.exits.as_ref().map_or(1.0, |exits| exits[state]);
        1.0 / (self.probabilities[state] * exit)
    }

    /// The `count` most probable states, the likeliest first.
    pub fn top(&self, count: usize) -> Vec<usize> {
        let pi = &self.probabilities;
        let order = |a: &usize, b: &usize| pi[*b].total_cmp(&pi[*a]).then(a.cmp(b));
        let (mut top, mut least) = (Vec::new(), -1.0);
        for (state, &p) in pi.iter().enumerate() {
            if p > least {
                top.push(state);
            }
            if top.len() / 2 > count.max(512) {
                least = pi[*top.select_nth_unstable_by(count, order).1];
                top.truncate(count);
            }
        }
        top.sort_unstable_by(order);
        top.truncate(count);
        top
    }

    /// What the run did.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl fmt::Debug for Stationary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stationary").field("report", &self.report).finish_non_exhaustive()
    }
}
