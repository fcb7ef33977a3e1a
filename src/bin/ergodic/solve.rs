//! `ergodic solve`.

use std::path::PathBuf;

use clap::Args;
use ergodic::{Cancel, Chain, Method, Result, Stationary, io, stationary};
use serde_json::{Value, json};

use crate::{
    input::{self, ChainArgs},
    reply::{Reply, digits, number, state_label},
    run::RunArgs,
};

#[derive(Args)]
pub struct Solve {
    /// Write π to a file: .npy, .csv or .txt
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How to find π
    #[arg(long, default_value = "auto")]
    method: Method,
    /// A state, `uniform`, or a file with a distribution [default: the chain's start, or uniform]
    #[arg(long, value_name = "START")]
    from: Option<String>,
    /// Show this many of the most probable states
    #[arg(long, value_name = "K", default_value = "10")]
    top: usize,
    #[command(flatten)]
    chain: ChainArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Solve {
    pub fn run(self, cancel: &Cancel) -> Result<Reply> {
        self.output.iter().try_for_each(io::check_vector_path)?;
        let deadline = self.run.deadline();
        let device = self.run.device()?;
        let (chain, mut reply) = self.chain.load()?;
        let mut query = stationary(&chain)
            .method(self.method)
            .on(&device)
            .tolerance(self.run.tolerance)
            .max_time(deadline.time_left())
            .on_progress(self.run.progress_bar())
            .cancel_on(cancel);
        if let Some(from) = &self.from {
            query = query.from(input::start(from, &chain)?);
        }
        if let Some(iterations) = self.run.max_iterations {
            query = query.max_iterations(iterations);
        }
        let pi = reply.timed(|| query.solve())?;
        drop(deadline);
        reply.report(pi.report());
        show_top(&mut reply, &chain, &pi, self.top);
        if let Some(path) = &self.output {
            io::write_vector(path, "probability", pi.probabilities())?;
        }
        Ok(reply)
    }
}

fn show_top(reply: &mut Reply, chain: &Chain, pi: &Stationary, count: usize) {
    let mut rows = vec![["state", "probability", "return time"].map(String::from).to_vec()];
    let mut entries = Vec::new();
    for state in pi.top(count) {
        let (probability, return_time) = (pi.probabilities()[state], pi.return_time(state));
        rows.push(vec![state_label(chain, state), digits(probability), digits(return_time)]);
        let mut entry =
            json!({"state": state, "probability": probability, "return_time": number(return_time)});
        if let Some(name) = chain.state_name(state) {
            entry["name"] = name.into();
        }
        entries.push(entry);
    }
    if !entries.is_empty() {
        reply.say("");
        reply.table(&rows);
    }
    reply.set("top", Value::Array(entries));
}
