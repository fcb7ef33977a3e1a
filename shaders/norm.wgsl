// Each workgroup writes its share of Σ|x|.

var<immediate> first_share: u32;

@group(0) @binding(0) var<storage, read_write> shares: array<Real>;
@group(1) @binding(0) var<storage> x: array<Real>;

const SIZE = 256u;
var<workgroup> sums: array<Real, SIZE>;

@compute @workgroup_size(SIZE)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    var sum = Real(0);
    for (var i = group.x * SIZE + local; i < arrayLength(&x); i += groups.x * SIZE) {
        sum += abs(x[i]);
    }
    sums[local] = sum;
    for (var half = SIZE / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local < half { sums[local] += sums[local + half]; }
    }
    if local == 0u { shares[first_share + group.x] = sums[0]; }
}
