//! Stores that bypass the cache. An ordinary store first reads the line that it replaces, which
//! for a vector larger than the cache is a third of a step's traffic.

/// Must be followed by [`finish`] before another thread reads `target`.
#[inline(always)]
pub fn store(lines: &[[f64; 8]], target: &mut [[f64; 8]]) {
    #[cfg(target_arch = "x86_64")]
    if target.as_ptr().addr().is_multiple_of(64) {
        use std::arch::x86_64::{_mm_loadu_pd, _mm_stream_pd};
        let pairs = target.as_flattened_mut().as_chunks_mut::<2>().0.iter_mut();
        for (target, values) in pairs.zip(lines.as_flattened().as_chunks::<2>().0) {
            // SAFETY: both hold two numbers, and the target is aligned.
            unsafe { _mm_stream_pd(target.as_mut_ptr(), _mm_loadu_pd(values.as_ptr())) };
        }
        return;
    }
    target.copy_from_slice(lines);
}

#[inline(always)]
pub fn finish() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}
