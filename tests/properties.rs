//! Every method against dense GTH on random chains that are built to mislead.

mod common;

use common::{
    distance,
    random::{random_case, seeds},
};
use ergodic::{Error, Method, hitting, stationary};

#[test]
fn every_method_is_right_or_says_so() {
    use Method::{Anderson, Auto, Balance, GaussSeidel, Gth, Multilevel, Power};
    // Each method, and the share of these chains that it must answer.
    let methods = [
        (Auto, 1.0),
        (Gth, 1.0),
        (Multilevel, 0.9),
        (GaussSeidel, 0.3),
        (Anderson, 0.2),
        (Power, 0.125),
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
