//! Grouping states that exchange much flow.
//!
//! A group is corrected as a whole, so a weak link inside one would hide an error from every
//! coarser level. Hence a state joins a group only by a flow that is strong beside the group's
//! strongest, or by its own strongest inflow.

use crate::solve::links::Links;

/// The states that a group grows to. Those left over join in besides.
const SIZE: usize = 4;
/// A flow is strong if it is at least this share of the strongest.
const STRONG: f64 = 0.25;
const FREE: u32 = u32::MAX;

/// Each state's group, and the number of groups. Every group has at least two states.
pub fn aggregate(links: &Links, x: &[f64]) -> (Vec<u32>, usize) {
    let mut groups = vec![FREE; links.states()];
    let (mut count, mut pull, mut candidates) = (0, vec![0.0; links.states()], Vec::new());
    for seed in 0..links.states() {
        if groups[seed] != FREE {
            continue;
        }
        let (mut newest, mut members, mut strongest) = (seed, 1, (0.0, seed));
        groups[seed] = count;
        while members < SIZE {
            for (other, rate) in links.of(newest) {
                let flow = x[other] * rate;
                if flow >= strongest.0 {
                    strongest = (flow, other);
                }
                if groups[other] == FREE {
                    if pull[other] == 0.0 {
                        candidates.push(other);
                    }
                    pull[other] += flow;
                }
            }
            let best = candidates
                .iter()
                .copied()
                .reduce(|a, b| if pull[b] > 1.1 * pull[a] { b } else { a });
            let Some(best) =
                best.filter(|&best| groups[best] == FREE && pull[best] >= STRONG * strongest.0)
            else {
                break;
            };
            (groups[best], pull[best]) = (count, 0.0);
            (newest, members) = (best, members + 1);
        }
        candidates.drain(..).for_each(|candidate| pull[candidate] = 0.0);
        match members {
            1 if groups[strongest.1] != FREE => groups[seed] = groups[strongest.1],
            1 => (groups[strongest.1], count) = (count, count + 1),
            _ => count += 1,
        }
    }
    (groups, count as usize)
}
