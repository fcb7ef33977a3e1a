//! The CPU kernel for [`Slices`]: 32 sums stay in SIMD registers while a slice's slots go by.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::sink::Sink;
use crate::backend::layout::{CONSECUTIVE, LANES, Slice, Slices};

/// Writes the band that starts at state `first` and can return its L1 norm. See [`Sink`] for `uncached`.
///
/// # Safety
/// `x` must be a padded vector over the states of the chain that `layout` was compiled from.
pub unsafe fn apply<const MEASURE: bool>(
    layout: &Slices,
    x: &[f64],
    first: usize,
    next: &mut [f64],
    uncached: bool,
) -> f64 {
    dispatch!(Level::new(), simd => {
        let mut sink = Sink::new(simd, uncached);
        for slice in &layout.slices {
            // SAFETY: passed on from the caller.
            let sums = unsafe { sum_slots(simd, layout, slice, x) };
            let next = &mut next[slice.base as usize - first..];
            if slice.offsets == CONSECUTIVE {
                sink.store(sums, next);
            } else {
                let (offsets, sums) = (&layout.offsets.items[slice.offsets as usize], sink.take(sums));
                let lanes = offsets.iter().zip(sums.as_flattened());
                lanes.for_each(|(&offset, &sum)| next[offset as usize] = sum);
            }
        }
        // Rows this short notice even the norm; unless it is returned, it compiles away.
        let norm = sink.finish();
        if MEASURE { norm } else { 0.0 }
    })
}

#[inline(always)]
unsafe fn sum_slots<S: Simd>(
    simd: S,
    layout: &Slices,
    slice: &Slice,
    x: &[f64],
) -> [f64x8<S>; LANES / 8] {
    let mut sums = [f64x8::splat(simd, 0.0); LANES / 8];
    for slot in layout.slots_of(slice) {
        let x = &x[slice.base.wrapping_add(slot.shift) as usize..];
        let values = layout.values.items[slot.values as usize].as_chunks::<8>().0;
        if slot.offsets == CONSECUTIVE {
            let x = x[..LANES].as_chunks::<8>().0;
            for (part, sum) in sums.iter_mut().enumerate() {
                *sum = f64x8::load_array_ref(simd, &x[part])
                    .mul_add(f64x8::load_array_ref(simd, &values[part]), *sum);
            }
        } else {
            let offsets = layout.offsets.items[slot.offsets as usize].as_chunks::<8>().0;
            for (part, sum) in sums.iter_mut().enumerate() {
                // SAFETY: `Slices` holds only sources within the padded vector.
                let gather =
                    |lane: usize| unsafe { *x.get_unchecked(offsets[part][lane] as usize) };
                *sum = f64x8::from_fn(simd, gather)
                    .mul_add(f64x8::load_array_ref(simd, &values[part]), *sum);
            }
        }
    }
    sums
}
