//! A logarithm that costs one subtraction. The bits of a positive f64 grow as its base-2 logarithm,
//! joined by straight lines between powers of two. Extrapolation needs no better than that.

const PER_DOUBLING: f64 = (1u64 << 52) as f64;

/// About log₂(a / b).
#[inline(always)]
pub fn log_ratio(a: f64, b: f64) -> f64 {
    (a.to_bits() as i64 - b.to_bits() as i64) as f64 / PER_DOUBLING
}

/// The a with that `log_ratio` to b, which must leave it within the range of f64.
#[inline(always)]
pub fn times_exp(b: f64, log_ratio: f64) -> f64 {
    f64::from_bits(b.to_bits().wrapping_add_signed((log_ratio * PER_DOUBLING) as i64))
}
