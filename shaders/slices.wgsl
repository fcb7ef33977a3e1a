// One step over sliced rows; `Slices` describes the layout. 16 neighbouring invocations share a
// slice, so they read one slot together and then neighbouring addresses. Each takes two lanes and two
// slots at a time, which keeps enough loads in flight to fill the memory bus.

struct Slice { base: u32, offsets: u32, first_slot: u32, slots: u32 }
struct Slot { shift: u32, offsets: u32, values: u32 }

var<immediate> place: Place;

@group(0) @binding(0) var<storage, read_write> y: array<Real>;
@group(1) @binding(0) var<storage> x: array<Real>;
@group(2) @binding(0) var<storage> slices: array<Slice>;
@group(2) @binding(1) var<storage> slots: array<Slot>;
@group(2) @binding(2) var<storage> offsets: array<u32>;
@group(2) @binding(3) var<storage> values: array<Real>;

const HALF = LANES / 2u;

fn term(slot: Slot, base: u32, lane: u32) -> Real {
    let source = base + slot.shift + offsets[slot.offsets * LANES + lane];
    return values[slot.values * LANES + lane] * x[source];
}

fn terms(index: u32, base: u32, lane: u32) -> vec2<Real> {
    let slot = slots[index];
    return vec2(term(slot, base, lane), term(slot, base, lane + HALF));
}

fn store(slice: Slice, lane: u32, sum: Real) {
    let row = slice.base - place.first_row + offsets[slice.offsets * LANES + lane];
    var total = sum;
    if place.accumulate != 0u { total += y[row]; }
    y[row] = total;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let index = (group_index(group) * 256u + local) / HALF;
    if index >= arrayLength(&slices) { return; }
    let slice = slices[index];
    let lane = local % HALF;
    let base = slice.base - place.first_source;
    var sums = vec2<Real>();
    var k = 0u;
    for (; k + 2u <= slice.slots; k += 2u) {
        sums += terms(slice.first_slot + k, base, lane);
        sums += terms(slice.first_slot + k + 1u, base, lane);
    }
    if k < slice.slots { sums += terms(slice.first_slot + k, base, lane); }
    store(slice, lane, sums.x);
    store(slice, lane + HALF, sums.y);
}
