//! What the questions of this module share: their limits, their report, and giving up.

use std::time::{Duration, Instant};

use crate::{
    backend::Device,
    chain::Source,
    error::{Error, Result, Unsettled},
    query::Options,
    report::{Method, Monitor, Report},
    stationary::{StationaryQuery, stationary},
};

pub struct Run<'a> {
    /// What is asked for, as an error names it.
    subject: &'static str,
    pub device: Device,
    pub tolerance: f64,
    pub max_iterations: Option<u64>,
    pub monitor: Monitor<'a>,
    pub report: Report,
    began: Instant,
}

impl<'a> Run<'a> {
    pub fn begin(subject: &'static str, mut options: Options<'a>) -> Result<Self> {
        let began = Instant::now();
        options.start(began)?;
        let Options { device, tolerance, max_iterations, monitor, .. } = options;
        let report =
            Report { method: Method::Power, device: device.to_string(), ..Report::default() };
        Ok(Self { subject, device, tolerance, max_iterations, monitor, report, began })
    }

    pub fn finish(mut self) -> Report {
        self.report.time = self.began.elapsed();
        self.report
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }

    /// Tells the caller how far the run is, and fails if it must stop.
    pub fn check_in(&mut self) -> Result<()> {
        self.monitor.tell(self.report.iterations, self.report.error);
        if self.monitor.cancel.is_cancelled() {
            Err(Error::Interrupted)
        } else if self.monitor.out_of_time() {
            Err(self.give_up("it ran out of time; raise --max-time"))
        } else {
            Ok(())
        }
    }

    pub fn give_up(&self, why: &str) -> Error {
        let Self { subject, report, .. } = self;
        let reason = format!("cannot vouch for {subject} after {} steps: {why}", report.iterations);
        Error::Unsettled(Box::new(Unsettled { reason, best: Vec::new(), report: report.clone() }))
    }

    /// Asks for π to a tolerance, under this run's limits.
    pub fn ask_pi<'c>(&self, chain: Source<'c>, tolerance: f64) -> StationaryQuery<'c> {
        let time = self.monitor.deadline.map_or(Duration::MAX, |end| end - Instant::now());
        let query = stationary(chain).on(&self.device).tolerance(tolerance.max(1e-14));
        query.max_time(time).cancel_on(&self.monitor.cancel)
    }
}

/// Puts what a run has so far into its error.
pub fn with_best(error: Error, best: impl FnOnce() -> Vec<f64>) -> Error {
    match error {
        Error::Unsettled(rest) => Error::Unsettled(Box::new(Unsettled { best: best(), ..*rest })),
        other => other,
    }
}
