// Each workgroup writes its share of a `Comparison`: Σx, Σ|x − y| and the largest relative gap.

var<immediate> least: Real;

@group(0) @binding(0) var<storage, read_write> shares: array<Real>;
@group(1) @binding(0) var<storage> x: array<Real>;
@group(2) @binding(0) var<storage> y: array<Real>;

const SIZE = 256u;
var<workgroup> parts: array<vec3<Real>, SIZE>;

fn merge(a: vec3<Real>, b: vec3<Real>) -> vec3<Real> {
    return vec3(a.xy + b.xy, max(a.z, b.z));
}

@compute @workgroup_size(SIZE)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    var part = vec3<Real>();
    for (var i = group.x * SIZE + local; i < arrayLength(&x); i += groups.x * SIZE) {
        let gap = abs(x[i] - y[i]);
        part = merge(part, vec3(x[i], gap, gap / (abs(x[i]) + least)));
    }
    parts[local] = part;
    for (var half = SIZE / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local < half { parts[local] = merge(parts[local], parts[local + half]); }
    }
    workgroupBarrier();
    if local < 3u { shares[3u * group.x + local] = parts[0][local]; }
}
