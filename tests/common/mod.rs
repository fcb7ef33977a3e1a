//! What the test files share.

// Each test file uses only some of it.
#![allow(dead_code)]

pub mod families;

use ergodic::Chain;

/// Asserts that `pi` sums to 1 and that each state's inflow is its outflow, to twelve digits.
///
/// State by state and without the diagonal, since a small total residual proves nothing.
pub fn assert_balances(chain: &Chain, pi: &[f64]) {
    assert_eq!(pi.len(), chain.states());
    assert!((pi.iter().sum::<f64>() - 1.0).abs() < 1e-10, "π does not sum to 1");
    let mut flows = vec![(0.0, 0.0); pi.len()];
    for (value, (from, to)) in chain.matrix().iter().filter(|(_, (from, to))| from != to) {
        let flow = pi[from as usize] * value;
        flows[to as usize].0 += flow;
        flows[from as usize].1 += flow;
    }
    for (state, (inflow, outflow)) in flows.into_iter().enumerate() {
        let balances = (inflow - outflow).abs() <= 1e-12 * outflow + 1e-300;
        assert!(balances, "state {state} takes in {inflow:e} and gives out {outflow:e}");
    }
}
