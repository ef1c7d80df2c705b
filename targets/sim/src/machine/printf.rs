//! `printf`, as C has it. The values lie in one buffer, each aligned to its size.

use super::caller::Caller;
use super::{Result, stop};
use crate::FailureKind;
use crate::types::{Kind, Type};

/// That a launch may print.
const MAX_BYTES: usize = 64 << 20;
const WIDEST_FIELD: usize = 4096;

#[derive(Default)]
struct Field {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
}

/// The buffer of values, as far as it has been read.
struct Values {
    next_address: u64,
    taken: u64,
}

impl<'p> dyn Caller<'p> + '_ {
    /// Returns how many values it took, as CUDA's does.
    pub fn print(&mut self, format: u64, values: u64, lane: usize) -> Result<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let format = self.string(format, MAX_BYTES, lane)?;
        let mut values = Values { next_address: values, taken: 0 };
        let mut rest = &format[..];
        while let Some(&byte) = rest.split_off_first() {
            let start = rest;
            if byte == b'%'
                && let Some(text) = self.convert(&mut rest, &mut values, lane)?
            {
                self.machine().printed.extend(text);
            } else {
                self.machine().printed.push(byte);
                rest = start;
            }
            if self.machine().printed.len() > MAX_BYTES {
                return stop(FailureKind::Limit, lane, format!("the kernel prints more than {MAX_BYTES} bytes"));
            }
        }
        Ok(values.taken)
    }

    fn next_value(&mut self, values: &mut Values, size: usize, lane: usize) -> Result<u64> {
        let address = values.next_address.checked_next_multiple_of(size as u64).unwrap_or(0);
        values.next_address = address.wrapping_add(size as u64);
        values.taken += 1;
        self.peek(address, size, lane)
    }

    /// A width or a precision.
    fn amount(&mut self, rest: &mut &[u8], values: &mut Values, lane: usize) -> Result<i32> {
        if !span(rest, b"*").is_empty() {
            return self.next_value(values, 4, lane).map(|value| value as i32);
        }
        let digits = span(rest, b"0123456789").iter();
        Ok(digits.fold(0i32, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into())))
    }

    /// The text for what follows a percent sign, unless that is no conversion.
    fn convert(&mut self, rest: &mut &[u8], values: &mut Values, lane: usize) -> Result<Option<Vec<u8>>> {
        let mut field = Field { flags: span(rest, b"-+ #0").to_vec(), ..Field::default() };
        let width = self.amount(rest, values, lane)?;
        if width < 0 {
            field.flags.push(b'-');
        }
        field.width = (width.unsigned_abs() as usize).min(WIDEST_FIELD);
        if !span(rest, b".").is_empty() {
            // A negative one counts as none.
            let precision = usize::try_from(self.amount(rest, values, lane)?).ok();
            field.precision = precision.map(|precision| precision.min(WIDEST_FIELD));
        }
        let bits = match span(rest, b"hlzjt") {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        let Some(&letter) = rest.split_off_first() else { return Ok(None) };
        let mut text = match letter {
            b'%' => vec![b'%'],
            b'c' => field.pad("", &[self.next_value(values, 4, lane)? as u8], false),
            b's' => match self.next_value(values, 8, lane)? {
                0 => field.pad("", b"(null)", false),
                address => field.pad("", &self.string(address, field.precision.unwrap_or(MAX_BYTES), lane)?, false),
            },
            b'p' => field.pad("0x", format!("{:x}", self.next_value(values, 8, lane)?).as_bytes(), false),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let ty = Type::scalar(if matches!(letter, b'd' | b'i') { Kind::Signed } else { Kind::Unsigned }, bits);
                field.integer(letter, ty.integer(self.next_value(values, ty.bytes().max(4), lane)?))
            }
            _ if b"fega".contains(&letter.to_ascii_lowercase()) => {
                field.float(letter.to_ascii_lowercase(), f64::from_bits(self.next_value(values, 8, lane)?))
            }
            _ => return Ok(None),
        };
        if letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Ok(Some(text))
    }
}

/// Takes the leading bytes that are among `allowed`.
fn span<'t>(rest: &mut &'t [u8], allowed: &[u8]) -> &'t [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| allowed.contains(byte)).count());
    *rest = after;
    taken
}

impl Field {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.has(b'+') {
            "+"
        } else if self.has(b' ') {
            " "
        } else {
            ""
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        if self.has(b'-') {
            [prefix.as_bytes(), body, &fill(b' ')].concat()
        } else if takes_zeros && self.has(b'0') {
            [prefix.as_bytes(), &fill(b'0'), body].concat()
        } else {
            [&fill(b' '), prefix.as_bytes(), body].concat()
        }
    }

    fn integer(&self, letter: u8, value: i128) -> Vec<u8> {
        let size = value.unsigned_abs();
        let least = self.precision.unwrap_or(1);
        let digits = match letter {
            _ if size == 0 && least == 0 => String::new(),
            b'o' => format!("{size:0least$o}"),
            b'x' | b'X' => format!("{size:0least$x}"),
            _ => format!("{size:0least$}"),
        };
        let prefix = match letter {
            b'd' | b'i' => self.sign(value < 0),
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            b'x' | b'X' if self.has(b'#') && size != 0 => "0x",
            _ => "",
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, letter: u8, value: f64) -> Vec<u8> {
        let sign = self.sign(value.is_sign_negative());
        let size = value.abs();
        let precision = self.precision.unwrap_or(6);
        if !value.is_finite() {
            return self.pad(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let scientific = |precision: usize| {
            let text = format!("{size:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or_default())
        };
        let with_exponent = |(digits, exponent): (String, i32)| (digits, format!("e{exponent:+03}"));
        let fixed = |precision: usize| (format!("{size:.precision$}"), String::new());
        let (mut digits, suffix) = match letter {
            b'f' => fixed(precision),
            b'e' => with_exponent(scientific(precision)),
            b'a' => self.hexadecimal(size),
            _ => match scientific(precision.max(1) - 1) {
                (_, exponent @ -4..) if exponent < precision.max(1) as i32 => {
                    fixed((precision.max(1) as i32 - 1 - exponent) as usize)
                }
                number => with_exponent(number),
            },
        };
        let is_trimmed = if letter == b'a' { self.precision.is_none() } else { letter == b'g' && !self.has(b'#') };
        if is_trimmed && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        self.pad(&format!("{sign}{}", if letter == b'a' { "0x" } else { "" }), (digits + &suffix).as_bytes(), true)
    }

    /// The digits and the exponent of `%a`.
    fn hexadecimal(&self, size: f64) -> (String, String) {
        const FRACTION_DIGITS: usize = 13;
        let places = self.precision.unwrap_or(FRACTION_DIGITS);
        let kept = places.min(FRACTION_DIGITS);
        let biased_exponent = size.to_bits() >> 52;
        let mantissa = size.to_bits() - (biased_exponent.saturating_sub(1) << 52);
        let last_place = 1u64 << (4 * (FRACTION_DIGITS - kept));
        let rounded = (mantissa as f64 / last_place as f64).round_ties_even() as u64;
        let mut digits = format!("{rounded:0width$x}", width = kept + 1) + &"0".repeat(places - kept);
        if places > 0 {
            digits.insert(1, '.');
        }
        let exponent = if size == 0.0 { 0 } else { biased_exponent.max(1) as i64 - 1023 };
        (digits, format!("p{exponent:+}"))
    }
}
