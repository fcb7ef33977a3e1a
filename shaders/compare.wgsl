// Each workgroup writes its share of Σx, Σ|x − y|, the largest relative gap and Σxy.

struct Options { floor: Real, first_share: Real }
var<immediate> options: Options;

@group(0) @binding(0) var<storage, read_write> shares: array<Real>;
@group(1) @binding(0) var<storage> x: array<Real>;
@group(2) @binding(0) var<storage> y: array<Real>;

const SIZE = 256u;
var<workgroup> parts: array<vec4<Real>, SIZE>;

fn merge(a: vec4<Real>, b: vec4<Real>) -> vec4<Real> {
    return vec4(a.xy + b.xy, max(a.z, b.z), a.w + b.w);
}

@compute @workgroup_size(SIZE)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    var part = vec4<Real>();
    for (var i = group.x * SIZE + local; i < arrayLength(&x); i += groups.x * SIZE) {
        let gap = abs(x[i] - y[i]);
        part = merge(part, vec4(x[i], gap, gap / (abs(x[i]) + options.floor), x[i] * y[i]));
    }
    parts[local] = part;
    for (var half = SIZE / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local < half { parts[local] = merge(parts[local], parts[local + half]); }
    }
    workgroupBarrier();
    if local < 4u { shares[4u * (u32(options.first_share) + group.x) + local] = parts[0][local]; }
}
