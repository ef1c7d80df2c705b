//! Constants: keywords, aggregates and expressions, and the flags that expressions share with instructions.

use heddle_components::prelude::*;

use super::characters::unescape;
use super::cursor::Cursor;
use super::parser::Parser;
use crate::model::constant::{Constant, ConstantKind, Operation};
use crate::model::opcodes::{binary_op, cast_op};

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
        // A type or an operand usually comes next, and its first letters rule out every flag.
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
}

impl Parser<'_> {
    fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    pub fn constant(&mut self, ty: Type) -> Result<Constant> {
        let start = self.at;
        let types = &self.input.program.types;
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
            b'@' => Some(ConstantKind::Global(self.cursor.entry(&self.input.contents().names)?)),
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
        let Some(kind) = kind else {
            self.at = start;
            return Err(self.expected(&format!("a value of type {}", types.name(ty))));
        };
        Ok(Constant { ty, kind })
    }

    fn literal(&mut self, ty: Type) -> Option<ConstantKind> {
        if ty.is_int() && ty.bits() <= 64 {
            let bits = self.small_integer().or_else(|| Some(self.integer_words(1)?[0]));
            bits.map(ConstantKind::Bits)
        } else if ty.is_int() {
            self.integer_words(ty.bits().div_ceil(64) as usize).map(ConstantKind::Words)
        } else if ty.is_float() {
            self.float_bits(ty).map(ConstantKind::Bits)
        } else {
            let bits_type = self.input.layout().foreign_bits(ty).filter(|bits| bits.is_int())?;
            let bits = self.foreign_float_bits()?;
            Some(Constant::foreign_float(bits_type, bits as u64, (bits >> 64) as u64))
        }
    }

    /// Of the struct, array or vector whose bracket is at the cursor.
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
            _ if let Some(op) = binary_op(word) => Operation::Binary(op, flags),
            _ if let Some(op) = cast_op(word) => {
                self.expect(b'(')?;
                let operand = self.typed_constant()?;
                self.expect_word(b"to")?;
                let fits = self.ty()? == ty;
                self.expect(b')')?;
                return Ok(fits.then(|| ConstantKind::Expression(Operation::Cast(op), vec![operand])));
            }
            _ => return Ok(None),
        };
        self.expect(b'(')?;
        Ok(Some(ConstantKind::Expression(operation, self.constants_until(b')')?)))
    }
}
