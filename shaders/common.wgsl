// Put before every kernel, after the host has defined `Real`, `LANES` and `GROUPS_PER_ROW`.

// Where x and y start among the states, and whether y already holds part of the sum.
struct Place { first_source: u32, first_row: u32, accumulate: u32 }

// One dimension holds at most 65,535 workgroups, so a large dispatch wraps into the second.
fn group_index(group: vec3u) -> u32 {
    return group.y * GROUPS_PER_ROW + group.x;
}
