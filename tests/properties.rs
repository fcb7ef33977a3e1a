//! Every method against dense GTH on random chains that are built to mislead.

mod common;

use common::distance;
use ergodic::{Chain, Error, Matrix, Method, hitting, stationary};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The first few, and some that tempt a method to stop early. `ERGODIC_SEEDS` asks for more.
fn seeds() -> impl Iterator<Item = u64> {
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
fn random_case(seed: u64) -> Option<(Vec<Vec<f64>>, Chain, Vec<f64>)> {
    let rates = random_rates(&mut ChaCha8Rng::seed_from_u64(seed));
    let (chain, exact) =
        (Chain::from_rates(Matrix::from_rows(&rates).unwrap()).unwrap(), dense_gth(rates.clone()));
    exact.iter().all(|&p| p > 1e-140).then_some((rates, chain, exact))
}

#[test]
fn every_method_is_right_or_says_so() {
    use Method::{Anderson, Auto, Balance, GaussSeidel, Gth, Multilevel, Power};
    // Each method, and the share of these chains that it must answer.
    let methods = [
        (Auto, 1.0),
        (Gth, 1.0),
        (Multilevel, 0.9),
        (GaussSeidel, 0.3),
        (Anderson, 0.15),
        (Power, 0.15),
        (Balance, 0.0),
    ];
    let cases: Vec<_> = seeds().filter_map(|seed| Some((seed, random_case(seed)?))).collect();
    for (method, share) in methods {
        let mut answered = 0;
        for (seed, (_, chain, exact)) in &cases {
            let tolerance = [1e-9, 1e-9, 1e-4, 1e-11][*seed as usize % 4];
            match stationary(chain)
                .method(method)
                .tolerance(tolerance)
                .max_iterations(20_000)
                .solve()
            {
                Ok(pi) => {
                    let (error, report) = (distance(pi.probabilities(), exact), pi.report());
                    let honest = error <= tolerance && error <= 10.0 * report.error + 1e-13;
                    assert!(honest, "seed {seed} is off by {error:e}: {report}");
                    answered += 1;
                }
                Err(Error::Unsettled(_)) => {}
                Err(other) => panic!("seed {seed}, {method}: {other}"),
            }
        }
        assert!(
            answered as f64 >= share * cases.len() as f64,
            "{method} answered {answered} of {}",
            cases.len()
        );
    }
}

#[test]
fn entrywise_answers_are_right_at_every_state() {
    for (seed, (_, chain, exact)) in seeds().filter_map(|seed| Some((seed, random_case(seed)?))) {
        for method in [Method::Gth, Method::Multilevel] {
            let found = stationary(&chain).method(method).entrywise().max_iterations(2000).solve();
            assert!(found.is_ok() || method != Method::Gth);
            for (p, exact) in found.iter().flat_map(|pi| pi.probabilities().iter().zip(&exact)) {
                assert!(
                    (p / exact - 1.0).abs() <= 1e-9,
                    "seed {seed}, {method}: {p:e} for {exact:e}"
                );
            }
        }
    }
}

/// Kac's formula ties the times to a state to its π, and a first step ties probabilities together.
#[test]
fn hitting_agrees_with_pi() {
    for (seed, (rates, chain, exact)) in seeds().filter_map(|seed| Some((seed, random_case(seed)?)))
    {
        let onward = |from: usize, values: &[f64]| {
            rates[from].iter().zip(values).map(|(q, h)| q * h).sum::<f64>()
        };
        let times = hitting(&chain, [0]).solve().unwrap();
        assert!(
            ((1.0 + onward(0, times.mean_times())) * exact[0] - 1.0).abs() < 1e-9,
            "seed {seed}"
        );
        // As much flows from 0 to the last state, without returning, as the other way.
        let last = rates.len() - 1;
        let flow = |from, to| {
            exact[from]
                * onward(
                    from,
                    hitting(&chain, [to]).avoiding([from]).solve().unwrap().probabilities(),
                )
        };
        assert!((flow(0, last) / flow(last, 0) - 1.0).abs() < 1e-9, "seed {seed}");
    }
}
