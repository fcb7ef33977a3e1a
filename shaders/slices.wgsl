// One step over sliced rows; `Slices` describes the layout. 32 neighbouring invocations share a
// slice, so they read one slot together and then neighbouring addresses.

struct Slice { base: u32, offsets: u32, first_slot: u32, slots: u32 }
struct Slot { shift: u32, offsets: u32, values: u32 }

var<immediate> place: Place;

@group(0) @binding(0) var<storage, read_write> y: array<Real>;
@group(1) @binding(0) var<storage> x: array<Real>;
@group(2) @binding(0) var<storage> slices: array<Slice>;
@group(2) @binding(1) var<storage> slots: array<Slot>;
@group(2) @binding(2) var<storage> offsets: array<u32>;
@group(2) @binding(3) var<storage> values: array<Real>;

fn term(slot: Slot, base: u32, lane: u32) -> Real {
    return values[slot.values * LANES + lane] * x[base + slot.shift + offsets[slot.offsets * LANES + lane]];
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let index = group_index(group) * 8u + local / LANES;
    if index >= arrayLength(&slices) { return; }
    let slice = slices[index];
    let lane = local % LANES;
    let base = slice.base - place.first_source;
    var sum = Real(0);
    for (var k = 0u; k < slice.slots; k++) {
        sum += term(slots[slice.first_slot + k], base, lane);
    }
    let row = slice.base - place.first_row + offsets[slice.offsets * LANES + lane];
    if place.accumulate != 0u { sum += y[row]; }
    y[row] = sum;
}
