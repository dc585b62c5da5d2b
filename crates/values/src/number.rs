//! Exact decimal numbers.

use std::fmt::{self, Write};

use arrow_buffer::i256;

use crate::{Misread, parse_number};

/// As many as Arrow's widest decimal holds.
const MAX_DIGITS: usize = 76;
/// Well past the range of a float.
const MAX_MAGNITUDE: i64 = 1000;
/// Infinity is a 1 of a magnitude that no finite number has, so it orders without special cases.
const INFINITE_MAGNITUDE: i32 = 2000;

/// A decimal number, held exactly as `0.DIGITS × 10^magnitude`, or an infinity.
#[derive(Debug, Clone, Copy)]
pub struct Number {
    negative: bool,
    /// ASCII, with no zero at either end.
    digits: [u8; MAX_DIGITS],
    len: usize,
    magnitude: i32,
    places: i32,
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        (self.negative, self.magnitude, self.digits())
            == (other.negative, other.magnitude, other.digits())
    }
}

impl Number {
    const ZERO: Self =
        Self { negative: false, digits: [b'0'; MAX_DIGITS], len: 0, magnitude: 0, places: 0 };

    /// The integer that the ASCII `digits` spell, times `10^exponent`.
    pub(crate) fn new(
        negative: bool,
        digits: impl Iterator<Item = u8>,
        exponent: i64,
    ) -> Result<Self, Misread> {
        let mut number = Self::ZERO;
        number.places = exponent.saturating_neg().clamp(0, MAX_MAGNITUDE) as i32;
        let mut count = 0;
        for digit in digits.skip_while(|&digit| digit == b'0') {
            count += 1;
            if digit != b'0' {
                if count > MAX_DIGITS {
                    return Err(Misread::unfit("has more than 76 significant digits"));
                }
                number.digits[count - 1] = digit;
                number.len = count;
            }
        }
        if count > 0 {
            let magnitude = exponent.saturating_add(count as i64);
            if !(-MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&magnitude) {
                return Err(Misread::unfit("is outside the range of numbers, 1e-1000 to 1e1000"));
            }
            (number.negative, number.magnitude) = (negative, magnitude as i32);
        }
        Ok(number)
    }

    pub(crate) fn infinity(negative: bool) -> Self {
        let mut number = Self { negative, len: 1, magnitude: INFINITE_MAGNITUDE, ..Self::ZERO };
        number.digits[0] = b'1';
        number
    }

    /// `unscaled × 10^-scale`, as Arrow holds decimals.
    pub(crate) fn from_scaled(unscaled: i256, scale: i8) -> Result<Self, Misread> {
        let from_text = |text: &str| {
            let digits = text.bytes().filter(u8::is_ascii_digit);
            Self::new(unscaled.is_negative(), digits, -i64::from(scale))
        };
        match unscaled.to_i128() {
            Some(small) => from_text(itoa::Buffer::new().format(small)),
            None => from_text(&unscaled.to_string()),
        }
    }

    /// The shortest decimal that reads back as `value`, so that 0.1 is one number at any width.
    /// A whole float in the range of the integer types keeps its exact value instead: its
    /// shortest spelling may be another integer.
    pub(crate) fn from_float<F: Into<f64> + fmt::LowerExp + Copy>(
        value: F,
    ) -> Result<Self, Misread> {
        let wide: f64 = value.into();
        if wide.fract() == 0.0 && wide.abs() <= u64::MAX as f64 {
            return Self::from_scaled(i256::from_i128(wide as i128), 0);
        }
        Self::from_printed(format_args!("{value:e}"))
    }

    /// Reads what Rust prints for a float, with no allocation.
    pub(crate) fn from_printed(float: fmt::Arguments<'_>) -> Result<Self, Misread> {
        let mut buffer = [0; MAX_DIGITS + 16];
        let mut cursor = std::io::Cursor::new(&mut buffer[..]);
        let written = std::io::Write::write_fmt(&mut cursor, float).map(|()| cursor.position());
        let text = written.ok().and_then(|len| str::from_utf8(&buffer[..len as usize]).ok());
        parse_number(text.unwrap_or_default(), Some('.'))
    }

    /// Whether the number is below zero.
    pub fn is_negative(&self) -> bool {
        self.negative
    }

    /// Whether the number is not an infinity.
    pub fn is_finite(&self) -> bool {
        self.magnitude != INFINITE_MAGNITUDE
    }

    /// The significant digits, in ASCII, with no zero at either end. Zero has none.
    pub fn digits(&self) -> &[u8] {
        &self.digits[..self.len]
    }

    /// The power of ten that `0.DIGITS` is multiplied by: within ±1000, or 2000 for infinity.
    pub fn magnitude(&self) -> i32 {
        self.magnitude
    }

    /// The decimal places that the number was written with, trailing zeros included.
    pub(crate) fn places_written(&self) -> i32 {
        self.places
    }

    /// The decimal places that the number needs; negative for multiples of ten.
    pub fn places(&self) -> i32 {
        self.len as i32 - self.magnitude
    }

    /// The number times `10^scale`, cut towards zero. `None` past 76 digits.
    pub fn scaled(&self, scale: i32) -> Option<i256> {
        let whole_digits = if self.len == 0 { 0 } else { (self.magnitude + scale).max(0) as usize };
        // Digits past `len` are zeros, and 18 of them at a time fit an i64.
        let size = self.digits.get(..whole_digits)?.chunks(18).fold(i256::ZERO, |sum, chunk| {
            let part = chunk.iter().fold(0, |part, digit| part * 10 + i64::from(digit - b'0'));
            sum * i256::from(10_i64.pow(chunk.len() as u32)) + i256::from(part)
        });
        Some(if self.negative { -size } else { size })
    }

    /// The number as an integer, if it is whole and fits.
    pub(crate) fn to_integer(self) -> Option<i128> {
        if self.places() > 0 { None } else { self.scaled(0)?.to_i128() }
    }
}

/// Plain digits, with no exponent and no needless zero, or as many places as a precision asks for.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.negative {
            out.write_char('-')?;
        }
        if !self.is_finite() {
            return out.write_str("inf");
        }
        let places = self.places().max(out.precision().unwrap_or(0) as i32);
        for at in (self.magnitude - 1).min(0)..self.magnitude + places {
            if at == self.magnitude {
                out.write_char('.')?;
            }
            let digit = usize::try_from(at).ok().and_then(|at| self.digits().get(at));
            out.write_char(digit.map_or('0', |&digit| char::from(digit)))?;
        }
        Ok(())
    }
}
