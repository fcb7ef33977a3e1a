//! Sets of states, from the command line or from a file.

use std::path::Path;

use ergodic::{Chain, Error, Result, io};

use crate::input::in_file;

/// States by number or by name.
pub fn named(names: &[String], chain: &Chain) -> Result<Vec<usize>> {
    let state = |name: &String| {
        let number = crate::run::count(name.trim()).ok().map(|number| number as usize);
        let last = (name.trim() == "last").then(|| chain.states() - 1);
        number.or(last).or_else(|| chain.state_named(name.trim())).ok_or_else(|| {
            Error::Input(format!("`{name}` is neither the number nor the name of a state"))
        })
    };
    names.iter().map(state).collect()
}

/// A file that lists state numbers, or that holds a 0 or a 1 for every state.
pub fn listed(path: &Path, chain: &Chain) -> Result<Vec<usize>> {
    let (values, states) = (io::read_vector(path)?, chain.states());
    if values.len() == states
        && states > 2
        && values.iter().all(|&value| value == 0.0 || value == 1.0)
    {
        return Ok((0..states).filter(|&state| values[state] == 1.0).collect());
    }
    let state = |value: f64| match value.fract() == 0.0 && (0.0..states as f64).contains(&value) {
        true => Ok(value as usize),
        false => {
            Err(Error::Input(format!("{value} is not a state: the states are 0 to {}", states - 1)))
        }
    };
    values.into_iter().map(state).collect::<Result<_>>().map_err(in_file(path))
}
