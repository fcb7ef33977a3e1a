//! Arithmetic beyond f64, for the places where rounding would add up or a product would overflow.

use std::{
    iter::Sum,
    ops::{Add, AddAssign, Neg},
};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

/// A number held as an unevaluated sum, good to about 31 digits.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Double {
    high: f64,
    low: f64,
}

impl Double {
    /// a·b without rounding.
    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        self.high + self.low
    }

    #[inline(always)]
    pub fn times(self, factor: f64) -> Self {
        let product = Self::product(self.high, factor);
        Self::from(product.high) + (product.low + self.low * factor).into()
    }

    /// The same number with its low part as small as it can be.
    #[inline(always)]
    pub fn tidied(self) -> Self {
        Self::from(self.high) + self.low.into()
    }

    #[inline(always)]
    fn over(self, divisor: f64) -> Self {
        let high = self.high / divisor;
        let remainder = high.mul_add(-divisor, self.high) + self.low;
        Self::renormalised(high, remainder / divisor)
    }

    #[inline(always)]
    fn renormalised(large: f64, small: f64) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Add for Double {
    type Output = Self;

    /// Knuth's two-sum recovers what adding the high parts rounds away.
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let high = self.high + other.high;
        let taken = high - self.high;
        let lost = (self.high - (high - taken)) + (other.high - taken);
        Self { high, low: self.low + (other.low + lost) }
    }
}

impl AddAssign for Double {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Double {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sum for Double {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Self::add)
    }
}

/// A sum that is rounded once.
#[inline]
pub(crate) fn sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    terms.into_iter().map(Double::from).sum::<Double>().value()
}

/// Σ term(i) for i < len, on all threads. Fixed blocks give the same bits at any thread count.
pub(crate) fn par_sum(len: usize, term: impl Fn(usize) -> f64 + Sync) -> f64 {
    const BLOCK: usize = 1 << 15;
    let block = |b: usize| sum((b * BLOCK..len.min((b + 1) * BLOCK)).map(&term));
    match len.div_ceil(BLOCK) {
        0 | 1 => block(0),
        blocks => sum((0..blocks).into_par_iter().map(block).collect::<Vec<_>>()),
    }
}

/// A positive [`Double`] with its exponent kept apart, so that no product overflows.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Scaled {
    mantissa: Double,
    exponent: i64,
}

impl Scaled {
    pub const ONE: Self = Self { mantissa: Double { high: 1.0, low: 0.0 }, exponent: 0 };

    /// self · numerator / denominator.
    #[inline(always)]
    pub fn times_ratio(self, numerator: f64, denominator: f64) -> Self {
        let (numerator, up) = split(numerator);
        let (denominator, down) = split(denominator);
        let product = self.mantissa.times(numerator).over(denominator);
        let (high, carry) = split(product.high);
        Self {
            mantissa: Double { high, low: product.low * power_of_two(-carry) },
            exponent: self.exponent + up - down + carry,
        }
    }

    /// |self / other − 1|, capped near 1.
    #[inline(always)]
    pub fn mismatch(self, other: Self) -> f64 {
        let shift = power_of_two((self.exponent - other.exponent).clamp(-2, 2));
        let difference = self.mantissa.times(shift) + -other.mantissa;
        difference.value().abs() / other.mantissa.high
    }

    pub fn exponent(self) -> i64 {
        self.exponent
    }

    /// self / 2^exponent, which is 0 where that underflows.
    #[inline]
    pub fn relative_to(self, exponent: i64) -> f64 {
        times_power_of_two(self.mantissa.high, self.exponent - exponent)
    }
}

/// mantissa · 2^exponent, which may be 0 or infinite.
#[inline]
pub(crate) fn times_power_of_two(mantissa: f64, exponent: i64) -> f64 {
    let exponent = exponent.clamp(-1200, 1200);
    mantissa * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
}

/// A positive number as mantissa · 2^exponent, with the mantissa in [1, 2).
#[inline(always)]
pub(crate) fn split(value: f64) -> (f64, i64) {
    let lift = if value < f64::MIN_POSITIVE { 64 } else { 0 };
    let bits = (value * power_of_two(lift)).to_bits();
    let mantissa = f64::from_bits(bits & ((1 << 52) - 1) | 1f64.to_bits());
    (mantissa, (bits >> 52) as i64 - 1023 - lift)
}

#[inline(always)]
pub(crate) fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_keep_what_f64_would_drop() {
        assert_eq!(sum([1.0, 1e-20, -1.0]), 1e-20);
        assert_eq!(par_sum(10_000_000, |_| 0.1), 1e6);
    }

    #[test]
    fn a_long_product_returns_to_one() {
        let up = (0..100_000).fold(Scaled::ONE, |w, _| w.times_ratio(0.7, 5e-324));
        let back = (0..100_000).fold(up, |w, _| w.times_ratio(5e-324, 0.7));
        assert!(back.mismatch(Scaled::ONE) < 1e-25);
        assert_eq!(Scaled::ONE.times_ratio(3.0, 1.0).relative_to(2), 0.75);
    }
}
