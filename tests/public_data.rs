//! The models of the Quantitative Verification Benchmark Set, against their published values.

mod common;

use common::{distance, public_data};
use ergodic::{Chain, Entries, hitting, io, stationary};

fn load(stem: &str, extension: &str) -> Chain {
    let rates =
        io::read_matrix(format!("{stem}.rates.{extension}")).map(|matrix| (matrix, Entries::Rates));
    let (matrix, entries) = rates.unwrap_or_else(|_| {
        (io::read_matrix(format!("{stem}.mtx")).unwrap(), Entries::Probabilities)
    });
    Chain::new(matrix, entries).unwrap()
}

#[test]
fn stationary_distributions_and_rewards() {
    let Some(data) = public_data() else { return };
    let small = [
        ("tandem_c31", Some(31.81500388515128)),
        ("kanban_t1", Some(0.0925846346333826)),
        ("cluster_N4", Some(0.9999212408513793)),
        ("mapk_cascade_N1", None),
        ("herman_N7", None),
    ];
    let small = small.map(|(name, reward)| (format!("models/{name}"), "mtx", "txt", reward));
    let large = ["kanban_t4", "cluster_N128", "tandem_c511"]
        .map(|name| (format!("large/{name}"), "npz", "npy", None));
    for (name, matrix, vector, published) in small.into_iter().chain(large) {
        let stem = format!("{}/{name}", data.display());
        let pi = stationary(&load(&stem, matrix)).solve().unwrap();
        let exact = io::read_vector(format!("{stem}.pi.{vector}")).unwrap();
        assert!(distance(pi.probabilities(), &exact) <= 1e-9, "{name}");
        if let Some(published) = published {
            let reward =
                pi.reward(&io::read_vector(format!("{stem}.reward.txt")).unwrap()).unwrap();
            assert!((reward / published - 1.0).abs() <= 1e-9, "{name}: {reward}");
        }
    }
}

#[test]
fn hitting_times_and_probabilities() {
    let Some(data) = public_data() else { return };
    for (name, question, from_first) in [
        ("mapk_cascade_N1", "hit", Some(66.18981054789236)),
        ("herman_N7", "hit", None),
        ("haddad_monmege_N100", "hit", Some(1.901475900342344e30)),
        ("haddad_monmege_N100", "reach", Some(0.7)),
        ("brp_N16_MAX2", "reach", Some(4.233334437734179e-4)),
    ] {
        let stem = format!("{}/models/{name}", data.display());
        let targets = io::read_vector(format!("{stem}.{question}.targets.txt")).unwrap();
        let chain = load(&stem, "mtx");
        let found = hitting(&chain, targets.iter().map(|&state| state as usize)).solve().unwrap();
        let values = if question == "hit" { found.mean_times() } else { found.probabilities() };
        let exact = io::read_vector(format!("{stem}.{question}.txt")).unwrap();
        let largest = values.iter().copied().fold(0.0, f64::max);
        let published = from_first.map_or((largest, 48.0 / 7.0), |value| (values[0], value));
        for (value, exact) in values.iter().copied().zip(exact).chain([published]) {
            assert!(
                value == exact || (value / exact - 1.0).abs() <= 1e-9,
                "{name}: {value} for {exact}"
            );
        }
    }
}
