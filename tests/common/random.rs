//! Random chains that are built to mislead, with their π by dense GTH.

use ergodic::{Chain, Matrix};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The first few, and some that tempt a method to stop early. `ERGODIC_SEEDS` asks for more.
pub fn seeds() -> impl Iterator<Item = u64> {
    let count = std::env::var("ERGODIC_SEEDS").map_or(200, |count| count.parse().unwrap());
    (0..count).chain([
        666, 701, 798, 1038, 1042, 1056, 1496, 3505, 3638, 4020, 4568, 5814, 7719, 8633, 9228,
    ])
}

/// Dense rates of an irreducible chain.
fn random_rates(rng: &mut ChaCha8Rng) -> Vec<Vec<f64>> {
    let n = [rng.random_range(2..12), rng.random_range(25..200)][usize::from(rng.random_bool(0.8))];
    let decades = [0.0, 0.5, 3.0, 10.0, 30.0][rng.random_range(..5usize)];
    let coupling = 10f64.powf(-rng.random_range(1.0..20.0));
    let (kind, blocks, barrier) =
        (rng.random_range(0..5), rng.random_range(2..7), rng.random_range(1.0..60.0));
    let reach = [2, 12, n][rng.random_range(..3usize)].min(n);
    let energy = |state: usize| {
        barrier * (state as f64 / n as f64 * 2.0 * std::f64::consts::PI).sin().powi(2)
    };
    let mut rates = vec![vec![0.0; n]; n];
    for (from, row) in rates.iter_mut().enumerate() {
        let extra: Vec<_> = (0..rng.random_range(0..4))
            .map(|_| (from + n + rng.random_range(..2 * reach) - reach) % n)
            .collect();
        let back = (kind >= 2).then_some((from + n - 1) % n);
        let sticky = if kind == 4 && rng.random_bool(0.03) { coupling } else { 1.0 };
        for to in [(from + 1) % n].into_iter().chain(back).chain(extra).filter(|&to| to != from) {
            let rate = sticky * 10f64.powf(-decades * rng.random::<f64>());
            row[to] = rate
                * match kind {
                    1 | 2 if from * blocks / n != to * blocks / n => coupling,
                    3 => (energy(from) - energy(to)).min(0.0).exp(),
                    _ => 1.0,
                };
        }
    }
    rates
}

/// The textbook algorithm.
fn dense_gth(mut rates: Vec<Vec<f64>>) -> Vec<f64> {
    let n = rates.len();
    for last in (1..n).rev() {
        let (rest, row) = rates.split_at_mut(last);
        let out: f64 = row[0][..last].iter().sum();
        for other in rest {
            other[last] /= out;
            (0..last).for_each(|to| other[to] += other[last] * row[0][to]);
        }
    }
    let mut pi = vec![1.0];
    while pi.len() < n {
        pi.push(pi.iter().zip(&rates).map(|(p, row)| p * row[pi.len()]).sum());
    }
    let total: f64 = pi.iter().sum();
    pi.iter().map(|weight| weight / total).collect()
}

/// A chain and its π, unless that is past what the dense oracle can hold.
pub fn random_case(seed: u64) -> Option<(Vec<Vec<f64>>, Chain, Vec<f64>)> {
    let rates = random_rates(&mut ChaCha8Rng::seed_from_u64(seed));
    let (chain, exact) =
        (Chain::from_rates(Matrix::from_rows(&rates).unwrap()).unwrap(), dense_gth(rates.clone()));
    exact.iter().all(|&p| p > 1e-140).then_some((rates, chain, exact))
}
