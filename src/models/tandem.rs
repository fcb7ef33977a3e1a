//! Queues in series.

use super::{Size, check_at_least, check_rate, grid::Grid, queue::geometric};
use crate::{
    chain::{Chain, Entries},
    error::{Result, refuse},
};

/// Single-server stations that each customer visits in turn, in continuous time. It starts empty.
///
/// A server pauses while the next station is full, and a customer who finds the first one full is
/// lost. A state lists the customers at each station.
///
/// ```
/// let line = ergodic::models::Tandem::new(1.0, &[(2.0, 9), (3.0, 9)])?;
/// assert_eq!(line.state(&[4, 2]), Some(42));
/// assert_eq!(line.chain()?.matrix().get(42, 33), Some(&2.0));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Tandem {
    /// The arrival rate, then each station's service rate.
    rates: Vec<f64>,
    grid: Grid,
    skips: bool,
}

impl Tandem {
    /// Each station is a (service rate, capacity). A capacity counts the customer in service.
    pub fn new(arrival: f64, stations: &[(f64, usize)]) -> Result<Self> {
        check_rate("arrival", arrival)?;
        check_at_least("the number of stations", stations.len(), 1)?;
        let (mut rates, mut sides) = (vec![arrival], Vec::new());
        for (station, &(service, capacity)) in stations.iter().enumerate() {
            check_rate(&format!("service at station {station}"), service)?;
            check_at_least(&format!("capacity at station {station}"), capacity, 1)?;
            rates.push(service);
            sides.push(capacity.saturating_add(1));
        }
        Ok(Self { rates, grid: Grid(sides), skips: false })
    }

    /// Customers go past a full station, so that no server pauses. This gives π a closed form.
    pub fn skipping_full_stations(self) -> Self {
        Self { skips: true, ..self }
    }

    /// The size of the chain.
    pub fn size(&self) -> Size {
        Size::rows(self.grid.states(), self.rates.len() as f64)
    }

    /// Builds the chain.
    pub fn chain(&self) -> Result<Chain> {
        self.size().require()?;
        let (sides, strides) = (&self.grid.0, &self.grid.strides());
        let chain = self.size().build(Entries::Rates, || {
            let mut lengths = vec![0; sides.len()];
            move |state, row: &mut Vec<_>| {
                self.grid.locate(state, &mut lengths);
                // What a customer who comes to the station in hand adds to the state's number, or
                // `None` if it is full. Past the last station the customer leaves.
                let mut joining = Some(0);
                for station in (0..sides.len()).rev() {
                    if let Some(joined) = joining.filter(|_| lengths[station] > 0) {
                        let to = state - strides[station] + joined;
                        row.push((to as u32, self.rates[station + 1]));
                    }
                    let has_room = lengths[station] + 1 < sides[station];
                    joining =
                        has_room.then_some(strides[station]).or(joining.filter(|_| self.skips));
                }
                if let Some(joined @ 1..) = joining {
                    row.push(((state + joined) as u32, self.rates[0]));
                }
            }
        })?;
        Ok(self.grid.label(chain))
    }

    /// π ∝ Π (arrival / service)^length over the stations. Fails if a server can be blocked.
    pub fn exact_pi(&self) -> Result<Vec<f64>> {
        let sides = &self.grid.0;
        if !self.skips && sides.len() > 1 {
            refuse!("a tandem whose servers can be blocked has no closed form; solve its chain");
        }
        let station = |(side, &service)| geometric(side - 1, self.rates[0], service);
        let stations: Vec<_> = sides.iter().copied().zip(&self.rates[1..]).map(station).collect();
        self.size().distribution(|state| {
            let lengths = self.lengths(state).unwrap_or_default();
            stations.iter().zip(lengths).map(|(weight, length)| weight(length)).product()
        })
    }

    /// The customers at each station in `state`.
    pub fn lengths(&self, state: usize) -> Option<Vec<usize>> {
        self.grid.coordinates(state)
    }

    /// The state with these customers at each station.
    pub fn state(&self, lengths: &[usize]) -> Option<usize> {
        self.grid.number(lengths)
    }
}
