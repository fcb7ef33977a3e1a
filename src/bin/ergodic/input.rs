//! From the CHAIN argument and its options to a chain.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use clap::Args;
use ergodic::{
    Chain, Entries, Error, Result, Start, Time, io,
    models::{self, Spec},
};
use serde_json::json;

use crate::reply::Reply;

/// A model this large is announced before it is built.
const LARGE_BYTES: f64 = 1e9;

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct ChainArgs {
    /// A file (.mtx, .mtx.gz, .npz, .npy) or a model such as queue:n=1e6,up=0.3,down=0.4
    #[arg(help_heading = None)]
    chain: String,
    /// The file holds continuous-time rates
    #[arg(long, conflicts_with = "weights")]
    rates: bool,
    /// Scale each row of the file to sum to 1
    #[arg(long)]
    weights: bool,
    /// The file's columns hold the moves out of a state
    #[arg(long)]
    transpose: bool,
    /// The file's entries are edges that go both ways; without --rates they are weights
    #[arg(long)]
    undirected: bool,
    /// Let CHAIN propose moves, and accept them so that π follows the weights in FILE
    #[arg(long, value_name = "FILE")]
    metropolis: Option<PathBuf>,
    /// The file of --metropolis holds the logarithms of the weights
    #[arg(long, requires = "metropolis")]
    log_weights: bool,
    /// Stay put half the time
    #[arg(long)]
    lazy: bool,
    /// Store the transitions, as every model now does
    #[arg(long)]
    stored: bool,
}

impl ChainArgs {
    /// The chain, and a reply that introduces it.
    pub fn load(&self) -> Result<(Chain, Reply)> {
        let began = Instant::now();
        let is_model = Spec::names_model(&self.chain) && !Path::new(&self.chain).is_file();
        let mut chain = if is_model { self.model()? } else { self.file()? };
        let scaled_rows = chain.scaled_rows();
        if let Some(path) = &self.metropolis {
            let accept =
                if self.log_weights { models::metropolis_from_logs } else { models::metropolis };
            chain = accept(&chain, &io::read_vector(path)?).map_err(in_file(path))?;
        }
        if self.lazy {
            chain = models::lazy(&chain)?;
        }
        let time = if chain.time() == Time::Discrete { "discrete" } else { "continuous" };
        let mut reply = Reply::default();
        reply.load_seconds = began.elapsed().as_secs_f64();
        reply.say(format!(
            "{} states, {} transitions, {time} time",
            chain.states(),
            chain.transitions()
        ));
        if scaled_rows > 0 {
            reply.say(format!("{scaled_rows} rows summed to nearly 1 and were scaled"));
        }
        reply.set("states", json!(chain.states()));
        reply.set("transitions", json!(chain.transitions()));
        reply.set("time", json!(time));
        reply.set("scaled_rows", json!(scaled_rows));
        Ok((chain, reply))
    }

    fn model(&self) -> Result<Chain> {
        if self.rates || self.weights || self.transpose || self.undirected {
            let options = "--rates, --weights, --transpose and --undirected";
            return Err(Error::Input(format!(
                "{options} say how to read a file, and {} is a model",
                self.chain
            )));
        }
        let spec = Spec::parse(&self.chain)?;
        let size = spec.size();
        if size.bytes() > LARGE_BYTES && size.states <= ergodic::MAX_STATES as f64 {
            let (stored, working) =
                (size.bytes() / 1e9, (64.0 * size.states + 2.0 * size.transitions) / 1e9);
            eprintln!(
                "This chain takes {stored:.1} GB to store, and about {working:.1} GB more to work on."
            );
        }
        spec.chain()
    }

    fn file(&self) -> Result<Chain> {
        let path = Path::new(&self.chain);
        let mut matrix = io::read_matrix(path)?;
        if self.transpose {
            matrix = matrix.transposed()?;
        }
        if self.undirected {
            matrix = matrix.undirected().map_err(in_file(path))?;
        }
        let entries = match (self.rates, self.weights || self.undirected) {
            (true, _) => Entries::Rates,
            (_, true) => Entries::Weights,
            _ => Entries::Probabilities,
        };
        Chain::new(matrix, entries).map_err(in_file(path))
    }
}

/// Names the file in an error about what it holds.
pub fn in_file(path: &Path) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Input(cause) => Error::Input(format!("{}: {cause}", path.display())),
        other => other,
    }
}

/// What `--from` means: `uniform`, a state's number or name, or a file with a distribution.
pub fn start(text: &str, chain: &Chain) -> Result<Start> {
    if text.eq_ignore_ascii_case("uniform") {
        Ok(Start::Uniform)
    } else if let Some(state) = text.parse().ok().or_else(|| chain.state_named(text)) {
        Ok(Start::State(state))
    } else if Path::new(text).exists() {
        io::read_vector(text).map(Start::Distribution)
    } else {
        Err(Error::Input(format!("--from {text} is not a state, `uniform` or an existing file")))
    }
}
