//! The period of a closed class: the gcd, over its edges i → j, of depth(i) + 1 − depth(j) in a
//! breadth-first search.

use crate::{chain::Rows, error::Result, memory};

/// The period of the closed class that holds `root`.
pub(crate) fn period(rows: Rows, root: usize) -> Result<u64> {
    // Depths count from 1, leaving 0 for states not yet found.
    let mut depth: Vec<u32> = memory::zeroed(rows.states(), "finding the period")?;
    depth[root] = 1;
    let mut queue = std::collections::VecDeque::from([root as u32]);
    let mut period = 0;
    while let Some(state) = queue.pop_front() {
        let next = u64::from(depth[state as usize]) + 1;
        for &to in &rows.targets[rows.span(state as usize)] {
            match depth[to as usize] {
                0 => {
                    depth[to as usize] = next as u32;
                    queue.push_back(to);
                }
                known => period = gcd(period, next - u64::from(known)),
            }
        }
        if period == 1 {
            break;
        }
    }
    Ok(period)
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
