//! Does the same arithmetic on two `f32` values in one `f32x2` instruction, on the targets that have those.
//!
//! ```text
//! x0 = a0 + b0; x1 = a1 + b1      =>      {x0, x1} = add.f32x2 {a0, a1}, {b0, b1}
//! ```
//!
//! Its operands are aligned pairs of registers, so it gains only where no move is needed to bring them there. Pairs
//! therefore start at the neighbouring words of a wide load, and follow the arithmetic on those. An operand may also be one
//! value for both lanes.

use std::sync::OnceLock;

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

pub static PASS: Pass = Pass {
    name: "pair-floats",
    summary: "Do the same arithmetic on two neighbouring f32 values in one instruction",
    needs: &[Analysis::Cfg],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, settings| (100..120).contains(&settings.target.sm) && state.ops.has(Op::Part),
    install: system!(pair_floats),
    ..Pass::BASE
};

#[derive(Clone, Copy, Default)]
struct Lane {
    /// Of a low lane.
    high: Value,
    /// Of a high lane.
    low: Value,
    /// Of a low lane, both lanes as an `i64`, once the pair is rewritten.
    packed: Value,
}

/// The instruction that would be the high lane of one that the walk has passed.
#[derive(PartialEq, Eq, Hash)]
struct Wanted {
    op: Op,
    flags: Flags,
    args: [Value; 3],
}

#[derive(Default)]
struct Pairs {
    lanes: Table<Value, Lane>,
    wanted: FastMap<Wanted, Value>,
    /// The low lanes of the arithmetic, each after its operands.
    found: Vec<Value>,
}

fn pair_floats(mut function: Function, cfg: Single<&Cfg>, mut pairs: Local<Pairs>) {
    let f = &mut function.open();
    pairs.lanes.reset(f.value_count(), Lane::default());
    pairs.found.clear();
    for &block in &cfg.order {
        pairs.find_in(f, block);
    }
    for value in f.values_in(&cfg.order) {
        pairs.keep_products_fusable(f, value);
    }
    for index in 0..pairs.found.len() {
        let low = pairs.found[index];
        if pairs.lanes[low].high.is_some() {
            pairs.rewrite(f, low);
            f.count("pair-floats.pairs", 1);
        }
    }
}

fn mnemonic(op: Op) -> Option<&'static str> {
    match op {
        Op::FAdd => Some("add"),
        Op::FSub => Some("sub"),
        Op::FMul => Some("mul"),
        Op::Fma => Some("fma"),
        _ => None,
    }
}

/// Whether `low` and `high` are the two words of an aligned pair of a load's result.
fn are_loaded_together(f: &Func, low: &Inst, high: &Inst) -> bool {
    let are_parts = low.op == Op::Part && high.op == Op::Part && low.args[0] == high.args[0];
    are_parts && f[low.args[0]].op == Op::Load && low.imm.is_multiple_of(2) && high.imm == low.imm + 1
}

impl Pairs {
    fn link(&mut self, low: Value, high: Value) {
        self.lanes[low].high = high;
        self.lanes[high].low = low;
    }

    fn find_in(&mut self, f: &Func, block: Block) {
        if !self.wanted.is_empty() {
            self.wanted = FastMap::default();
        }
        for value in f.values_of(block).filter(|&value| f.ty(value) == Type::F32) {
            let inst = &f[value];
            let previous = f.previous(value);
            if are_loaded_together(f, &f[previous], inst) {
                self.link(previous, value);
            } else if mnemonic(inst.op).is_some() {
                self.visit_arithmetic(f, value);
            }
        }
    }

    fn visit_arithmetic(&mut self, f: &Func, value: Value) {
        let Inst { op, flags, args, .. } = f[value];
        if let Some(low) = self.wanted.remove(&Wanted { op, flags, args }) {
            self.link(low, value);
            return self.found.push(low);
        }
        let high_args = args.map(|operand| self.high_of(operand));
        if high_args != args {
            self.wanted.insert(Wanted { op, flags, args: high_args }, value);
        }
    }

    /// What the high lane takes where the low one takes `operand`.
    fn high_of(&self, operand: Value) -> Value {
        if self.lanes[operand].high.is_some() { self.lanes[operand].high } else { operand }
    }

    /// A product that a lone sum uses costs nothing as it is, since the two become an `fma`.
    fn keep_products_fusable(&mut self, f: &Func, sum: Value) {
        let Lane { low, high, .. } = self.lanes[sum];
        if !matches!(f[sum].op, Op::FAdd | Op::FSub) || low.is_some() || high.is_some() {
            return;
        }
        for &product in f.operands(sum).iter().filter(|&&operand| f[operand].op == Op::FMul) {
            let low = if self.lanes[product].low.is_some() { self.lanes[product].low } else { product };
            self.lanes[low].high = Value::NONE;
        }
    }

    /// The pair takes the place of its low lane. The high one's operands were paired, and so defined, before that.
    fn rewrite(&mut self, f: &mut Func, low: Value) {
        let high = self.lanes[low].high;
        let inst = f[low];
        let count = f.operands(low).len();
        let sources: SmallVec<[[Value; 2]; 3]> = (0..count).map(|at| [inst.args[at], f[high].args[at]]).collect();
        let mut b = f.before(low);
        let operands: SmallVec<[Value; 3]> = sources.iter().map(|&lanes| self.pack(&mut b, lanes)).collect();
        let call = b.f.list(Op::Asm, Type::I64, &operands, &[]).with_imm(assembly(b.f, &inst, count).0);
        let packed = b.emit(call);
        let upper = b.binary_with(Op::LShr, packed, 32);
        let results = [packed, upper].map(|bits| b.reinterpret(bits, Type::F32));
        self.lanes[low].packed = packed;
        f.replace(low, results[0]);
        f.replace(high, results[1]);
    }

    fn pack(&self, b: &mut Builder, [low, high]: [Value; 2]) -> Value {
        if self.lanes[low].packed.is_some() && self.lanes[low].high == high {
            return self.lanes[low].packed;
        }
        let [low, high] = [low, high].map(|lane| b.reinterpret(b.f.resolve(lane), Type::I64));
        let high = b.binary_with(Op::Shl, high, 32);
        b.binary(Op::Or, low, high)
    }
}

fn assembly(f: &Func, inst: &Inst, operands: usize) -> IntrinsicId {
    // With no rounding stated, ptxas may fuse a product and a sum.
    let rounding = if inst.op != Op::Fma && f.may_contract(inst) { "" } else { ".rn" };
    let flush = if f.flushes_subnormals() { ".ftz" } else { "" };
    let sources = &", $1, $2, $3"[..4 * operands];
    let pair = AbiParam::plain(Type::I64);
    f.program.intrinsics.intern(Intrinsic {
        text: format!("{}{rounding}{flush}.f32x2 $0{sources};", mnemonic(inst.op).unwrap_or_default()).into(),
        constraints: "=l,l,l,l"[..2 + 2 * operands].into(),
        volatile: false,
        signature: f.program.signatures.intern(Signature { result: pair, params: vec![pair; operands].into() }),
        effects: Effects::empty(),
        lowering: OnceLock::new(),
    })
}
