//! Methods that find π of an irreducible chain.

mod evidence;
mod iterate;
mod power;
mod trend;

pub(crate) use power::power;

use crate::{
    backend::Device,
    chain::Chain,
    error::{Error, Result, Unsettled},
    report::{Monitor, Report},
};

/// One request for π, and the record of what was done about it.
pub(crate) struct Job<'a, 'm> {
    /// Irreducible.
    pub chain: &'a Chain,
    pub device: &'a Device,
    pub tolerance: f64,
    pub max_iterations: Option<u64>,
    pub monitor: &'a mut Monitor<'m>,
    pub report: &'a mut Report,
}

impl Job<'_, '_> {
    fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }

    /// Tells the caller how far the run is, and returns whether there is time left.
    fn may_continue(&mut self) -> Result<bool> {
        self.monitor.tell(self.report.iterations, self.report.error);
        if self.monitor.cancel.is_cancelled() {
            return Err(Error::Interrupted);
        }
        Ok(!self.monitor.out_of_time())
    }

    fn unsettled(&self, why: &str, best: Vec<f64>) -> Error {
        let Report { method, iterations, error, .. } = *self.report;
        let reason = format!(
            "cannot vouch for π: {method} stopped after {iterations} iterations with an error of \
             about {error:.1e}, above the tolerance {:.1e}, because {why}",
            self.tolerance
        );
        Error::Unsettled(Box::new(Unsettled { reason, best, report: self.report.clone() }))
    }
}
