//! Legalisation: rewrites each instruction that no pattern covers on this target in terms of those that one does.
//!
//! What a rewrite inserts is visited in its turn, so each rule need only take one step. Afterwards a `ZExt` from an
//! odd width extends the whole register, and is followed by a mask wherever the bits above the width matter.

mod atomics;
mod floats;
mod integers;
mod memory;
mod stack;
pub mod verify;

use std::ops::Range;

use heddle_components::limits::FUNCTION_VALUES;
use heddle_components::prelude::*;
use heddle_components::system;

use crate::kind::{KINDS, Kind};
use crate::patterns::{PATTERNS, operand_kind, rows_of};

pub static PASS: Pass = Pass {
    name: "legalize",
    summary: "Rewrite what PTX or the target lacks: odd widths, misaligned accesses, atomics, 16-bit floats",
    needs: &[Analysis::Cfg],
    requires: &[Form::Scalar, Form::ReflectAnswered, Form::ParamsLowered, Form::MemoryLowered],
    gives: &[Form::Legal],
    breaks: &[Form::LoopsSimplified],
    install: system!(legalize),
    ..Pass::BASE
};

/// Which instructions a general pattern covers. It is worked out for each operation when that is first met.
#[derive(Default)]
struct Coverage {
    target: Option<Target>,
    ptx_version: Option<u16>,
    /// By operation, and then by the kind of result: the set of the kinds of first operand.
    operands: Vec<Option<[u16; KINDS]>>,
}

impl Coverage {
    fn turn_to(&mut self, settings: &Settings) {
        if self.target != Some(settings.target) || self.ptx_version != settings.ptx_version {
            let operands = vec![None; Op::ALL.len()];
            *self = Self { target: Some(settings.target), ptx_version: settings.ptx_version, operands };
        }
    }

    #[inline]
    fn covers(&mut self, f: &Func, inst: &Inst) -> bool {
        let by_result = self.operands[inst.op as usize].get_or_insert_with(|| Self::of(inst.op, f.settings()));
        by_result[Kind::of(inst.ty) as usize] & operand_kind(f, inst).bit() != 0
    }

    #[cold]
    fn of(op: Op, settings: &Settings) -> [u16; KINDS] {
        let mut by_result = [0; KINDS];
        for row in PATTERNS[rows_of(op)].iter().filter(|row| row.is_general() && row.needs.are_met(settings)) {
            for (kind, operands) in by_result.iter_mut().enumerate() {
                if row.result & (1 << kind) != 0 {
                    *operands |= row.operand;
                }
            }
        }
        by_result
    }
}

/// What became of an instruction.
enum Legalized {
    /// It stays, though perhaps with new operands.
    Kept,
    Replaced(Value),
    Removed,
}

use Legalized::{Kept, Removed, Replaced};

/// In the `aux` of a `ZExt`: the bits above the operand's width are dealt with. In that of a `Bitcast`: its
/// operand is to stay a float operation.
const RAW: u8 = 1;

/// How many values the splitting of accesses may add to a function, besides a few for each. One misaligned `i64`
/// takes about 50.
const SPLIT_VALUES: usize = 1 << 21;
const VALUES_PER_ACCESS: usize = 5;

fn legalize(mut function: Function, cfg: Single<&Cfg>, mut coverage: Local<Coverage>) {
    let f = &mut function.open();
    coverage.turn_to(f.settings());
    let mut legalizer = Legalizer { coverage: &mut coverage, split_values: 0 };
    if !f.state.ops.has_any(&[Op::Rmw, Op::CmpXchg]) {
        for &block in &cfg.order {
            legalizer.block(f, block);
        }
        return;
    }
    let mut stack_atomics = stack::StackAtomics::default();
    for &block in &cfg.order {
        let first_new = f.block_count();
        stack_atomics.expand_block(f, block);
        for piece in pieces(block, first_new..f.block_count()) {
            let first_new = f.block_count();
            atomics::expand_block(f, piece);
            for piece in pieces(piece, first_new..f.block_count()) {
                legalizer.block(f, piece);
            }
        }
    }
}

/// `block` and the blocks that were split off it, in order. It was split from its end, so the newest comes first.
fn pieces(block: Block, new: Range<usize>) -> impl Iterator<Item = Block> {
    [block].into_iter().chain(new.rev().map(Block::new))
}

struct Legalizer<'c> {
    coverage: &'c mut Coverage,
    /// Toward [`SPLIT_VALUES`].
    split_values: usize,
}

impl Legalizer<'_> {
    fn block(&mut self, f: &mut Func, block: Block) {
        let mut previous = Value::NONE;
        let mut value = f.first(block);
        while value.is_some() && !f.has_failed() {
            if f.state.has_replacements {
                f.resolve_operands(value);
            }
            let count = f.value_count();
            let outcome = rewrite(f, value, self.coverage);
            if f.value_count() != count {
                self.check_growth(f, value, f.value_count() - count);
            }
            match outcome {
                Kept if f.previous(value) == previous => previous = value,
                // Something was inserted ahead of it, and is visited next.
                Kept => {}
                Replaced(with) => f.replace(value, with),
                Removed => f.remove(value),
            }
            value = if previous.is_some() { f.next(previous) } else { f.first(block) };
        }
    }

    /// Refuses the function if the values that were added for `value` take it past a limit.
    fn check_growth(&mut self, f: &mut Func, value: Value, added: usize) {
        if matches!(f[value].op, Op::Load | Op::Store) {
            self.split_values += added.saturating_sub(VALUES_PER_ACCESS);
        }
        if self.split_values > SPLIT_VALUES {
            let message = format!("split into aligned pieces, the accesses take more than {SPLIT_VALUES} values");
            f.fail(value, Error::limit(message));
        } else if f.value_count() > FUNCTION_VALUES {
            let message = format!("in PTX's operations, the function has more than {FUNCTION_VALUES} values");
            f.fail(value, Error::limit(message));
        }
    }
}

#[inline]
fn rewrite(f: &mut Func, value: Value, coverage: &mut Coverage) -> Legalized {
    let inst = f[value];
    match inst.op {
        Op::Store | Op::CopySign if floats::sets_sign(f, inst.args[1]) => {
            let bits = floats::set_sign_in_bits(&mut f.before(value), inst.args[1]);
            let ty = f.ty(inst.args[1]);
            f.inst_mut(value).args[1] = f.before(value).cast(Op::Bitcast, bits, ty);
            Kept
        }
        Op::Bitcast if inst.aux != RAW && floats::sets_sign(f, inst.args[0]) => {
            let bits = floats::set_sign_in_bits(&mut f.before(value), inst.args[0]);
            Replaced(f.before(value).cast(Op::Bitcast, bits, inst.ty))
        }
        Op::Load | Op::Store => memory::access(f, value),
        Op::Trunc | Op::ZExt | Op::SExt => integers::resize(&mut f.before(value), inst),
        Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Freeze => match f[inst.args[0]].op {
            Op::Const | Op::Undef => Replaced(f.add_constant(inst.ty, f.constant(inst.args[0]).unwrap_or(0))),
            _ => Kept,
        },
        Op::Part if f[inst.args[0]].op == Op::Pack => Replaced(f.operands(inst.args[0])[inst.imm as usize]),
        Op::Part if matches!(f[inst.args[0]].op, Op::Undef | Op::Zero) => Replaced(f.add_constant(inst.ty, 0)),
        Op::Select if f[inst.args[2]].op == Op::Undef => Replaced(inst.args[1]),
        Op::Select if f[inst.args[1]].op == Op::Undef => Replaced(inst.args[2]),
        Op::Switch => integers::switch(f, value),
        Op::DynAlloca if f.ty(inst.args[0]) != Type::I64 => {
            f.inst_mut(value).args[0] = f.before(value).cast(Op::ZExt, inst.args[0], Type::I64);
            Kept
        }
        Op::FRound if inst.rounding() == Rounding::NearestAway => {
            Replaced(floats::round_away(&mut f.before(value), inst))
        }
        Op::FToS | Op::FToU if inst.has(Flags::SATURATE) => Replaced(floats::saturate(&mut f.before(value), inst)),
        Op::FCmp if matches!(inst.float_cond(), FloatCond::False | FloatCond::True) => {
            Replaced(f.add_constant(Type::I1, (inst.float_cond() == FloatCond::True).into()))
        }
        // Of the operations after `Select`, those with patterns are covered for every type that reaches here.
        op if op > Op::Select || coverage.covers(f, &inst) => Kept,
        op if op.is_int_arithmetic() || matches!(op, Op::ICmp | Op::Select) => {
            integers::expand(&mut f.before(value), inst).map_or(Kept, Replaced)
        }
        _ => floats::expand(&mut f.before(value), inst).map_or(Kept, Replaced),
    }
}
