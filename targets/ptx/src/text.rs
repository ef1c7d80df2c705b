//! Printing bytes without `format!`.

use std::borrow::Cow;

/// Appends each item to a `Vec<u8>`.
macro_rules! put {
    ($out:expr, $($item:expr),+ $(,)?) => {{
        $($crate::text::Put::put($item, $out);)+
    }};
}
pub(super) use put;

pub trait Put {
    fn put(self, out: &mut Vec<u8>);
}

impl Put for &str {
    #[inline(always)]
    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

impl Put for u64 {
    #[inline]
    fn put(mut self, out: &mut Vec<u8>) {
        if self < 100_000_000 {
            // The digits gather in one word, so that the copy has a fixed size.
            let mut rest = self as u32;
            let mut word = 0u64;
            let mut count = 0;
            loop {
                word = word << 8 | u64::from(b'0' + (rest % 10) as u8);
                count += 1;
                rest /= 10;
                if rest == 0 {
                    break;
                }
            }
            let end = out.len() + count;
            out.extend_from_slice(&word.to_le_bytes());
            return out.truncate(end);
        }
        let start = out.len();
        while self != 0 {
            out.push(b'0' + (self % 10) as u8);
            self /= 10;
        }
        out[start..].reverse();
    }
}

impl Put for u32 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        u64::from(self).put(out);
    }
}

impl Put for usize {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        (self as u64).put(out);
    }
}

impl Put for i64 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        if self < 0 {
            out.push(b'-');
        }
        self.unsigned_abs().put(out);
    }
}

/// A word of a mnemonic with its dot, or nothing for an empty word.
#[derive(Clone, Copy)]
pub struct Qualifier(pub &'static str);

impl Put for Qualifier {
    fn put(self, out: &mut Vec<u8>) {
        if !self.0.is_empty() {
            put!(out, ".", self.0);
        }
    }
}

/// A number, and how many hexadecimal digits to give it.
#[derive(Clone, Copy)]
pub struct Hex(pub u64, pub u32);

impl Put for Hex {
    fn put(self, out: &mut Vec<u8>) {
        let Self(number, digits) = self;
        let digit_at = |place: u32| b"0123456789ABCDEF"[(number >> (place * 4)) as usize & 15];
        out.extend((0..digits).rev().map(digit_at));
    }
}

/// `+N` after an address, or nothing for 0.
#[derive(Clone, Copy)]
pub struct Offset(pub i64);

impl Put for Offset {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        if self.0 != 0 {
            put!(out, "+", self.0);
        }
    }
}

/// A symbol's name as a PTX identifier. A dot becomes `_$_`, as in LLVM, and any other stray byte `_$` and its code.
pub fn identifier(name: &str) -> Cow<'_, str> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'$');
    let starts_badly = matches!(name, "" | "_" | "$" | "WARP_SZ" | "function_name" | "inlined_at")
        || name.as_bytes()[0].is_ascii_digit();
    // Without an early exit, the loop is vectorised.
    if !starts_badly && name.bytes().fold(true, |all, byte| all & allowed(byte)) {
        return Cow::Borrowed(name);
    }
    let mut out = Vec::from(if starts_badly { "_$" } else { "" });
    for byte in name.bytes() {
        match byte {
            _ if allowed(byte) => out.push(byte),
            b'.' => put!(&mut out, "_$_"),
            _ => put!(&mut out, "_$", Hex(byte.into(), 2)),
        }
    }
    Cow::Owned(out.into_iter().map(char::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        for number in [0, 7, 10, 99_999_999, 100_000_000, -1, i64::MAX, i64::MIN] {
            let mut out = Vec::new();
            number.put(&mut out);
            assert_eq!(out, number.to_string().as_bytes());
        }
    }

    #[test]
    fn names_become_identifiers() {
        for (name, expected) in
            [("k$1", "k$1"), (".str.1", "_$_str_$_1"), ("0", "_$0"), ("_", "_$_"), ("a b", "a_$20b")]
        {
            assert_eq!(identifier(name), expected);
        }
    }
}
