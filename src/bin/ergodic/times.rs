//! Mean times, which may be finite and yet past the range of f64.

use std::f64::consts::LN_10;

use serde_json::Value;

use crate::reply::{Reply, digits, number};

/// `time` for people, written from its logarithm if it overflowed.
pub fn time_digits(time: f64, log: f64) -> String {
    if time.is_finite() || log.is_infinite() {
        return digits(time);
    }
    let decades = log / LN_10;
    format!("{:.6}e{}", 10f64.powf(decades.fract()), decades.trunc())
}

/// A JSON number, or a string if it has none: "inf" only if the time is truly infinite.
pub fn time_number(time: f64, log: f64) -> Value {
    if time.is_finite() { number(time) } else { time_digits(time, log).into() }
}

/// Gives a sweep a column for `time`, which is blank if it overflowed, and one for its logarithm.
pub fn time_headlines(reply: &mut Reply, keys: [&'static str; 2], time: f64, log: f64) {
    reply.set(keys[0], time_number(time, log));
    reply.headlines.push((keys[0], (time.is_finite() || log.is_infinite()).then_some(time)));
    reply.headline(keys[1], Some(log / LN_10));
}
