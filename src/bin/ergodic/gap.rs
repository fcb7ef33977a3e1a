//! `ergodic gap`.

use std::path::PathBuf;

use clap::Args;
use ergodic::{Cancel, Report, Result, gap};
use serde_json::json;

use crate::{
    input::ChainArgs,
    reply::{Reply, digits},
    run::{self, Deadline, RunArgs, limited},
    sweep::Sweep,
};

#[derive(Args)]
pub struct Gap {
    /// The total variation distance that the bounds on the mixing time are for
    #[arg(long = "eps", value_name = "E", default_value = "0.25", value_parser = distance)]
    epsilon: f64,
    /// Use every state even if the model has a lumped chain with the same eigenvalues
    #[arg(long)]
    no_lump: bool,
    /// Write the table: .csv
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the gap over a sweep: .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    chain: ChainArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Gap {
    pub fn run(self, cancel: &Cancel) -> Result<Reply> {
        let (sweep, output, plot) =
            (Sweep::of(&self.chain)?, self.output.as_deref(), self.plot.as_deref());
        sweep.check_paths(output, plot)?;
        let deadline = self.run.deadline();
        let replies = sweep.run(|chain| self.find(chain, &deadline, cancel))?;
        drop(deadline);
        sweep.save(replies, output, plot)
    }

    fn find(&self, chain: &ChainArgs, deadline: &Deadline, cancel: &Cancel) -> Result<Reply> {
        let device = self.run.device()?;
        let (loaded, mut reply) = chain.load_source()?;
        let query = gap(loaded.source()).on(&device).on_progress(run::step_counter());
        let query = limited!(
            if self.no_lump { query.no_lump() } else { query },
            self.run,
            deadline,
            cancel
        );
        let found = reply.timed(|| query.solve())?;

        let (method, Report { device, iterations, time, error, residual, .. }) =
            (found.method(), found.report());
        let summary = format!(
            "{method} on {device}: {iterations} iterations in {time:.3?}, residual {residual:.1e}, \
             relative error about {error:.1e}"
        );
        reply.report_as(summary, found.report());
        reply.set("method", json!(method.to_string()));
        let figures = [
            ("absolute_gap", Some(found.absolute())),
            ("spectral_gap", found.spectral()),
            ("relaxation_time", Some(found.relaxation_time())),
            ("mixing_time_at_least", Some(found.mixing_time_at_least(self.epsilon))),
            ("mixing_time_at_most", found.mixing_time_at_most(self.epsilon)),
        ];
        let row =
            |&(key, value): &(&str, Option<f64>)| Some(vec![key.replace('_', " "), digits(value?)]);
        reply.say("");
        reply.table(&Vec::from_iter(figures.iter().filter_map(row)));
        reply.say(format!("The bounds are for the worst start and ε = {}.", digits(self.epsilon)));
        figures.into_iter().for_each(|(key, value)| reply.headline(key, value));
        reply.set("eps", json!(self.epsilon));
        Ok(reply)
    }
}

fn distance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&e| e > 0.0 && e < 1.0).ok_or("give a distance between 0 and 1")
}
