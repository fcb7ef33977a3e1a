//! Markov chains with huge state spaces: where they settle, found fast and never silently wrong.

#![warn(missing_docs)]

mod backend;
mod chain;
mod error;
mod hitting;
pub mod io;
mod memory;
pub mod models;
mod precise;
mod query;
mod report;
mod solve;
mod stationary;
mod structure;
mod wide;

pub use backend::{Device, Precision, Stepper};
pub use chain::{Chain, Csr, Entries, MAX_STATES, Matrix, Start, Time};
pub use error::{Error, Result, Unsettled};
pub use hitting::{Arrival, Hitting, HittingQuery, hitting};
pub use report::{Cancel, Method, Progress, Report};
pub use sprs;
pub use stationary::{Flow, Stationary, StationaryQuery, stationary};
pub use structure::{Obstacle, Structure, structure};
