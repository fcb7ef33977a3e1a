//! `ergodic solve`.

use std::path::{Path, PathBuf};

use clap::Args;
use ergodic::{
    Cancel, Chain, Error, Method, Progress, Result, Source, Start, Stationary, io, stationary,
    structure,
};
use serde_json::{Value, json};

use crate::{
    input::{self, ChainArgs, Loaded, in_file},
    plot::{self, Axis, Figure, Series},
    reply::{Reply, digits, state_label},
    run::{Deadline, History, RunArgs, limited},
    sweep::Sweep,
    times::{time_digits, time_headlines, time_number},
};

/// The summary for people shows this many classes.
const CLASSES_SHOWN: usize = 10;

#[derive(Args)]
pub struct Solve {
    /// Draw π, or over a sweep the return time of the start: .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Draw the estimated error against the iterations: .svg or .png
    #[arg(long, value_name = "FILE")]
    plot_convergence: Option<PathBuf>,
    /// Write π to a file: .npy, .csv or .txt; or the table of a sweep: .csv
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
        let (sweep, output, plot) =
            (Sweep::of(&self.chain)?, self.output.as_deref(), self.plot.as_deref());
        sweep.check_paths_or_vector(output, plot)?;
        self.plot_convergence.iter().try_for_each(plot::check_path)?;
        let (deadline, mut histories, mut kept) = (self.run.deadline(), Vec::new(), None);
        let replies = sweep.run(|chain| {
            let (reply, pi, history) = self.find(chain, !sweep.is_single(), &deadline, cancel)?;
            histories.push(history);
            kept = sweep.is_single().then_some(pi);
            Ok(reply)
        })?;
        drop(deadline);
        if let Some(path) = &self.plot_convergence {
            let line =
                |(label, history): (_, History)| Series::thinned(label, history.points.into_iter());
            let series = sweep.labels().zip(histories).map(line).collect();
            let (x, y) = (Axis::linear("iteration"), Axis::log("estimated error"));
            Figure { title: sweep.title(), x, y, series, level: None }.save(path)?;
        }
        let Some(pi) = kept else { return sweep.save(replies, output, plot) };
        output.iter().try_for_each(|path| self.write(path, &pi))?;
        if let Some(path) = plot {
            Figure::of_distribution(&sweep.title(), "stationary probability", pi.probabilities())
                .save(path)?;
        }
        Ok(sweep.reply(replies))
    }

    /// A row of a sweep holds the return time of the start, which needs every entry to be right.
    fn find(
        &self,
        chain: &ChainArgs,
        in_sweep: bool,
        deadline: &Deadline,
        cancel: &Cancel,
    ) -> Result<(Reply, Stationary, History)> {
        let device = self.run.device()?;
        let rewards = self.reward.as_ref().map(io::read_vector).transpose()?;
        let (loaded, mut reply) = match self.per_class {
            true => chain.load().map(|(chain, reply)| (Loaded::Chain(chain), reply))?,
            false => chain.load_source()?,
        };
        loaded.announce_vectors(if self.method == Method::Auto { 1 } else { 4 });
        let (source, mut history) = (loaded.source(), History::default());
        let start = self.from.as_ref().map(|from| input::start(from, source)).transpose()?;
        let mut solve = |entrywise: bool| {
            let mut query = stationary(source).method(self.method).on(&device);
            if let Some(start) = &start {
                query = query.from(start.clone());
            }
            query = if self.per_class { query.per_class() } else { query };
            query = if entrywise { query.entrywise() } else { query };
            let mut bar = self.run.progress_bar();
            history = History::default();
            let watch = |progress: Progress| {
                bar(progress);
                history.record(progress);
            };
            limited!(query, self.run, deadline, cancel).on_progress(watch).solve()
        };
        let entrywise = self.log || in_sweep;
        let mut pi = reply.timed(|| solve(entrywise))?;
        let mut top = pi.top(self.top);
        if self.method == Method::Auto
            && !entrywise
            && top.iter().any(|&state| is_doubtful(&pi, state))
        {
            match reply.timed(|| solve(true)) {
                Ok(better) => (top, pi) = (better.top(self.top), better),
                Err(Error::Unsettled(_)) => top.retain(|&state| !is_doubtful(&pi, state)),
                Err(error) => return Err(error),
            }
        }
        history.settle(pi.report());
        reply.report(pi.report());
        if in_sweep {
            let state = if let Some(Start::State(state)) = start { state } else { 0 };
            time_headlines(
                &mut reply,
                ["return_time", "log10_return_time"],
                pi.return_time(state),
                pi.log_return_time(state),
            );
            reply.headline("probability", Some(pi.probabilities()[state]));
            reply.set("state", json!(state));
        }
        if let (true, Loaded::Chain(chain)) = (self.per_class, &loaded) {
            self.show_classes(&mut reply, chain, &pi, rewards.as_deref())?;
        } else {
            let top = self.show_states(&mut reply, source, &pi, &top);
            reply.set("top", top);
            let reward = self.reward_of(&pi, rewards.as_deref())?;
            reward.inspect(|&reward| reply.say(format!("\nlong-run reward: {}", digits(reward))));
            reply.headlines.extend(reward.map(|reward| ("reward", Some(reward))));
            reply.set("reward", json!(reward));
        }
        Ok((reply, pi, history))
    }

    fn reward_of(&self, pi: &Stationary, rewards: Option<&[f64]>) -> Result<Option<f64>> {
        let file = rewards.zip(self.reward.as_ref());
        file.map(|(rewards, path)| pi.reward(rewards).map_err(in_file(path))).transpose()
    }

    fn show_states(
        &self,
        reply: &mut Reply,
        chain: Source,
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
            let top = self.show_states(reply, chain.into(), pi, &top[..self.top.min(top.len())]);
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
