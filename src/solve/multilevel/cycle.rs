//! One cycle: smooth, correct the masses of groups on a coarser chain, and smooth again.

use ndarray::s;
use rayon::prelude::*;

use super::{
    BLOCK,
    logs::{log_ratio, times_exp},
    transfer::Transfer,
};
use crate::{
    solve::{
        elimination::{invert, zeros},
        links::Links,
        tune,
    },
    wide::Wide,
};

/// A chain this small is solved directly.
const COARSEST: usize = 24;

/// The chain of the groups of a finer one, with all that lies below it.
pub struct Coarse {
    transfer: Transfer,
    links: Links,
    masses: Vec<f64>,
    below: Option<Box<Coarse>>,
    /// If this level is visited twice: the masses before each visit.
    history: Option<[Vec<f64>; 2]>,
}

/// Improves `x`. Levels that are missing from `below` are built on the way, from the flows of `x`.
///
/// `budget` is the number of links at the last level that was visited twice. No mass is let fall
/// below `floor`, so that every state has a share of its group.
pub fn cycle(
    links: &Links,
    x: &mut [f64],
    below: &mut Option<Box<Coarse>>,
    budget: usize,
    floor: f64,
) {
    if links.states() <= COARSEST {
        return solve_directly(links, x, floor);
    }
    smooth(links, x, false, floor);
    let coarse = below.get_or_insert_with(|| Box::new(Coarse::new(links, x, budget)));
    coarse.transfer.restrict(links, x, &mut coarse.links, &mut coarse.masses);
    coarse.improve(budget, floor);
    coarse.transfer.prolong(x, &coarse.masses);
    smooth(links, x, true, floor);
}

impl Coarse {
    fn new(fine: &Links, x: &[f64], budget: usize) -> Self {
        let (transfer, links) = Transfer::new(fine, x);
        let masses = vec![0.0; links.states()];
        if tune("V", 0.0) > 1.0 {
            eprint!("{}/{} ", links.states(), links.others.len());
        }
        // A second visit must not make the coarse levels cost more than the fine one.
        let twice = (links.others.len() as f64) < tune("W", 0.42) * budget as f64
            && links.states() > COARSEST;
        let history = twice.then(|| [masses.clone(), masses.clone()]);
        Self { transfer, links, masses, below: None, history }
    }

    fn improve(&mut self, budget: usize, floor: f64) {
        let Self { links, masses, below, history, .. } = self;
        let Some([first, second]) = history else {
            return cycle(links, masses, below, budget, floor);
        };
        for before in [&mut *first, &mut *second] {
            before.copy_from_slice(masses);
            cycle(links, masses, below, links.others.len(), floor);
        }
        extrapolate(first, second, masses);
    }
}

/// A group moves as a block, which undershoots a smooth error, and the more so the more levels
/// there are. Three iterates show by how much: this is one step of Anderson acceleration.
fn extrapolate(first: &[f64], second: &[f64], third: &mut [f64]) {
    let blocks = (first.par_chunks(BLOCK), second.par_chunks(BLOCK), third.par_chunks(BLOCK));
    let sums = blocks.into_par_iter().map(|(first, second, third)| {
        first.iter().zip(second).zip(third).fold((0.0, 0.0), |(along, length), ((&a, &b), &c)| {
            let (before, now) = (log_ratio(b, a), log_ratio(c, b));
            (along + now * (before - now), length + (before - now) * (before - now))
        })
    });
    let (along, length) =
        sums.collect::<Vec<_>>().iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    let further = if length > 0.0 { (along / length).clamp(-0.5, tune("KM", 3.0)) } else { 0.0 };
    let over = tune("OV", 0.1);
    let blocks = (first.par_chunks(BLOCK), second.par_chunks(BLOCK), third.par_chunks_mut(BLOCK));
    blocks.into_par_iter().for_each(|(first, second, third)| {
        for ((&a, &b), c) in first.iter().zip(second).zip(third) {
            *c = times_exp(
                *c,
                (further * log_ratio(*c, b) + over * log_ratio(*c, a)).clamp(-1.5, 1.5),
            );
        }
    });
}

fn smooth(links: &Links, x: &mut [f64], downwards: bool, floor: f64) {
    let balance = |state: usize, [inflow]: [f64; 1]| {
        [(inflow * links.exits[state].recip()).clamp(floor, 1e100)]
    };
    links.sweep(x.as_chunks_mut().0, downwards, balance);
}

/// GTH with the last state as the root, keeping the total mass.
fn solve_directly(links: &Links, x: &mut [f64], floor: f64) {
    let root = links.states() - 1;
    let mut rates = zeros::<Wide>(root + 1, root + 1);
    for to in 0..=root {
        links.of(to).for_each(|(from, rate)| rates[(from, to)] = rate.into());
    }
    let mut exits = rates.slice(s![..root, root]).to_vec();
    invert(rates.slice_mut(s![..root, ..root]), &mut exits);
    let time_in = |state| {
        (0..root).fold(Wide::ZERO, |sum, via| sum + rates[(root, via)] * rates[(via, state)])
    };
    let weights: Vec<Wide> = (0..root).map(time_in).chain([1.0.into()]).collect();
    let scale = Wide::from(x.iter().sum::<f64>())
        / weights.iter().fold(Wide::ZERO, |sum, &weight| sum + weight);
    x.iter_mut().zip(weights).for_each(|(x, weight)| *x = (weight * scale).value().max(floor));
}
