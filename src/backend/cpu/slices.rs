//! The CPU kernel for [`Slices`]: 32 sums stay in SIMD registers while a slice's slots go by.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::NEGLIGIBLE;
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
                stream(&sums, &mut next[..LANES]);
            } else {
                next[..LANES].copy_from_slice(&sums);
            }
        }
    });
    finish_streams();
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

/// An ordinary store first reads the line that it replaces, which is a third of a step's traffic.
#[inline(always)]
fn stream(sums: &[f64; LANES], next: &mut [f64]) {
    #[cfg(target_arch = "x86_64")]
    if next.as_ptr().addr().is_multiple_of(64) {
        use std::arch::x86_64::{_mm_loadu_pd, _mm_stream_pd};
        for (next, sums) in next.as_chunks_mut::<2>().0.iter_mut().zip(sums.as_chunks::<2>().0) {
            // SAFETY: both hold two numbers, `next` is aligned, and `finish_streams` follows.
            unsafe { _mm_stream_pd(next.as_mut_ptr(), _mm_loadu_pd(sums.as_ptr())) };
        }
        return;
    }
    next.copy_from_slice(sums);
}

#[inline(always)]
fn finish_streams() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}
