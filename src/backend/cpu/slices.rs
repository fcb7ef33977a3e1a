//! The CPU kernel for [`Slices`]: 32 sums stay in SIMD registers while a slice's slots go by.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::{NEGLIGIBLE, streaming};
use crate::backend::layout::{CONSECUTIVE, LANES, Slice, Slices};

/// Writes the band that starts at state `first`. If `uncached`, the writes bypass the cache.
///
/// # Safety
/// `x` must be a padded vector over the states of the chain that `layout` was compiled from.
pub unsafe fn apply(layout: &Slices, x: &[f64], first: usize, next: &mut [f64], uncached: bool) {
    dispatch!(Level::new(), simd => {
        for slice in &layout.slices {
            // SAFETY: passed on from the caller.
            let sums = unsafe { sum_slots(simd, layout, slice, x) };
            let next = &mut next[slice.base as usize - first..];
            if slice.offsets != CONSECUTIVE {
                let offsets = &layout.offsets.items[slice.offsets as usize];
                offsets.iter().zip(sums).for_each(|(&offset, sum)| next[offset as usize] = sum);
            } else if uncached {
                streaming::store(&sums, &mut next.as_chunks_mut().0[0]);
            } else {
                next[..LANES].copy_from_slice(&sums);
            }
        }
    });
    streaming::finish();
}

#[inline(always)]
unsafe fn sum_slots<S: Simd>(simd: S, layout: &Slices, slice: &Slice, x: &[f64]) -> [f64; LANES] {
    let zero = f64x8::splat(simd, 0.0);
    let mut sums = [zero; LANES / 8];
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
    let mut flushed = [0.0; LANES];
    for (sum, flushed) in sums.into_iter().zip(flushed.as_chunks_mut().0) {
        sum.abs().simd_lt(NEGLIGIBLE).select(zero, sum).store_array(flushed);
    }
    flushed
}
