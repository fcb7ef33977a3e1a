//! Numbers with the precision of f64 and no limit to their range.

use std::{
    f64::consts::LN_2,
    ops::{Add, AddAssign, Div, Mul},
};

use rayon::prelude::*;

use crate::precise::{self, power_of_two, split};

/// A number that is not negative, as mantissa · 2^exponent with the mantissa in [1, 2) or 0.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Wide {
    exponent: i64,
    mantissa: f64,
}

impl Wide {
    pub const ZERO: Self = Self { exponent: i64::MIN / 4, mantissa: 0.0 };

    /// value · 2^exponent.
    #[inline(always)]
    pub fn new(value: f64, exponent: i64) -> Self {
        let (mantissa, carry) = split(value);
        if value == 0.0 { Self::ZERO } else { Self { exponent: exponent + carry, mantissa } }
    }

    /// The nearest f64, which may be 0 or infinite.
    #[inline]
    pub fn value(self) -> f64 {
        precise::times_power_of_two(self.mantissa, self.exponent)
    }

    pub fn ln(self) -> f64 {
        match self.exponent {
            -1000..1000 => self.value().ln(),
            exponent => self.mantissa.ln() + exponent as f64 * LN_2,
        }
    }

    #[inline(always)]
    fn aligned_to(self, top: i64) -> f64 {
        self.mantissa * power_of_two((self.exponent - top).max(-100))
    }

    /// Σ term(i) for i < len, rounded once.
    pub fn par_sum(len: usize, term: impl Fn(usize) -> Self + Sync) -> Self {
        let exponents = (0..len).into_par_iter().with_min_len(1 << 15).map(|i| term(i).exponent);
        let top = exponents.max().unwrap_or(0);
        let shifted = |term: Self| Self { exponent: term.exponent - top, ..term }.value();
        Self::new(precise::par_sum(len, |i| shifted(term(i))), top)
    }
}

impl From<f64> for Wide {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self::new(value, 0)
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let top = self.exponent.max(other.exponent);
        Self::new(self.aligned_to(top) + other.aligned_to(top), top)
    }
}

impl AddAssign for Wide {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Div for Wide {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_goes_past_the_range_of_f64() {
        let huge = Wide::from(1e300) * Wide::from(1e300);
        assert_eq!((huge.value(), (Wide::from(1.0) / huge).value()), (f64::INFINITY, 0.0));
        assert!((huge.ln() - 600.0 * 10f64.ln()).abs() < 1e-12);
        assert_eq!(((huge + huge + Wide::from(1.0)) / huge).value(), 2.0);
        assert_eq!((Wide::par_sum(3, |_| huge) / huge).value(), 3.0);
        assert_eq!((Wide::ZERO * huge + Wide::from(5e-324)).value(), 5e-324);
        assert!(Wide::ZERO < Wide::from(1e-300) && Wide::from(3.0) < huge);
    }
}
