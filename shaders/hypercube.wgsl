// One step of the walk that flips one of `window.size` bits.

struct Chances { stay: Real, flip: Real }
@group(2) @binding(0) var<storage> chances: Chances;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let state = window.first_row + group_index(group) * 256u + local;
    if !is_written(state) { return; }
    var sum = Real(0);
    for (var bit = 0u; bit < window.size; bit++) {
        sum += fetch(state ^ (1u << bit));
    }
    store(state, chances.stay * fetch(state) + chances.flip * sum);
}
