//! From a chain to the chain of its groups, and back.
//!
//! With w the share of each state in its group, the coarse rate from I to J is Σ w(i)·Q(i,j) over
//! their members. It is a sum of positive terms, so the weakest flow keeps all its digits.

use rayon::prelude::*;

use super::aggregation::aggregate;
use crate::{memory, solve::links::Links};

const GROUPS_PER_TASK: usize = 2048;
/// Stands in for a rate that underflows, so that the coarse chain stays irreducible.
const LEAST_RATE: f64 = 1e-305;

pub struct Transfer {
    groups: Vec<u32>,
    /// The states, group by group, and where each group starts.
    members: Vec<u32>,
    starts: Vec<u32>,
    /// For each run of groups and each link of their members in turn: 0 if it stays in the group,
    /// or 1 plus the place in the coarse row that it adds to.
    places: Vec<Vec<u32>>,
}

impl Transfer {
    /// The groups that the flows of `x` suggest, and the links between them, with no rates yet.
    pub fn new(links: &Links, x: &[f64]) -> (Self, Links) {
        let (groups, count) = aggregate(links, x);
        let mut starts = vec![0; count + 1];
        groups.iter().for_each(|&group| starts[group as usize] += 1);
        starts.iter_mut().fold(0, |before, count| {
            *count += before;
            *count
        });
        let mut members = vec![0; groups.len()];
        for (state, &group) in groups.iter().enumerate().rev() {
            starts[group as usize] -= 1;
            members[starts[group as usize] as usize] = state as u32;
        }
        let mut transfer = Self { groups, members, starts, places: Vec::new() };
        let tasks = (0..count.div_ceil(GROUPS_PER_TASK))
            .into_par_iter()
            .with_min_len(count / GROUPS_PER_TASK / 64 + 1);
        let patterns: Vec<_> = tasks
            .map_init(|| vec![0; count], |seen, task| transfer.pattern(links, task, seen))
            .collect();
        let total = patterns.iter().map(|pattern| pattern.others.len()).sum();
        let mut coarse =
            Links { starts: vec![0], others: memory::with_capacity(total), ..Links::default() };
        for Pattern { ends, others, places } in patterns {
            coarse.starts.extend(ends.iter().map(|end| coarse.others.len() + end));
            coarse.others.extend(others);
            transfer.places.push(places);
        }
        coarse.rates = memory::with_capacity(total);
        coarse.rates.resize(total, 0.0);
        coarse.exits = vec![0.0; count];
        (transfer, coarse)
    }

    fn members(&self, group: usize) -> impl Iterator<Item = usize> {
        let span = self.starts[group] as usize..self.starts[group + 1] as usize;
        self.members[span].iter().map(|&state| state as usize)
    }

    fn task(&self, task: usize) -> std::ops::Range<usize> {
        task * GROUPS_PER_TASK..(self.starts.len() - 1).min((task + 1) * GROUPS_PER_TASK)
    }

    /// `seen` is all 0 before and after.
    fn pattern(&self, links: &Links, task: usize, seen: &mut [u32]) -> Pattern {
        let size = self
            .task(task)
            .flat_map(|group| self.members(group))
            .map(|state| links.span(state).len())
            .sum();
        let (mut ends, mut others, mut places) = (Vec::new(), Vec::new(), Vec::with_capacity(size));
        for group in self.task(task) {
            let first = others.len();
            for &other in self.members(group).flat_map(|state| &links.others[links.span(state)]) {
                let from = self.groups[other as usize];
                if seen[from as usize] == 0 && from as usize != group {
                    others.push(from);
                    seen[from as usize] = (others.len() - first) as u32;
                }
                places.push(seen[from as usize]);
            }
            others[first..].iter().for_each(|&from| seen[from as usize] = 0);
            ends.push(others.len());
        }
        Pattern { ends, others, places }
    }

    /// Sets the masses and rates of the groups, and leaves in `x` each state's share of its group.
    pub fn restrict(&self, links: &Links, x: &mut [f64], coarse: &mut Links, masses: &mut [f64]) {
        let groups = masses.par_iter_mut().enumerate().with_min_len(GROUPS_PER_TASK);
        groups.for_each(|(group, mass)| *mass = self.members(group).map(|state| x[state]).sum());
        self.for_each_state(x, |x, group| *x /= masses[group]);

        let (starts, mut rest, shares) = (&coarse.starts, &mut coarse.rates[..], &*x);
        let cut = |task| {
            rest.split_off_mut(..starts[self.task(task).end] - starts[self.task(task).start])
        };
        let tasks: Vec<_> = (0..self.places.len()).filter_map(cut).collect();
        tasks.into_par_iter().zip(&self.places).enumerate().for_each(
            |(task, (mut rates, places))| {
                let (mut sums, mut places) = (Vec::new(), places.iter());
                for group in self.task(task) {
                    let row = rates
                        .split_off_mut(..starts[group + 1] - starts[group])
                        .unwrap_or_default();
                    sums.resize(sums.len().max(row.len() + 1), 0.0);
                    for state in self.members(group) {
                        for ((other, rate), &place) in links.of(state).zip(&mut places) {
                            sums[place as usize] += shares[other] * rate;
                        }
                    }
                    for (rate, sum) in row.iter_mut().zip(&mut sums[1..]) {
                        *rate = std::mem::take(sum) + LEAST_RATE;
                    }
                }
            },
        );
        coarse.exits.fill(0.0);
        coarse
            .others
            .iter()
            .zip(&coarse.rates)
            .for_each(|(&from, rate)| coarse.exits[from as usize] += rate);
    }

    /// Turns the shares in `x` back into masses.
    pub fn prolong(&self, x: &mut [f64], masses: &[f64]) {
        self.for_each_state(x, |x, group| *x *= masses[group]);
    }

    fn for_each_state(&self, x: &mut [f64], update: impl Fn(&mut f64, usize) + Sync) {
        let blocks =
            x.par_chunks_mut(8 * GROUPS_PER_TASK).zip(self.groups.par_chunks(8 * GROUPS_PER_TASK));
        blocks.for_each(|(x, groups)| {
            x.iter_mut().zip(groups).for_each(|(x, &group)| update(x, group as usize))
        });
    }
}

struct Pattern {
    ends: Vec<usize>,
    others: Vec<u32>,
    places: Vec<u32>,
}
