//! The CPU kernel for [`Slices`]: 32 sums stay in SIMD registers while a slice's slots go by.

use super::flush;
use crate::backend::layout::{CONSECUTIVE, LANES, Slices};

/// Writes the band that starts at state `first`. If `uncached`, the writes bypass the cache.
///
/// # Safety
/// `x` must be a padded vector over the states of the chain that `layout` was compiled from.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
pub unsafe fn apply(layout: &Slices, x: &[f64], first: usize, next: &mut [f64], uncached: bool) {
    for slice in &layout.slices {
        let mut sums = [0.0; LANES];
        for slot in layout.slots_of(slice) {
            let base = slice.base.wrapping_add(slot.shift);
            let values = &layout.values.items[slot.values as usize];
            if slot.offsets == CONSECUTIVE {
                let x = &x[base as usize..][..LANES];
                (0..LANES).for_each(|lane| sums[lane] += values[lane] * x[lane]);
            } else {
                let offsets = &layout.offsets.items[slot.offsets as usize];
                for lane in 0..LANES {
                    // SAFETY: `Slices` holds only sources within the padded vector.
                    let x = unsafe { x.get_unchecked(base.wrapping_add(offsets[lane]) as usize) };
                    sums[lane] += values[lane] * x;
                }
            }
        }
        (0..LANES).for_each(|lane| sums[lane] = flush(sums[lane]));
        let row = slice.base - first as u32;
        if slice.offsets != CONSECUTIVE {
            for (offset, sum) in layout.offsets.items[slice.offsets as usize].iter().zip(sums) {
                next[row.wrapping_add(*offset) as usize] = sum;
            }
        } else if uncached {
            stream(&sums, &mut next[row as usize..][..LANES]);
        } else {
            next[row as usize..][..LANES].copy_from_slice(&sums);
        }
    }
    finish_streams();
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
