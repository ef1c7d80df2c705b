//! The instructions on integers and predicates.

use super::{Decoder, Markable};
use crate::cubin::instruction::*;
use crate::types::{Kind, Type};

pub fn integer_type(is_signed: bool, bits: u8) -> Type {
    Type::scalar(if is_signed { Kind::Signed } else { Kind::Unsigned }, bits)
}

impl Decoder {
    pub(super) fn integer(&mut self) -> Option<Integer> {
        match self.operation() {
            0x010 | 0x011 | 0x024 | 0x025 | 0x027 | 0x036 => self.sum(),
            0x003 | 0x004 | 0x00c | 0x01c => self.on_predicates(),
            _ => self.on_words(),
        }
    }

    fn sum(&mut self) -> Option<Integer> {
        let operation = self.operation();
        let mut words = [1, 1];
        let op = match operation {
            0x036 => {
                self.name("VIADD", Unit::Multiplier);
                self.gives(1);
                self.takes_operands([1, 1, 0], Markable::No)?;
                return Some(Integer::Add { has_carry: false });
            }
            0x010 => {
                self.name("IADD3", Unit::Logic);
                Integer::Add { has_carry: self.flag(74, "X") }
            }
            0x011 => {
                self.name("LEA", Unit::Logic);
                let is_high = self.flag(80, "HI");
                self.flag(74, "X");
                Integer::AddShifted { is_high, extends_sign: self.flag(73, "SX32") }
            }
            _ => {
                let (name, unit, part) = match operation {
                    0x024 => ("IMAD", Unit::Multiplier, Product::Low),
                    0x025 => ("IMAD.WIDE", Unit::WideMultiplier, Product::Whole),
                    _ => ("IMAD.HI", Unit::WideMultiplier, Product::High),
                };
                self.name(name, unit);
                words = [1 + u8::from(part == Product::Whole), 1 + u8::from(part != Product::Low)];
                Integer::Multiply { is_signed: self.signedness(73), has_carry: self.flag(74, "X"), part }
            }
        };
        self.gives(words[0]);
        self.gives_predicate(81);
        let marks = match operation {
            0x010 => Markable::Integers,
            0x011 => Markable::OnlyB,
            _ => Markable::NotA,
        };
        self.takes_operands([1, 1, words[1]], marks)?;
        self.takes_predicate(87);
        if operation == 0x011 {
            self.takes_field(75, 5);
        }
        // A second carry, in or out, is not known.
        (operation != 0x010 || (self.field(77, 4) == 15 && self.field(84, 3) == 7)).then_some(op)
    }

    fn on_predicates(&mut self) -> Option<Integer> {
        Some(match self.operation() {
            0x003 => {
                self.name("P2R", Unit::Logic);
                self.gives(1);
                self.takes(Operand::Predicates);
                self.takes_operands([1, 1, 0], Markable::No)?;
                Integer::FromPredicates
            }
            0x004 => {
                self.name("R2P", Unit::Logic);
                self.instruction.results.push(Operand::Predicates);
                self.takes_operands([1, 1, 0], Markable::No)?;
                self.takes(Operand::Predicates);
                Integer::ToPredicates
            }
            0x00c => {
                self.name("ISETP", Unit::Logic);
                let outcomes = self.comparison(false)?;
                let is_signed = self.signedness(73);
                let comparison = self.joined(outcomes, 74)?;
                let is_upper = self.flag(72, "EX");
                self.takes_operands([1, 1, 0], Markable::No)?;
                self.takes_predicate(87);
                if is_upper {
                    self.takes_predicate(68);
                }
                Integer::Compare { comparison, is_signed, is_upper }
            }
            _ => {
                self.name("PLOP3.LUT", Unit::Logic);
                self.gives_predicate(81);
                [87, 77, 68].into_iter().for_each(|at| self.takes_predicate(at));
                self.takes(Operand::Immediate(self.field(72, 5) << 3 | self.field(64, 3)));
                (self.field(84, 3) == 7).then_some(Integer::PredicateLogic)?
            }
        })
    }

    fn on_words(&mut self) -> Option<Integer> {
        const B: [u8; 3] = [0, 1, 0];
        const AB: [u8; 3] = [1, 1, 0];
        const ABC: [u8; 3] = [1, 1, 1];
        let operation = self.operation();
        let (name, unit, widths) = match operation {
            0x002 => ("MOV", Unit::Logic, B),
            0x007 => ("SEL", Unit::Logic, AB),
            0x012 => ("LOP3.LUT", Unit::Logic, ABC),
            0x013 => ("IABS", Unit::Logic, B),
            0x016 => ("PRMT", Unit::Logic, ABC),
            0x019 => ("SHF", Unit::Logic, ABC),
            0x01a => ("SGXT", Unit::Logic, AB),
            0x01b => ("BMSK", Unit::Logic, AB),
            0x026 => ("IDP", Unit::Multiplier, ABC),
            0x046 => ("VIADDMNMX", Unit::Logic, ABC),
            0x048 => ("VIMNMX", Unit::Logic, AB),
            0x100 => ("FLO", Unit::Function, B),
            0x101 => ("BREV", Unit::Function, B),
            0x109 => ("POPC", Unit::Function, B),
            _ => return None,
        };
        self.name(name, unit);
        self.gives(1);
        self.takes_operands(widths, if operation == 0x046 { Markable::NotA } else { Markable::No })?;
        if matches!(operation, 0x007 | 0x046 | 0x048) {
            self.takes_predicate(87);
        }
        Some(match operation {
            0x002 => Integer::Move,
            0x007 => Integer::Select,
            0x012 => {
                self.gives_predicate(81);
                self.takes_field(72, 8);
                self.takes_predicate(87);
                Integer::Logic
            }
            0x013 => Integer::Absolute,
            0x016 => Integer::Permute(self.choice(72, 3, &["", "F4E", "B4E", "RC8", "ECL", "ECR", "RC16"])?),
            0x019 => {
                let is_right = self.choice(76, 1, &["L", "R"])? == 1;
                let wraps = self.flag(75, "W");
                let ty = self.choice(73, 2, &["S64", "U64", "S32", "U32"])?;
                Integer::Shift {
                    is_right,
                    wraps,
                    ty: integer_type(ty % 2 == 0, 64 >> (ty / 2)),
                    is_high: self.flag(80, "HI"),
                }
            }
            0x01a => Integer::Extend { wraps: self.flag(75, "W"), is_signed: self.signedness(73) },
            0x01b => Integer::Mask { wraps: self.flag(75, "W") },
            0x026 => {
                let ways = self.choice(76, 2, &["4A", "2A.LO", "?", "2A.HI"])?;
                let left = self.choice(73, 1, if ways == 0 { &["U8", "S8"] } else { &["U16", "S16"] })?;
                let right = self.choice(74, 1, &["U8", "S8"])?;
                Integer::Dot(
                    integer_type(left == 1, if ways == 0 { 8 } else { 16 }),
                    integer_type(right == 1, 8),
                    ways & 2,
                )
            }
            0x046 | 0x048 if self.field(73, 1) + self.field(76, 1) != 0 => return None,
            0x046 | 0x048 => Integer::Extreme { is_signed: self.signedness(72), adds: operation == 0x046 },
            0x100 => Integer::HighestBit { is_signed: self.signedness(73), from_top: self.flag(74, "SH") },
            0x101 => Integer::ReverseBits,
            _ => Integer::CountBits,
        })
    }
}
