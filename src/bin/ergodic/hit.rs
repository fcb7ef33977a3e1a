//! `ergodic hit`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use ergodic::{Cancel, Chain, Error, Hitting, Result, Start, hitting, io};
use serde_json::{Value, json};

use crate::{
    input::{self, ChainArgs},
    reply::{Reply, digits, state_label},
    run::{RunArgs, limited},
    states,
    times::{time_digits, time_number},
};

/// With no start, the summary for people shows this many states.
const SHOWN: usize = 20;

#[derive(Args)]
#[command(group(ArgGroup::new("targets").required(true).multiple(true)))]
pub struct Hit {
    /// The states to reach
    #[arg(long, value_name = "S,S,…", value_delimiter = ',', group = "targets")]
    target: Vec<String>,
    /// A file that lists the states to reach
    #[arg(long, value_name = "FILE", group = "targets")]
    target_file: Option<PathBuf>,
    /// States that end the attempt
    #[arg(long, value_name = "S,S,…", value_delimiter = ',')]
    avoid: Vec<String>,
    /// A state, `uniform`, or a file with a distribution [default: the chain's start, or all]
    #[arg(long, value_name = "START")]
    from: Option<String>,
    /// Write the probability and the mean time from every state: .csv, .npy or .txt
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    chain: ChainArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Hit {
    pub fn run(self, cancel: &Cancel) -> Result<Reply> {
        self.output.iter().try_for_each(io::check_vector_path)?;
        if self.run.device()?.to_string() != "cpu" {
            return Err(Error::Input(
                "hit runs only on the tuned CPU path; leave out --device".into(),
            ));
        }
        let deadline = self.run.deadline();
        let (chain, mut reply) = self.chain.load()?;
        let mut target = states::named(&self.target, &chain)?;
        if let Some(path) = &self.target_file {
            target.extend(states::listed(path, &chain)?);
        }
        let start = self.from.as_ref().map(|from| input::start(from, &chain)).transpose()?;
        let query = hitting(&chain, target).avoiding(states::named(&self.avoid, &chain)?);
        let query =
            limited!(query, self.run, deadline, cancel).on_progress(self.run.progress_bar());
        let found = reply.timed(|| query.solve())?;
        drop(deadline);
        reply.report(found.report());
        reply.say("");
        match start.or(chain.start().map(Start::State)) {
            Some(start) => show_start(&mut reply, &chain, &found, start)?,
            None => show_all(&mut reply, &chain, &found, self.output.is_none()),
        }
        self.output.iter().try_for_each(|path| write(path, &found))?;
        Ok(reply)
    }
}

fn show_start(reply: &mut Reply, chain: &Chain, found: &Hitting, start: Start) -> Result<()> {
    let arrival = found.from(chain, start)?;
    let (time, log) = (arrival.mean_time, arrival.log_mean_time);
    reply.table(&[
        vec!["probability".into(), digits(arrival.probability)],
        vec!["mean time".into(), time_digits(time, log)],
    ]);
    reply.set("probability", json!(arrival.probability));
    reply.set("mean_time", time_number(time, log));
    reply.set("log_mean_time", json!(log));
    Ok(())
}

/// The JSON holds every start, unless they go to a file.
fn show_all(reply: &mut Reply, chain: &Chain, found: &Hitting, in_json: bool) {
    let (probabilities, times) = (found.probabilities(), found.mean_times());
    let row = |state: usize| {
        let time = time_digits(times[state], found.log_mean_time(state));
        vec![state_label(chain, state), digits(probabilities[state]), time]
    };
    let heading = ["start", "probability", "mean time"].map(String::from).to_vec();
    reply.table(&Vec::from_iter(
        [heading].into_iter().chain((0..chain.states().min(SHOWN)).map(row)),
    ));
    if chain.states() > SHOWN {
        reply.say(format!("… and {} more; -o writes them all", chain.states() - SHOWN));
    }
    let time = |state: usize| time_number(times[state], found.log_mean_time(state));
    reply.set("probability", if in_json { json!(probabilities) } else { Value::Null });
    reply
        .set("mean_time", if in_json { (0..times.len()).map(time).collect() } else { Value::Null });
}

fn write(path: &Path, found: &Hitting) -> Result<()> {
    let mut columns =
        vec![("probability", found.probabilities()), ("mean_time", found.mean_times())];
    let logs: Vec<f64>;
    if found.overflows() {
        logs = (0..found.mean_times().len()).map(|state| found.log_mean_time(state)).collect();
        columns.push(("log_mean_time", &logs));
    }
    io::write_table(path, &columns)
}
