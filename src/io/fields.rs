//! The numbers on one line of text.

use crate::error::{Result, refuse};

/// The unread part of a line whose fields are separated by spaces or tabs.
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(line: &'a [u8]) -> Self {
        Self(line.trim_ascii_start())
    }

    /// Whether nothing but a comment is left.
    #[inline]
    pub fn is_done(&self) -> bool {
        matches!(self.0.first(), None | Some(b'%' | b'#'))
    }

    /// A whole number; `what` names it in an error.
    #[inline(always)]
    pub fn whole(&mut self, what: &str) -> Result<u64> {
        let (mut whole, mut digits) = (0, 0);
        // Nineteen digits cannot overflow.
        while digits < 19
            && let Some(digit @ b'0'..=b'9') = self.0.get(digits)
        {
            whole = 10 * whole + u64::from(digit - b'0');
            digits += 1;
        }
        if digits > 0 && self.take(digits) {
            Ok(whole)
        } else {
            parse_whole(self.word(what)?, what)
        }
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<f64> {
        match fast_float2::parse_partial(self.0) {
            Ok((value, len)) if (value != 0.0 || len == 1) && self.take(len) => Ok(value),
            _ => parse_value(self.word("value")?),
        }
    }

    #[inline]
    pub fn finish(&self) -> Result<()> {
        if !self.is_done() {
            refuse!("expected the end of the line, but found {}", quote(self.0));
        }
        Ok(())
    }

    /// Moves past `len` bytes if they are a whole field.
    #[inline(always)]
    fn take(&mut self, len: usize) -> bool {
        let whole = self.0.get(len).is_none_or(u8::is_ascii_whitespace);
        if whole {
            self.0 = self.0[len..].trim_ascii_start();
        }
        whole
    }

    fn word(&mut self, what: &str) -> Result<&'a [u8]> {
        if self.is_done() {
            refuse!("the line ends before its {what}");
        }
        let len = self.0.iter().position(u8::is_ascii_whitespace).unwrap_or(self.0.len());
        let word = &self.0[..len];
        self.take(len);
        Ok(word)
    }
}

/// A whole number, even if written as `3.0e+00` by a program that has only floats.
pub fn parse_whole(word: &[u8], what: &str) -> Result<u64> {
    match parse_value(word) {
        Ok(whole) if whole >= 1e19 => refuse!("the {what} {} is past every limit", quote(word)),
        Ok(whole) if whole >= 0.0 && whole.fract() == 0.0 => Ok(whole as u64),
        _ => refuse!("the {what} must be a whole number from 0 up, not {}", quote(word)),
    }
}

/// A number, with an exponent as C or Fortran writes it.
pub fn parse_value(word: &[u8]) -> Result<f64> {
    let is_exponent = |byte: &u8| b"eEdD".contains(byte);
    let parsed = fast_float2::parse(word).or_else(|_| {
        let as_c = word.iter().map(|byte| if is_exponent(byte) { b'e' } else { *byte });
        fast_float2::parse(as_c.collect::<Vec<_>>())
    });
    let mut mantissa = word.iter().take_while(|byte| !is_exponent(byte));
    match parsed {
        // Read as 0, it would silently remove a transition.
        Ok(0.0) if mantissa.any(|digit| matches!(digit, b'1'..=b'9')) => {
            refuse!("{} is too small to be held in f64", quote(word))
        }
        Ok(value) => Ok(value),
        Err(_) if word.contains(&b',') => refuse!(
            "{} is not a number, and its comma could mean several things; write a decimal point, \
             and no separator of thousands",
            quote(word)
        ),
        Err(_) => refuse!("{} is not a number", quote(word)),
    }
}

/// The start of some input, made fit for a message.
pub fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let text = text.trim_ascii();
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{start:?}{}", if text.len() > SHOWN { "..." } else { "" })
}
