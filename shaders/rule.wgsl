// Put before each matrix-free kernel. A dispatch writes one segment of y from up to four segments
// of x. A longer x takes several dispatches, and the later ones add to y.

struct Window { first_source: u32, first_row: u32, rows: u32, segment_bits: u32, size: u32 }
var<immediate> window: Window;

@group(0) @binding(0) var<storage, read_write> y: array<Real>;
@group(1) @binding(0) var<storage> x0: array<Real>;
@group(1) @binding(1) var<storage> x1: array<Real>;
@group(1) @binding(2) var<storage> x2: array<Real>;
@group(1) @binding(3) var<storage> x3: array<Real>;

// x at `state`, or 0 outside the window.
fn fetch(state: u32) -> Real {
    let place = state - window.first_source;
    let segment = place >> window.segment_bits;
    let i = place - (segment << window.segment_bits);
    if segment == 0u { return x0[i]; }
    if segment == 1u { return x1[i]; }
    if segment == 2u { return x2[i]; }
    if segment == 3u { return x3[i]; }
    return Real(0);
}

fn is_written(state: u32) -> bool {
    return state - window.first_row < window.rows;
}

fn store(state: u32, sum: Real) {
    let row = state - window.first_row;
    if window.first_source == 0u { y[row] = sum; } else { y[row] += sum; }
}
