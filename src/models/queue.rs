//! Chains on 0..=n that move one place up or down.
//!
//! As much flows up across each gap as flows down, so π(k+1) / π(k) = up(k) / down(k+1).

use std::{fmt, sync::Arc};

use rayon::prelude::*;

use super::{ROUNDING, Size, check_at_least, check_rate, is_weight, self_loop};
use crate::{
    chain::{Chain, Entries, normalise},
    error::{Result, refuse},
    precise::Scaled,
};

/// A discrete-time queue of 0 to n customers. It starts empty, and a move past either end stays put.
///
/// ```
/// let chain = ergodic::models::Queue::new(2, 0.25, 0.5)?.chain()?;
/// assert_eq!(chain.matrix().get(0, 0), Some(&0.75));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Queue {
    n: usize,
    up: f64,
    down: f64,
}

impl Queue {
    /// In each step a customer comes with probability `up`, or one leaves with probability `down`.
    pub fn new(n: usize, up: f64, down: f64) -> Result<Self> {
        if let Some(fault) = fault(Entries::Probabilities, up, down) {
            refuse!("{fault}");
        }
        if up + down == 0.0 {
            refuse!("up and down are both 0, so the queue never moves; raise one of them");
        }
        Ok(Self { n, up, down })
    }

    /// The size of the chain.
    pub fn size(&self) -> Size {
        let stays = self_loop(1.0 - self.up - self.down) > 0.0;
        Size::rows(self.n as f64 + 1.0, if stays { 3.0 } else { 2.0 })
    }

    /// Builds the chain.
    pub fn chain(&self) -> Result<Chain> {
        let Self { n, up, down } = *self;
        line(self.size(), Entries::Probabilities, |k| {
            (if k < n { up } else { 0.0 }, if k > 0 { down } else { 0.0 })
        })
    }

    /// π(k) ∝ (up / down)^k.
    pub fn exact_pi(&self) -> Result<Vec<f64>> {
        self.size().distribution(geometric(self.n, self.up, self.down))
    }
}

/// A chain on 0..=n whose moves up and down depend on the state. It starts at 0.
///
/// The functions are not asked about a move past either end.
///
/// ```
/// use ergodic::models::BirthDeath;
///
/// let urn = BirthDeath::new(4, |k| (4 - k) as f64 / 4.0, |k| k as f64 / 4.0);
/// assert_eq!(urn.exact_pi()?[2], 6.0 / 16.0);
/// let call_centre = BirthDeath::mmck(9.0, 1.0, 10, 50)?;
/// assert_eq!(call_centre.chain()?.matrix().get(20, 19), Some(&10.0));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct BirthDeath {
    n: usize,
    entries: Entries,
    /// (up, down) out of a state.
    moves: Arc<dyn Fn(usize) -> (f64, f64) + Send + Sync>,
}

impl BirthDeath {
    /// Discrete time: from k, up with probability `up(k)` and down with probability `down(k)`.
    pub fn new(
        n: usize,
        up: impl Fn(usize) -> f64 + Send + Sync + 'static,
        down: impl Fn(usize) -> f64 + Send + Sync + 'static,
    ) -> Self {
        let moves = move |k| (if k < n { up(k) } else { 0.0 }, if k > 0 { down(k) } else { 0.0 });
        Self { n, entries: Entries::Probabilities, moves: Arc::new(moves) }
    }

    /// Continuous time: from k, up at rate `up(k)` and down at rate `down(k)`.
    pub fn from_rates(
        n: usize,
        up: impl Fn(usize) -> f64 + Send + Sync + 'static,
        down: impl Fn(usize) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self { entries: Entries::Rates, ..Self::new(n, up, down) }
    }

    /// The M/M/c/K queue. `service` is one server's rate, and `capacity` counts those in service.
    pub fn mmck(arrival: f64, service: f64, servers: usize, capacity: usize) -> Result<Self> {
        check_rate("arrival", arrival)?;
        check_rate("service", service)?;
        check_at_least("servers", servers, 1)?;
        check_at_least("capacity, which counts the customers in service,", capacity, servers)?;
        Ok(Self::from_rates(capacity, move |_| arrival, move |k| k.min(servers) as f64 * service))
    }

    /// The size of the chain.
    pub fn size(&self) -> Size {
        Size::rows(self.n as f64 + 1.0, if self.entries == Entries::Rates { 2.0 } else { 3.0 })
    }

    /// Checks the moves of every state and builds the chain.
    pub fn chain(&self) -> Result<Chain> {
        self.size().require()?;
        self.check_moves()?;
        line(self.size(), self.entries, &*self.moves)
    }

    /// π(k) ∝ Π up(j) / down(j+1) over j < k. Fails if zeros make several closed classes.
    pub fn exact_pi(&self) -> Result<Vec<f64>> {
        let mut pi = self.size().zeros()?;
        self.check_moves()?;
        let (up, down) = (|k| (self.moves)(k).0, |k| (self.moves)(k).1);
        let ceiling = (0..self.n).find(|&k| up(k) == 0.0).unwrap_or(self.n);
        let floor = (1..=self.n).rfind(|&k| down(k) == 0.0).unwrap_or(0);
        if floor > ceiling {
            refuse!(
                "up({ceiling}) and down({floor}) are both 0, so the chain has several closed \
                 classes and no single π; raise one of them"
            );
        }
        let weights = || {
            (floor..=ceiling).scan(Scaled::ONE, |weight, k| {
                if k > floor {
                    *weight = weight.times_ratio(up(k - 1), down(k));
                }
                Some(*weight)
            })
        };
        let largest = weights().map(Scaled::exponent).fold(0, i64::max);
        pi[floor..].iter_mut().zip(weights()).for_each(|(p, w)| *p = w.relative_to(largest));
        normalise(&mut pi);
        Ok(pi)
    }

    fn check_moves(&self) -> Result<()> {
        let fault_at = |k| {
            let (up, down) = (self.moves)(k);
            Some((k, fault(self.entries, up, down)?))
        };
        match (0..self.n + 1).into_par_iter().find_map_first(fault_at) {
            Some((k, fault)) => refuse!("in state {k}, {fault}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for BirthDeath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BirthDeath on 0..={} with {:?}", self.n, self.entries)
    }
}

/// What is wrong with a state's moves, if anything.
fn fault(entries: Entries, up: f64, down: f64) -> Option<String> {
    match [("up", up), ("down", down)].into_iter().find(|&(_, value)| !is_weight(value)) {
        Some((name, value)) => Some(format!("{name} is {value}; give a finite number, 0 or above")),
        None => (entries == Entries::Probabilities && up + down > 1.0 + ROUNDING).then(|| {
            format!("up + down is {up} + {down}; lower these probabilities to a sum of at most 1")
        }),
    }
}

/// The chain with these (up, down), which are 0 where they would pass an end.
fn line(size: Size, entries: Entries, moves: impl Fn(usize) -> (f64, f64) + Sync) -> Result<Chain> {
    size.build(entries, || {
        |k, row: &mut Vec<_>| {
            let ((up, down), k) = (moves(k), k as u32);
            if down > 0.0 {
                row.push((k - 1, down));
            }
            if entries == Entries::Probabilities {
                row.push((k, self_loop(1.0 - up - down)));
            }
            if up > 0.0 {
                row.push((k + 1, up));
            }
        }
    })
}

/// (up / down)^k on 0..=n, scaled to 1 at the heavier end so that nothing overflows.
pub(super) fn geometric(n: usize, up: f64, down: f64) -> impl Fn(usize) -> f64 {
    let (small, large) = (up.min(down), up.max(down));
    // A ratio near 1 would be rounded, and the power k multiplies that error. The difference is exact.
    let decay =
        if small > large / 2.0 { ((small - large) / large).ln_1p() } else { (small / large).ln() };
    move |k| match if up > down { n - k } else { k } {
        0 => 1.0,
        distance => (distance as f64 * decay).exp(),
    }
}
