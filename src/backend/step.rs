//! The matrix that every back end applies: M = I + pace·Q.
//!
//! Q holds the chain's off-diagonal entries, with minus their sum on the diagonal. At pace 1 a
//! discrete chain gives M = P. Any other pace runs the same chain on another clock, with the same π.

use rayon::prelude::*;

use crate::{
    chain::{Row, Rows},
    error::Result,
    memory,
    precise::Double,
};

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub rows: Rows<'a>,
    pub pace: f64,
}

impl Step<'_> {
    pub fn states(self) -> usize {
        self.rows.states()
    }

    pub fn transitions(self) -> usize {
        self.rows.targets.len()
    }

    /// M(i,i).
    #[inline]
    pub fn stay(self, row: Row) -> f64 {
        let exit = row.exit();
        // Rounding must not give a self-loop to a state that always moves.
        let exit = if (exit - 1.0).abs() <= 4.0 * f64::EPSILON { 1.0 } else { exit };
        1.0 - self.pace * exit
    }

    /// xM − x, as flow in minus flow out.
    ///
    /// Each flow is rounded once and counted at both its ends, and the sums are exact. So rounding
    /// moves no mass, and a weak flow beside strong ones is not lost.
    pub fn residual(self, x: &[f64]) -> Result<Vec<f64>> {
        let states = self.states();
        let mut residual = memory::zeroed(states, "the residual")?;
        let mut balances: Vec<Double> = memory::zeroed(states, "the residual")?;
        // Each thread reads every row and keeps the flows that touch its own states.
        let share = states.div_ceil(rayon::current_num_threads().min(8)).max(1 << 16);
        let shares = balances.par_chunks_mut(share).zip(residual.par_chunks_mut(share));
        shares.enumerate().for_each(|(part, (balances, residual))| {
            let first = part * share;
            for row in self.rows.iter() {
                let flow = |value: f64| Double::from(x[row.state] * (self.pace * value));
                for (to, value) in row.moves() {
                    if let Some(balance) = balances.get_mut(to.wrapping_sub(first)) {
                        *balance += flow(value);
                    }
                }
                if let Some(balance) = balances.get_mut(row.state.wrapping_sub(first)) {
                    *balance += -row.moves().map(|(_, value)| flow(value)).sum::<Double>();
                }
            }
            residual.iter_mut().zip(balances).for_each(|(r, balance)| *r = balance.value());
        });
        Ok(residual)
    }
}
