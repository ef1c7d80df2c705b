//! Literals, aggregates and constant expressions.

use heddle_components::prelude::*;

use super::Parser;
use super::cursor::{Cursor, unescape};
use crate::constant::{Constant, ConstantKind, Operation};

pub fn cast_op(word: &[u8]) -> Option<Op> {
    Some(match word {
        b"sext" => Op::SExt,
        b"zext" => Op::ZExt,
        b"trunc" => Op::Trunc,
        b"bitcast" => Op::Bitcast,
        b"addrspacecast" => Op::SpaceCast,
        b"ptrtoint" | b"ptrtoaddr" => Op::PtrToInt,
        b"inttoptr" => Op::IntToPtr,
        b"fptrunc" => Op::FTrunc,
        b"fpext" => Op::FExt,
        b"fptoui" => Op::FToU,
        b"fptosi" => Op::FToS,
        b"uitofp" => Op::UToF,
        b"sitofp" => Op::SToF,
        _ => return None,
    })
}

pub fn binary_op(word: &[u8]) -> Option<Op> {
    Some(match word {
        b"add" => Op::Add,
        b"sub" => Op::Sub,
        b"mul" => Op::Mul,
        b"udiv" => Op::UDiv,
        b"sdiv" => Op::SDiv,
        b"urem" => Op::URem,
        b"srem" => Op::SRem,
        b"shl" => Op::Shl,
        b"lshr" => Op::LShr,
        b"ashr" => Op::AShr,
        b"and" => Op::And,
        b"or" => Op::Or,
        b"xor" => Op::Xor,
        b"fadd" => Op::FAdd,
        b"fsub" => Op::FSub,
        b"fmul" => Op::FMul,
        b"fdiv" => Op::FDiv,
        b"frem" => Op::FRem,
        _ => return None,
    })
}

/// Whether a constant can start with this word.
pub fn is_constant_word(word: &[u8]) -> bool {
    match word {
        b"null" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer" | b"c" | b"splat" | b"none" => true,
        b"getelementptr" | b"icmp" | b"fcmp" | b"select" | b"blockaddress" | b"dso_local_equivalent" => true,
        b"extractelement" | b"insertelement" | b"shufflevector" => true,
        b"no_cfi" | b"inf" | b"qnan" | b"snan" | b"nan" | [b'u' | b's' | b'f', b'0', b'x', ..] => true,
        _ => cast_op(word).or_else(|| binary_op(word)).is_some(),
    }
}

impl Cursor<'_> {
    /// Any run of flags such as `nsw` and `fast`.
    #[inline(always)]
    pub fn flags(&mut self) -> Flags {
        match (self.peek(), self.byte(self.at + 1)) {
            (b'n' | b'e' | b'a' | b'r' | b'c', _) | (b'i', b'n') | (b'f' | b's', b'a') | (b'd', b'i') => {
                self.some_flags()
            }
            _ => Flags::empty(),
        }
    }

    fn some_flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        loop {
            let word = self.peek_word();
            flags |= match word {
                b"nsw" | b"nusw" => Flags::NSW,
                b"nuw" => Flags::NUW,
                b"inbounds" => Flags::INBOUNDS | Flags::NSW,
                b"contract" => Flags::CONTRACT,
                b"exact" => Flags::EXACT,
                b"disjoint" => Flags::DISJOINT,
                b"nneg" => Flags::NNEG,
                b"nnan" => Flags::NNAN,
                b"ninf" => Flags::NINF,
                b"nsz" => Flags::NSZ,
                b"arcp" => Flags::ARCP,
                b"afn" => Flags::AFN,
                b"reassoc" => Flags::REASSOC,
                b"fast" => Flags::FAST,
                b"samesign" => Flags::empty(),
                _ => return flags,
            };
            self.advance(word.len());
        }
    }

    /// The condition of an `icmp` or an `fcmp`.
    pub fn condition(&mut self, op: Op) -> Result<u8> {
        let word = self.peek_word();
        let cond = match op {
            Op::ICmp => Cond::from_word(word).map(|cond| cond as u8),
            _ => FloatCond::from_word(word).map(|cond| cond as u8),
        };
        let cond = cond.ok_or_else(|| self.expected("a condition"))?;
        self.advance(word.len());
        Ok(cond)
    }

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
        let word = self.peek_word();
        let (digits, radix, negative) = match word {
            [b'-', digits @ ..] => (digits, 10, true),
            [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16, false),
            digits => (digits, 10, false),
        };
        let mut words = vec![0u64; count];
        for &digit in digits {
            let mut carry = u128::from(char::from(digit).to_digit(radix)?);
            for word in &mut words {
                carry += u128::from(*word) * u128::from(radix);
                (*word, carry) = (carry as u64, carry >> 64);
            }
        }
        if negative {
            let mut carry = true;
            words.iter_mut().for_each(|word| (*word, carry) = (!*word).overflowing_add(carry.into()));
        }
        // LLVM takes the highest bit that is set in `s0x...` for the sign.
        if let (Some(b's'), Some(top)) = (word.first(), words.iter().rposition(|&word| word != 0)) {
            words[top] |= u64::MAX << words[top].ilog2();
            words[top + 1..].fill(u64::MAX);
        }
        self.advance(word.len());
        (!digits.is_empty()).then_some(words)
    }

    /// The low and the high word of a literal of `x86_fp80`, `fp128` or `ppc_fp128`.
    fn foreign_float_words(&mut self) -> Option<(u64, u64)> {
        let word = self.peek_word();
        let (prefix, digits) = word.split_at_checked(3)?;
        let number = u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        let words = match prefix {
            b"0xK" | b"f0x" => (number as u64, (number >> 64) as u64),
            // These have their low word first.
            b"0xL" | b"0xM" if digits.len() == 32 => ((number >> 64) as u64, number as u64),
            b"0xL" | b"0xM" if digits.len() < 16 => (0, number as u64),
            _ => return None,
        };
        self.advance(word.len());
        Some(words)
    }

    /// The bits of a floating-point literal of type `ty`.
    pub fn float_bits(&mut self, ty: Type) -> Option<u64> {
        let in_token = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let length = self.rest().iter().take_while(in_token).count();
        let token = str::from_utf8(&self.rest()[..length]).ok()?;
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let (sign, magnitude) =
            (u64::from(token.starts_with('-')) << (ty.bits() - 1), token.trim_start_matches(['+', '-']));
        let infinity = narrow(ty, f64::INFINITY);
        let quiet = (infinity & infinity.wrapping_neg()) >> 1;
        let bits = match (token.as_bytes(), magnitude) {
            ([b'f', b'0', b'x', ..], _) => hex(&token[3..]).filter(|bits| bits & !ty.mask() == 0)?,
            ([b'0', b'x', b'H', ..], _) if ty == Type::F16 => hex(&token[3..])?,
            ([b'0', b'x', b'R', ..], _) if ty == Type::BF16 => hex(&token[3..])?,
            (_, "inf") => sign | infinity,
            (_, "qnan" | "nan" | "snan") => {
                let bits = sign | infinity | if magnitude == "snan" { 0 } else { quiet };
                self.advance(length);
                if !self.eat(b'(') {
                    return Some(bits | u64::from(magnitude == "snan"));
                }
                let payload = hex(str::from_utf8(self.word()).ok()?.strip_prefix("0x")?)?;
                return self.eat(b')').then_some(bits | payload & (quiet - 1));
            }
            _ if magnitude.starts_with("0x") && magnitude.contains(['p', 'P']) => {
                sign | narrow(ty, hexadecimal_float(&magnitude[2..])?)
            }
            ([b'0', b'x', ..], _) => narrow(ty, f64::from_bits(hex(&token[2..])?)),
            _ if !magnitude.starts_with(|first: char| first.is_ascii_digit()) => return None,
            _ if ty == Type::F32 => token.parse::<f32>().ok()?.to_bits().into(),
            _ => narrow(ty, token.parse().ok()?),
        };
        self.advance(length);
        Some(bits)
    }
}

/// What follows `0x` in a literal such as `0x1.8p3`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len().min(4096) as i32;
    let power = |exponent: i32| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
    Some(mantissa as f64 * power(exponent / 2) * power(exponent - exponent / 2))
}

/// The bits of `value` in a floating-point type. A NaN keeps its payload, and stays signalling if it was.
fn narrow(ty: Type, value: f64) -> u64 {
    let bits = value.to_bits();
    match ty {
        Type::F64 => bits,
        _ if value.is_nan() => {
            let infinity = narrow(ty, f64::INFINITY);
            let fraction = infinity.trailing_zeros();
            bits >> 63 << (ty.bits() - 1) | infinity | (bits << 12 >> (64 - fraction)).max(1)
        }
        Type::F32 => (value as f32).to_bits().into(),
        Type::F16 => half::f16::from_f64(value).to_bits().into(),
        _ => half::bf16::from_f64(value).to_bits().into(),
    }
}

impl Parser<'_> {
    fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    pub fn constant(&mut self, ty: Type) -> Result<Constant> {
        let (start, types) = (self.at, &self.input.program.types);
        let word = self.peek_word();
        let keyword = match word {
            b"zeroinitializer" => Some(ConstantKind::Zero),
            b"none" if types.leaf_count(ty) == 0 => Some(ConstantKind::Zero),
            b"null" if ty.is_ptr() => Some(ConstantKind::Zero),
            b"undef" | b"poison" => Some(ConstantKind::Undef),
            b"true" | b"false" if ty == Type::I1 => Some(ConstantKind::Bits((word == b"true").into())),
            _ => None,
        };
        if let Some(kind) = keyword {
            self.advance(word.len());
            return Ok(Constant { ty, kind });
        }
        let kind = match self.peek() {
            b'@' => Some(ConstantKind::Global(self.cursor.entry(self.input.contents())?)),
            b'{' | b'[' | b'<' => {
                let members = self.nested(Self::members)?;
                return Constant::members(types, ty, members).map_err(|error| self.place(start, error));
            }
            b'c' if word.len() == 1 => {
                self.advance(1);
                let bytes = unescape(self.raw_string()?).into_owned();
                return Constant::data(self.input.layout(), ty, 1, bytes).map_err(|error| self.place(start, error));
            }
            _ => match self.literal(ty) {
                None => self.nested(|this| this.expression(ty, start))?,
                literal => literal,
            },
        };
        kind.map(|kind| Constant { ty, kind }).ok_or_else(|| {
            self.at = start;
            self.expected(&format!("a value of type {}", types.name(ty)))
        })
    }

    fn literal(&mut self, ty: Type) -> Option<ConstantKind> {
        match ty.is_int().then(|| ty.bits()) {
            Some(..=64) => self.small_integer().or_else(|| Some(self.integer_words(1)?[0])).map(ConstantKind::Bits),
            Some(bits) => self.integer_words(bits.div_ceil(64) as usize).map(ConstantKind::Words),
            None if ty.is_float() => self.float_bits(ty).map(ConstantKind::Bits),
            None => {
                let bits = self.input.layout().foreign_bits(ty).filter(|bits| bits.is_int())?;
                let (low, high) = self.foreign_float_words()?;
                Some(Constant::foreign_float(bits, low, high))
            }
        }
    }

    fn members(&mut self) -> Result<Vec<Constant>> {
        let open = self.peek();
        self.advance(1);
        let mut ahead = self.cursor;
        // `<{` opens a packed struct, since a vector's lane cannot have a struct type; `<{...}* ...>` aside.
        let packed = open == b'<' && ahead.peek() == b'{' && ahead.skip_group().is_ok() && ahead.peek() == b'>';
        if packed {
            self.advance(1);
        }
        let members = self.constants_until(match open {
            b'[' => b']',
            b'<' if !packed => b'>',
            _ => b'}',
        })?;
        if packed {
            self.expect(b'>')?;
        }
        Ok(members)
    }

    fn constants_until(&mut self, close: u8) -> Result<Vec<Constant>> {
        let mut constants = Vec::new();
        while !self.eat(close) {
            if !constants.is_empty() {
                self.expect(b',')?;
            }
            self.eat_word(b"inrange");
            constants.push(self.typed_constant()?);
        }
        Ok(constants)
    }

    /// `None` where the text at `start` is no expression.
    fn expression(&mut self, ty: Type, start: usize) -> Result<Option<ConstantKind>> {
        self.at = start;
        let word = self.word();
        let flags = self.flags();
        let operation = match word {
            b"dso_local_equivalent" | b"no_cfi" => return Ok(Some(self.constant(ty)?.kind)),
            b"blockaddress" => return Err(self.place(start, Error::unsupported("`blockaddress` is not supported"))),
            b"splat" if ty.is_vector() => {
                self.expect(b'(')?;
                let lane = self.typed_constant()?;
                self.expect(b')')?;
                return Ok((lane.ty == ty.scalar()).then(|| ConstantKind::Splat(Box::new(lane))));
            }
            b"getelementptr" => {
                if self.eat_word(b"inrange") {
                    self.skip_group()?;
                }
                self.expect(b'(')?;
                let operation = Operation::Address(self.value_type()?, flags);
                self.expect(b',')?;
                return Ok(Some(ConstantKind::Expression(operation, self.constants_until(b')')?)));
            }
            b"icmp" => Operation::Compare(Op::ICmp, self.condition(Op::ICmp)?),
            b"fcmp" => Operation::Compare(Op::FCmp, self.condition(Op::FCmp)?),
            b"select" => Operation::Select,
            b"extractelement" => Operation::ExtractLane,
            b"insertelement" => Operation::InsertLane,
            b"shufflevector" => Operation::Shuffle,
            _ => match (cast_op(word), binary_op(word)) {
                (Some(op), _) => {
                    self.expect(b'(')?;
                    let operand = self.typed_constant()?;
                    self.expect_word(b"to")?;
                    let fits = self.ty()? == ty;
                    self.expect(b')')?;
                    return Ok(fits.then(|| ConstantKind::Expression(Operation::Cast(op), vec![operand])));
                }
                (_, Some(op)) => Operation::Binary(op, flags),
                _ => return Ok(None),
            },
        };
        self.expect(b'(')?;
        Ok(Some(ConstantKind::Expression(operation, self.constants_until(b')')?)))
    }
}
