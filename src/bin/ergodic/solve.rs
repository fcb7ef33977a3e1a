//! `ergodic solve`.

use std::path::{Path, PathBuf};

use clap::Args;
use ergodic::{Cancel, Chain, Error, Method, Result, Stationary, io, stationary, structure};
use serde_json::{Value, json};

use crate::{
    input::{self, ChainArgs, in_file},
    reply::{Reply, digits, state_label},
    run::{RunArgs, limited},
    times::{time_digits, time_number},
};

/// The summary for people shows this many classes.
const CLASSES_SHOWN: usize = 10;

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
    /// Find the π of each closed class
    #[arg(long, conflicts_with = "from")]
    per_class: bool,
    /// Also give the long-run average of the rewards in FILE, one for each state
    #[arg(long, value_name = "FILE")]
    reward: Option<PathBuf>,
    /// Get every probability to relative accuracy, however small, and write its natural logarithm
    #[arg(long)]
    log: bool,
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
        let rewards = self.reward.as_ref().map(io::read_vector).transpose()?;
        let (chain, mut reply) = self.chain.load()?;
        let solve = |entrywise: bool| {
            let mut query = stationary(&chain).method(self.method).on(&device);
            if let Some(from) = &self.from {
                query = query.from(input::start(from, &chain)?);
            }
            query = if self.per_class { query.per_class() } else { query };
            query = if entrywise { query.entrywise() } else { query };
            limited!(query, self.run, deadline, cancel).on_progress(self.run.progress_bar()).solve()
        };
        let mut pi = reply.timed(|| solve(self.log))?;
        let mut top = pi.top(self.top);
        if self.method == Method::Auto
            && !self.log
            && top.iter().any(|&state| is_doubtful(&pi, state))
        {
            match reply.timed(|| solve(true)) {
                Ok(better) => (top, pi) = (better.top(self.top), better),
                Err(Error::Unsettled(_)) => top.retain(|&state| !is_doubtful(&pi, state)),
                Err(error) => return Err(error),
            }
        }
        drop(deadline);
        reply.report(pi.report());
        if self.per_class {
            self.show_classes(&mut reply, &chain, &pi, rewards.as_deref())?;
        } else {
            let top = self.show_states(&mut reply, &chain, &pi, &top);
            reply.set("top", top);
            let reward = self.reward_of(&pi, rewards.as_deref())?;
            reward.inspect(|&reward| reply.say(format!("\nlong-run reward: {}", digits(reward))));
            reply.set("reward", json!(reward));
        }
        self.output.iter().try_for_each(|path| self.write(path, &pi))?;
        Ok(reply)
    }

    fn reward_of(&self, pi: &Stationary, rewards: Option<&[f64]>) -> Result<Option<f64>> {
        let file = rewards.zip(self.reward.as_ref());
        file.map(|(rewards, path)| pi.reward(rewards).map_err(in_file(path))).transpose()
    }

    fn show_states(
        &self,
        reply: &mut Reply,
        chain: &Chain,
        pi: &Stationary,
        states: &[usize],
    ) -> Value {
        let mut rows = vec![["state", "probability", "return time"].map(String::from).to_vec()];
        let mut entries = Vec::new();
        for &state in states {
            let (p, time, log) =
                (pi.probabilities()[state], pi.return_time(state), pi.log_return_time(state));
            rows.push(vec![state_label(chain, state), digits(p), time_digits(time, log)]);
            let mut entry =
                json!({"state": state, "probability": p, "return_time": time_number(time, log)});
            if self.log || time.is_infinite() {
                entry["log_probability"] = json!(pi.log_probability(state));
                entry["log_return_time"] = json!(log);
            }
            if let Some(name) = chain.state_name(state) {
                entry["name"] = name.into();
            }
            entries.push(entry);
        }
        if !entries.is_empty() {
            reply.say("");
            reply.table(&rows);
        }
        entries.into()
    }

    fn show_classes(
        &self,
        reply: &mut Reply,
        chain: &Chain,
        pi: &Stationary,
        rewards: Option<&[f64]>,
    ) -> Result<()> {
        self.reward_of(pi, rewards)?;
        let found = reply.timed(|| structure(chain))?;
        let mut members = vec![Vec::new(); found.classes()];
        (0..chain.states())
            .for_each(|state| members[found.class_of(state).unwrap_or(0)].push(state));
        let (mut entries, p) = (Vec::new(), pi.probabilities());
        for &class in found.closed_classes() {
            let (states, mut unshown) = (&members[class], Reply::default());
            let reply = if entries.len() < CLASSES_SHOWN { &mut *reply } else { &mut unshown };
            let reward =
                rewards.map(|rewards| states.iter().map(|&s| p[s] * rewards[s]).sum::<f64>());
            let earned = reward
                .map_or(String::new(), |reward| format!(", long-run reward {}", digits(reward)));
            reply.say(format!("\nclosed class of {} states{earned}", states.len()));
            let mut top = states.clone();
            top.sort_by(|&a, &b| p[b].total_cmp(&p[a]));
            let top = self.show_states(reply, chain, pi, &top[..self.top.min(top.len())]);
            entries.push(json!({"states": states, "top": top, "reward": reward}));
        }
        if entries.len() > CLASSES_SHOWN {
            reply.say(format!("\n… and {} more closed classes", entries.len() - CLASSES_SHOWN));
        }
        reply.set("closed_classes", json!(entries.len()));
        reply.set("classes", entries.into());
        reply.set("top", json!([]));
        reply.set("reward", Value::Null);
        Ok(())
    }

    fn write(&self, path: &Path, pi: &Stationary) -> Result<()> {
        if !self.log {
            return io::write_vector(path, "probability", pi.probabilities());
        }
        let logs =
            Vec::from_iter((0..pi.probabilities().len()).map(|state| pi.log_probability(state)));
        io::write_vector(path, "log_probability", &logs)
    }
}

/// An iteration's L1 error says little of 1/π at a rare state.
fn is_doubtful(pi: &Stationary, state: usize) -> bool {
    let p = pi.probabilities();
    pi.report().iterations > 0 && p[state] > 0.0 && p[state] < 0.1 / p.len() as f64
}
