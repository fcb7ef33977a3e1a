//! Gauss–Seidel on the balance equations, accelerated if it proves slow.
//!
//! The iterate and its twin are interleaved, so that one pass over the matrix, and one cache line,
//! serves both.

use rayon::prelude::*;

use super::{
    Job,
    anderson::Anderson,
    evidence::{Evidence, Sighting},
    iterate::{Iteration, Witness, iterate},
    links::Links,
};
use crate::{backend::HostVector, chain::normalise, error::Result, memory};

const BLOCK: usize = 1 << 13;

pub fn gauss_seidel(
    job: &mut Job,
    links: &Links,
    start: Vec<f64>,
    witness: Witness,
    trial: Option<u64>,
) -> Result<Vec<f64>> {
    let states = links.states();
    let mut pairs = HostVector::zeros(2 * states)?;
    // A sweep overwrites a state before anything has read it, which would wipe out a point mass.
    let seed = 1e-30 / states as f64;
    let starts = start.into_iter().zip(&witness.values).map(|(x, &y)| [x + seed, y]);
    pairs
        .padded_mut()
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(starts)
        .for_each(|(pair, start)| *pair = start);
    let mut run = Sweeps {
        links,
        downwards: links.lean_upwards(),
        pairs,
        known: witness.known_error.map(|_| witness.values),
        before: memory::zeroed(states, "a vector")?,
        anderson: None,
        sweeps: 0,
    };
    iterate(job, &mut run, witness.known_error, trial)
}

struct Sweeps<'a> {
    links: &'a Links,
    downwards: bool,
    pairs: HostVector,
    /// π, if that is the witness.
    known: Option<Vec<f64>>,
    /// x, one sweep ago.
    before: Vec<f64>,
    anderson: Option<Anderson>,
    /// Since acceleration began.
    sweeps: u64,
}

impl Sweeps<'_> {
    fn pairs(&self) -> &[[f64; 2]] {
        self.pairs.values().as_chunks().0
    }

    fn pairs_mut(&mut self) -> &mut [[f64; 2]] {
        &mut self.pairs.padded_mut().as_chunks_mut().0[..self.links.states()]
    }

    /// Sweeps do not keep the mass. Returns the factor for x.
    fn rescale(&mut self) -> f64 {
        let add = |a: [f64; 2], b: &[f64; 2]| [a[0] + b[0], a[1] + b[1]];
        let blocks = self.pairs().par_chunks(BLOCK).map(|block| block.iter().fold([0.0; 2], add));
        let [x, y] = blocks.collect::<Vec<_>>().iter().fold([0.0; 2], add).map(f64::recip);
        let pairs = self.pairs_mut().par_iter_mut().with_min_len(BLOCK);
        pairs.for_each(|pair| *pair = [pair[0] * x, pair[1] * y]);
        x
    }
}

impl Iteration for Sweeps<'_> {
    fn nominal_seconds(&self) -> f64 {
        self.links.nominal_seconds()
    }

    fn advance(&mut self, mut sweeps: u64) -> Result<u64> {
        let per_leap = super::tune("GSK", 4.0) as u64;
        // Between two rescalings the mass must stay in range.
        sweeps = sweeps.min(32);
        if let Some(anderson) = &mut self.anderson {
            sweeps = sweeps.min(per_leap - self.sweeps % per_leap);
            if self.sweeps.is_multiple_of(per_leap) {
                if self.sweeps > 0 {
                    anderson.after(&mut self.pairs)?;
                }
                anderson.before(&self.pairs)?;
            }
            self.sweeps += sweeps;
        }
        let links = self.links;
        let pairs = &mut self.pairs.padded_mut().as_chunks_mut().0[..links.states()];
        let balance = |state: usize, inflows: [f64; 2]| {
            // The least mass keeps far tails from turning into denormals, which are slow.
            let time = links.exits[state].recip();
            inflows.map(|inflow| inflow * time + 1e-290)
        };
        rayon::scope(|_| {
            for sweep in 1..=sweeps {
                if sweep == sweeps {
                    self.before
                        .par_iter_mut()
                        .zip(&*pairs)
                        .with_min_len(BLOCK)
                        .for_each(|(x, pair)| *x = pair[0]);
                }
                links.sweep(pairs, self.downwards, balance);
            }
        });
        Ok(sweeps)
    }

    fn look(&mut self, floor: f64) -> Result<Sighting> {
        let scale = self.rescale();
        let compare = |(block, pairs): (usize, &[[f64; 2]])| {
            let (mut change, mut distance, mut relative) = (0.0, 0.0, 0.0);
            for (&[x, twin], state) in pairs.iter().zip(block * BLOCK..) {
                let gap = (x - self.known.as_ref().map_or(twin, |pi| pi[state])).abs();
                change += (x - scale * self.before[state]).abs();
                distance += gap;
                relative = f64::max(relative, gap / (x.abs() + floor));
            }
            (change, distance, relative)
        };
        let blocks: Vec<_> = self.pairs().par_chunks(BLOCK).enumerate().map(compare).collect();
        let (change, distance, relative) =
            blocks.into_iter().fold((0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, b.2.max(a.2)));
        let leap = self.anderson.as_ref().map_or(1.0, |anderson| anderson.amplification * 4.0);
        Ok(Sighting { change, fastest_approach: None, distance, relative, least_relaxation: leap })
    }

    fn distribution(&self) -> Result<Vec<f64>> {
        let mut pi = memory::zeroed(self.links.states(), "π")?;
        pi.iter_mut().zip(self.pairs()).for_each(|(p, pair)| *p = pair[0]);
        normalise(&mut pi);
        Ok(pi)
    }

    fn adapt(&mut self, job: &mut Job, evidence: &Evidence) -> Result<()> {
        // While the mass is still travelling, a leap only holds it back.
        let arrived = evidence.change() * (evidence.step() as f64) < super::tune("GSC", 0.25);
        let slow = evidence.step() >= 8 && evidence.steps_needed() > super::tune("GSN", 50.0);
        if self.anderson.is_none() && arrived && slow {
            let len = self.pairs.values().len();
            self.anderson = Some(Anderson::new(super::tune("GSM", 6.0) as usize, 1e3, || {
                Ok(Box::new(HostVector::zeros(len)?))
            })?);
            job.note("the sweeps were slow, so Anderson acceleration was added");
        }
        Ok(())
    }
}
