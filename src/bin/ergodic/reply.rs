//! A command's result, gathered once and printed for people or as JSON.

use std::{
    io::{ErrorKind, Write},
    time::Instant,
};

use ergodic::{Chain, Error, Report, Result};
use serde_json::{Map, Value, json};

#[derive(Default)]
pub struct Reply {
    lines: Vec<String>,
    fields: Map<String, Value>,
    pub load_seconds: f64,
    solve_seconds: f64,
}

impl Reply {
    /// Adds a line to the summary for people.
    pub fn say(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Adds a key to the JSON.
    pub fn set(&mut self, key: &str, value: Value) {
        self.fields.insert(key.into(), value);
    }

    /// Adds rows with their columns lined up.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
        for row in rows {
            let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
            self.say(cells.collect::<String>().trim_end());
        }
    }

    pub fn report(&mut self, report: &Report) {
        self.say(report.to_string());
        report.notes.iter().for_each(|note| self.say(format!("  - {note}")));
        self.set("method", json!(report.method.to_string()));
        self.set("device", json!(report.device));
        self.set("iterations", json!(report.iterations));
        self.set("error", json!(report.error));
        self.set("residual", json!(report.residual));
        self.set("notes", json!(report.notes));
    }

    /// Counts `work` as time between a loaded input and the answer.
    pub fn timed<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.solve_seconds += began.elapsed().as_secs_f64();
        result
    }

    pub fn print(mut self, as_json: bool) -> Result<()> {
        self.set("seconds", json!({"load": self.load_seconds, "solve": self.solve_seconds}));
        let text = if as_json {
            format!("{:#}", Value::Object(self.fields))
        } else {
            self.lines.join("\n")
        };
        match writeln!(std::io::stdout(), "{text}") {
            Err(source) if source.kind() != ErrorKind::BrokenPipe => {
                Err(Error::File { path: "standard output".into(), source })
            }
            _ => Ok(()),
        }
    }
}

/// JSON has no infinity, so it is written as a string.
pub fn number(value: f64) -> Value {
    if value.is_finite() { json!(value) } else { json!(value.to_string()) }
}

/// Ten significant digits, which is what the default tolerance gives a large probability.
pub fn digits(value: f64) -> String {
    let rounded: f64 = format!("{value:.9e}").parse().unwrap_or(value);
    match rounded.abs() {
        0.0 | 1e-4..1e10 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A state's number, and its name if it has one.
pub fn state_label(chain: &Chain, state: usize) -> String {
    chain.state_name(state).map_or(state.to_string(), |name| format!("{state} ({name})"))
}
