//! Integer and floating-point literals.

use heddle_components::prelude::*;

use super::cursor::Cursor;

impl Cursor<'_> {
    /// A decimal integer of up to 19 digits, in two's complement.
    #[inline(always)]
    pub fn small_integer(&mut self) -> Option<u64> {
        let negative = self.peek() == b'-';
        let (number, end) = self.digits_at(self.at + usize::from(negative))?;
        if matches!(self.byte(end), b'.' | b'x') {
            return None;
        }
        self.seek(end);
        Some(if negative { number.wrapping_neg() } else { number })
    }

    /// An integer of any size, as `count` words from the lowest.
    pub fn integer_words(&mut self, count: usize) -> Option<Vec<u64>> {
        let token = self.peek_word();
        let (digits, radix) = match token {
            [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16),
            [b'-', digits @ ..] | digits => (digits, 10),
        };
        let mut words = vec![0u64; count];
        for &digit in digits {
            multiply_add(&mut words, radix, char::from(digit).to_digit(radix)?);
        }
        match token.first() {
            Some(b'-') => negate(&mut words),
            // LLVM takes the highest bit that is set in `s0x...` for the sign.
            Some(b's') => extend_highest_bit(&mut words),
            _ => {}
        }
        self.advance(token.len());
        (!digits.is_empty()).then_some(words)
    }

    /// The bits of a literal of `x86_fp80`, `fp128` or `ppc_fp128`.
    pub fn foreign_float_bits(&mut self) -> Option<u128> {
        let token = self.peek_word();
        let (prefix, digits) = token.split_at_checked(3)?;
        let number = u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        let bits = match prefix {
            b"0xK" | b"f0x" => number,
            // These have their low word first. A short one has only its high word.
            b"0xL" | b"0xM" if digits.len() == 32 || digits.len() < 16 => number.rotate_left(64),
            _ => return None,
        };
        self.advance(token.len());
        Some(bits)
    }

    /// The bits of a floating-point literal of type `ty`.
    pub fn float_bits(&mut self, ty: Type) -> Option<u64> {
        let in_token = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let length = self.rest().iter().take_while(in_token).count();
        let token = str::from_utf8(&self.rest()[..length]).ok()?;
        let magnitude = token.trim_start_matches(['+', '-']);
        let sign = if token.starts_with('-') { 1 << (ty.bits() - 1) } else { 0 };
        let bits = match token.as_bytes() {
            [b'f', b'0', b'x', ..] => hexadecimal(&token[3..]).filter(|bits| bits & !ty.mask() == 0)?,
            [b'0', b'x', b'H', ..] if ty == Type::F16 => hexadecimal(&token[3..])?,
            [b'0', b'x', b'R', ..] if ty == Type::BF16 => hexadecimal(&token[3..])?,
            _ if magnitude == "inf" => sign | narrow(ty, f64::INFINITY),
            _ if matches!(magnitude, "qnan" | "nan" | "snan") => {
                self.advance(length);
                return Some(sign | self.nan_bits(ty, magnitude == "snan")?);
            }
            _ if magnitude.starts_with("0x") && magnitude.contains(['p', 'P']) => {
                sign | narrow(ty, hexadecimal_float(&magnitude[2..])?)
            }
            // The bits of a `double`, whatever the type.
            [b'0', b'x', ..] => narrow(ty, f64::from_bits(hexadecimal(&token[2..])?)),
            _ if !magnitude.starts_with(|first: char| first.is_ascii_digit()) => return None,
            _ if ty == Type::F32 => token.parse::<f32>().ok()?.to_bits().into(),
            _ => narrow(ty, token.parse().ok()?),
        };
        self.advance(length);
        Some(bits)
    }

    /// A positive NaN, with the payload in parentheses that may stand at the cursor.
    fn nan_bits(&mut self, ty: Type, is_signalling: bool) -> Option<u64> {
        let infinity = narrow(ty, f64::INFINITY);
        let quiet_bit = 1 << (infinity.trailing_zeros() - 1);
        let bits = if is_signalling { infinity } else { infinity | quiet_bit };
        if !self.eat(b'(') {
            // With no bit in its fraction, it would be an infinity.
            return Some(if is_signalling { bits | 1 } else { bits });
        }
        let payload = hexadecimal(str::from_utf8(self.word()).ok()?.strip_prefix("0x")?)?;
        self.eat(b')').then_some(bits | (payload & (quiet_bit - 1)))
    }
}

/// `words = words * factor + addend`, wrapping.
fn multiply_add(words: &mut [u64], factor: u32, addend: u32) {
    let mut carry = u128::from(addend);
    for word in words {
        let sum = u128::from(*word) * u128::from(factor) + carry;
        *word = sum as u64;
        carry = sum >> 64;
    }
}

fn negate(words: &mut [u64]) {
    for word in words.iter_mut() {
        *word = !*word;
    }
    multiply_add(words, 1, 1);
}

fn extend_highest_bit(words: &mut [u64]) {
    if let Some(top) = words.iter().rposition(|&word| word != 0) {
        words[top] |= u64::MAX << words[top].ilog2();
        words[top + 1..].fill(u64::MAX);
    }
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

/// What follows `0x` in a literal such as `0x1.8p3`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len().min(4096) as i32;
    let power = |exponent: i32| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
    // In two steps, since a subnormal's power of two is not a normal number.
    Some(mantissa as f64 * power(exponent / 2) * power(exponent - exponent / 2))
}

/// The bits of `value` in a floating-point type. A NaN keeps its payload, and stays signalling if it was.
fn narrow(ty: Type, value: f64) -> u64 {
    let bits = value.to_bits();
    match ty {
        Type::F64 => bits,
        _ if value.is_nan() => {
            let infinity = narrow(ty, f64::INFINITY);
            let sign = (bits >> 63) << (ty.bits() - 1);
            let payload = (bits << 12) >> (64 - infinity.trailing_zeros());
            sign | infinity | payload.max(1)
        }
        Type::F32 => (value as f32).to_bits().into(),
        Type::F16 => half::f16::from_f64(value).to_bits().into(),
        _ => half::bf16::from_f64(value).to_bits().into(),
    }
}
