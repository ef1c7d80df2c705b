//! Moves and choices, and the operands that are not registers: numbers, addresses and special registers.

use heddle_components::machine::{DataType, Modifiers};
use heddle_components::prelude::{Space, Sreg, SymbolId, SymbolKind};

use super::builder::Gives;
use super::words::immediate;
use super::{Pair, Selector, Value, bits_of, pair_of, value_of, words_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::abi::{bank, driver, special};
use crate::isa::modifiers::{access, pack, warp};
use crate::source::{Term, not_covered};

const ZERO: Operand = Operand::ZERO;

pub fn constant(offset: u32) -> Operand {
    Operand::new(Kind::Constant, offset)
}

pub fn constant_pair(offset: u32) -> Pair {
    [constant(offset), constant(offset + 4)]
}

impl Selector<'_> {
    pub(super) fn select_move(&mut self) {
        let ty = self.form.ty();
        if ty == DataType::Pred {
            let predicate = self.predicate(1);
            return self.give(&[predicate]);
        }
        if self.form.has(Modifiers::VECTOR_2 | Modifiers::VECTOR_4) {
            return self.refuse();
        }
        let value =
            if matches!(self.term(1), Term::Vector(..)) { self.gather(ty) } else { self.read(self.term(1), ty) };
        if matches!(self.term(0), Term::Vector(..)) {
            self.scatter(value, ty)
        } else {
            self.give(&value[..words_of(ty)])
        }
    }

    /// The type of each of the members that make up a value of this type.
    fn member_type(&mut self, ty: DataType, count: usize) -> DataType {
        match (bits_of(ty) / count as u32, count) {
            (8, 2 | 4) => DataType::B8,
            (16, 1 | 2 | 4) => DataType::B16,
            (32, 1 | 2 | 4) => DataType::B32,
            (64, 1 | 2) => DataType::B64,
            _ => {
                self.refuse_operands();
                DataType::None
            }
        }
    }

    fn gather(&mut self, ty: DataType) -> Value {
        let members = self.members(1);
        let member_type = self.member_type(ty, members.len());
        self.join_members(members, member_type)
    }

    /// The members side by side, of which there are at most 128 bits.
    pub(super) fn join_members(&mut self, members: &[Term], ty: DataType) -> Value {
        let bytes = bits_of(ty) / 8;
        let mut whole = [ZERO; 4];
        for (&member, start) in members.iter().zip((0..16).step_by(bytes as usize)) {
            let value = self.read(member, ty);
            let word = start as usize / 4;
            match start % 4 {
                0 => whole[word..][..words_of(ty)].copy_from_slice(&value[..words_of(ty)]),
                2 if bytes == 2 => whole[word] = self.join_halves(whole[word], value[0]),
                filled => whole[word] = self.b.join_bytes(whole[word], filled, value[0], bytes),
            }
        }
        whole
    }

    /// Two floats that were each narrowed are narrowed together.
    fn join_halves(&mut self, low: Operand, high: Operand) -> Operand {
        for format in [pack::F16, pack::BF16] {
            if let [Some([ZERO, low, ..]), Some([ZERO, high, ..])] =
                [low, high].map(|half| self.b.made_by(half, Op::F2fp, format))
            {
                return self.b.word(Op::F2fp, format, &[high, low, ZERO]);
            }
        }
        self.b.join_bytes(low, 2, high, 2)
    }

    fn scatter(&mut self, whole: Value, ty: DataType) {
        let members = self.members(0);
        let member_type = self.member_type(ty, members.len());
        self.split_members(whole, members, member_type);
    }

    pub(super) fn split_members(&mut self, whole: Value, members: &[Term], ty: DataType) {
        for (&member, start) in members.iter().zip((0..128).step_by(bits_of(ty) as usize)) {
            let word = start as usize / 32;
            if bits_of(ty) < 32 {
                let part = self.b.shift_right(whole[word], immediate(start % 32), false);
                self.write(member, &[part], ty);
            } else {
                self.write(member, &whole[word..][..words_of(ty)], ty);
            }
        }
    }

    pub(super) fn select_choice(&mut self) {
        let ty = self.form.ty();
        let (a, b, condition) = (self.pair(1, ty), self.pair(2, ty), self.predicate(3));
        let low = self.b.choose(condition, a[0], b[0]);
        if bits_of(ty) == 64 {
            let high = self.b.choose(condition, a[1], b[1]);
            self.give(&[low, high]);
        } else {
            self.give(&[low]);
        }
    }

    pub(super) fn read_other(&mut self, term: Term, ty: DataType) -> Value {
        let words = match (term, ty) {
            (Term::Integer(number), DataType::F32) => pair_of((number as f32).to_bits().into()),
            (Term::Integer(number), DataType::F64) => pair_of((number as f64).to_bits()),
            (Term::Integer(number), _) if bits_of(ty) <= 32 => [immediate(number as u32), ZERO],
            (Term::Integer(number), _) => pair_of(number as u64),
            (Term::Float32(bits), DataType::F64) => pair_of(f64::from(f32::from_bits(bits)).to_bits()),
            (Term::Float32(bits), _) => pair_of(bits.into()),
            (Term::Float64(bits), _) if bits_of(ty) == 32 => pair_of((f64::from_bits(bits) as f32).to_bits().into()),
            (Term::Float64(bits), _) if bits_of(ty) == 64 => pair_of(bits),
            (Term::Symbol(row), _) => {
                let (symbol, offset) = self.source.symbols[row as usize];
                self.address_of_symbol(symbol, offset)
            }
            (Term::Frame, _) => [self.b.code.frame.base(), ZERO],
            (Term::Parameter(index), _) => [self.address_of_parameter(index), ZERO],
            (Term::Address(base, offset), _) => {
                let [low, high, ..] = self.read(self.source.terms[base as usize], DataType::U64);
                self.b.add_pairs([low, high], pair_of(i64::from(offset) as u64))
            }
            (Term::Vector(start, 1), _) => return self.read(self.source.terms[start as usize], ty),
            (Term::Sreg(sreg), _) => [self.read_sreg(sreg), ZERO],
            (Term::Special(row), _) => self.read_special(&self.source.special_registers[row as usize]),
            _ => {
                self.refuse_operands();
                [ZERO; 2]
            }
        };
        value_of(&words)
    }

    /// In the symbol's own space.
    pub(super) fn address_of_symbol(&mut self, id: SymbolId, offset: i64) -> Pair {
        let symbol = &self.heading.program.symbols[id];
        if symbol.kind == SymbolKind::Kernel || (symbol.kind == SymbolKind::Function && !symbol.defined) {
            self.fail(not_covered(format_args!(
                "the address of @{}, which is a kernel or is not defined",
                symbol.name
            )));
        }
        let is_global = match symbol.space {
            Space::CONSTANT => self.heading.constants_are_global,
            space => matches!(space, Space::GENERIC | Space::GLOBAL),
        };
        if symbol.kind == SymbolKind::Variable && is_global {
            let slot = self.b.code.link(Link::Slot(id));
            let load = Inst::new(Op::Ldc, access::PAIR, Operand::ABSENT, &[ZERO, slot]).with_extra(bank::ADDRESSES);
            let [address, _] = self.b.compute(Gives::Pair, load);
            return self.b.add_pairs([address.word(0), address.word(1)], pair_of(offset as u64));
        }
        match i32::try_from(offset) {
            Ok(offset @ 0..) => [self.b.code.link(Link::Address(id, offset)), ZERO],
            _ => {
                let start = [self.b.code.link(Link::Address(id, 0)), ZERO];
                self.b.add_pairs(start, pair_of(offset as u64))
            }
        }
    }

    pub(super) fn special(&mut self, number: u32) -> Operand {
        self.b.word(Op::S2r, number, &[])
    }

    fn read_sreg(&mut self, sreg: Sreg) -> Operand {
        use Sreg::*;
        let axis = (sreg as u32 - TidX as u32) % 3;
        let (number, bits) = match sreg {
            TidX | TidY | TidZ => (special::THREAD + axis, 10),
            CtaidX => (special::BLOCK, 31),
            CtaidY | CtaidZ => (special::BLOCK + axis, 16),
            NtidX | NtidY | NtidZ => return constant(driver::BLOCK_SIZE + 4 * axis),
            NctaidX | NctaidY | NctaidZ => return constant(driver::GRID_SIZE + 4 * axis),
            WarpSize => return immediate(32),
            _ => (special::LANE, 5),
        };
        let value = self.special(number);
        self.b.within(value, bits)
    }

    fn read_special(&mut self, name: &str) -> Pair {
        const MASKS: [&str; 5] = ["lanemask_eq", "lanemask_lt", "lanemask_le", "lanemask_gt", "lanemask_ge"];
        if let Some(Ok(number @ ..32)) = name.strip_prefix("envreg").map(str::parse::<u32>) {
            return [constant(driver::ENVIRONMENT + 4 * number), ZERO];
        }
        let word = match name {
            "clock" => self.read_counter(special::CLOCK)[0],
            "clock_hi" => self.read_counter(special::CLOCK)[1],
            "clock64" => return self.read_counter(special::CLOCK),
            "globaltimer_lo" => self.read_counter(special::GLOBAL_TIMER)[0],
            "globaltimer_hi" => self.read_counter(special::GLOBAL_TIMER)[1],
            "globaltimer" => return self.read_counter(special::GLOBAL_TIMER),
            "gridid" => return constant_pair(driver::GRID_ID),
            "dynamic_smem_size" => constant(driver::DYNAMIC_SHARED_BYTES),
            "reserved_smem_offset_1" => {
                self.b.code.features.uses_reserved_shared = true;
                constant(driver::GROUPS_SCRATCH)
            }
            "nsmid" => constant(driver::MULTIPROCESSORS),
            "smid" => self.special(special::MULTIPROCESSOR),
            "warpid" | "nwarpid" => {
                let (number, bits) =
                    if name == "warpid" { (special::WARP_AND_LANE, 7) } else { (special::WARP_CONFIGURATION, 8) };
                let fields = self.special(number);
                let field = self.b.shift_right(fields, immediate(8), false);
                self.b.extend(field, bits, false)
            }
            _ => match MASKS.iter().position(|&mask| mask == name) {
                Some(index) => self.special(special::LANE_MASKS + index as u32),
                None => {
                    self.fail(not_covered(format_args!("the special register %{name}")));
                    ZERO
                }
            },
        };
        [word, ZERO]
    }

    fn read_counter(&mut self, number: u32) -> Pair {
        let both = self.b.new_registers(2);
        self.b.push(Inst::new(Op::Cs2r, number | warp::BOTH_WORDS, both, &[]));
        [both.word(0), both.word(1)]
    }
}
