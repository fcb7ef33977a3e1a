// y = keep·y + add·x.

struct Factors { keep: Real, add: Real }
var<immediate> factors: Factors;

@group(0) @binding(0) var<storage, read_write> y: array<Real>;
@group(1) @binding(0) var<storage> x: array<Real>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let i = group_index(group) * 256u + local;
    if i < arrayLength(&y) { y[i] = factors.keep * y[i] + factors.add * x[i]; }
}
