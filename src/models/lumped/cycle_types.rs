//! Random transpositions, lumped by the lengths of the cycles of the deck's permutation.
//!
//! Swapping two places in different cycles joins them, and swapping two in one cycle splits it at
//! their distance. A type with m(c) cycles of length c holds 1/Π c^m(c)·m(c)! of the orders.

use crate::{
    chain::{Entries, Lumped},
    error::Result,
    models::Size,
};

/// The cycle types of a larger deck are past the limit on states.
const MOST_CARDS: usize = 127;

pub fn transpositions(cards: usize) -> Result<Option<Lumped>> {
    if cards > MOST_CARDS {
        return Ok(None);
    }
    let types = &Partitions::new(cards);
    // With d different lengths there are at most d(d+1)/2 ≤ n joins, and n/2 splits.
    let size = Size::rows(types.counts[cards][cards] as f64, (cards + cards / 2 + 1) as f64);
    let pair = 1.0 / (cards * cards) as f64;
    let chain = size.build(Entries::Probabilities, || {
        move |state: usize, row: &mut Vec<_>| {
            let cycles = types.parts(state);
            let mut add = |old: &[usize], new: &[usize], pairs: usize| {
                row.push((types.number_after(&cycles, old, new) as u32, pairs as f64 * pair));
            };
            add(&[], &[], cards);
            let lengths: Vec<_> = cycles.chunk_by(|a, b| a == b).map(|c| (c[0], c.len())).collect();
            for (index, &(a, count)) in lengths.iter().enumerate() {
                for cut in 1..=a / 2 {
                    add(&[a], &[a - cut, cut], count * a * if 2 * cut == a { 1 } else { 2 });
                }
                if count > 1 {
                    add(&[a, a], &[2 * a], count * (count - 1) * a * a);
                }
                for &(b, others) in &lengths[index + 1..] {
                    add(&[a, b], &[a + b], 2 * count * others * a * b);
                }
            }
        }
    })?;
    let pi = size.distribution(|state| {
        let cycles = types.parts(state);
        let alike = cycles.chunk_by(|a, b| a == b).flat_map(|cycles| cycles.iter().zip(1..));
        alike.map(|(&length, copy)| (length * copy) as f64).product::<f64>().recip()
    })?;
    Ok(Some(Lumped { chain, pi, by: "cycle type" }))
}

/// The partitions of n, with falling parts, numbered in dictionary order from 1 + 1 + … + 1.
struct Partitions {
    n: usize,
    /// At [total][largest], the partitions of `total` that have no part above `largest`.
    counts: Vec<Vec<usize>>,
}

impl Partitions {
    fn new(n: usize) -> Self {
        let mut counts = vec![vec![0; n + 1]; n + 1];
        counts[0].fill(1);
        for total in 1..=n {
            for largest in 1..=n {
                let using = total.checked_sub(largest).map_or(0, |rest| counts[rest][largest]);
                counts[total][largest] = counts[total][largest - 1] + using;
            }
        }
        Self { n, counts }
    }

    fn parts(&self, mut number: usize) -> Vec<usize> {
        let (mut parts, mut left) = (Vec::with_capacity(self.n), self.n);
        while left > 0 {
            let part = self.counts[left].partition_point(|&count| count <= number);
            number -= self.counts[left][part - 1];
            left -= part;
            parts.push(part);
        }
        parts
    }

    /// The number of `parts` once `old` are replaced by `new`. All three lists fall.
    fn number_after(&self, parts: &[usize], mut old: &[usize], mut new: &[usize]) -> usize {
        let (mut number, mut left) = (0, self.n);
        let mut take = |part: usize| {
            number += self.counts[left][part - 1];
            left -= part;
        };
        // Parts of 1 add nothing to the number.
        for &part in parts.iter().take_while(|&&part| part > 1) {
            while new.first().is_some_and(|&first| first > part) {
                take(new[0]);
                new = &new[1..];
            }
            match old.first() == Some(&part) {
                true => old = &old[1..],
                false => take(part),
            }
        }
        new.iter().for_each(|&part| take(part));
        number
    }
}
