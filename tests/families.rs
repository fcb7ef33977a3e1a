//! The answers that other tests compare with are themselves right.

mod common;

use common::{
    assert_balances,
    families::{NAMES, family, renumbered},
};

#[test]
fn every_family_balances_state_by_state() {
    for name in NAMES {
        for (states, seed) in [(1, 1), (5_000, 2)] {
            let (chain, pi) = family(name, states, seed);
            assert_eq!(chain.scaled_rows(), 0, "{name}");
            assert_balances(&chain, &pi);
            let (moved, moved_pi) = renumbered(&chain, &pi, seed);
            assert_ne!(moved_pi, pi, "{name}");
            assert_balances(&moved, &moved_pi);
        }
    }
}

#[test]
fn a_family_has_about_the_states_asked_for_and_follows_its_seed() {
    for name in NAMES {
        let (chain, pi) = family(name, 1_000, 7);
        assert!((700..1_400).contains(&chain.states()), "{name}: {chain:?}");
        assert_eq!(family(name, 1_000, 7).1, pi, "{name}");
        assert_ne!(family(name, 1_000, 8).1, pi, "{name}");
    }
}
