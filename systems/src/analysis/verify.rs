//! Checks that a function is well formed. Every other pass may assume what this one checks.
//!
//! It runs on all input, so it is linear and changes nothing: blocks end in one terminator and start with their
//! phis, operands have the types that their opcode takes, a phi has one entry for each predecessor, and each
//! definition dominates its uses. Unreachable code is checked for all but dominance.

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;

use super::cfg;

pub static PASS: Pass = Pass {
    name: "verify",
    summary: "Check types, phis and dominance",
    keeps: Analysis::ALL,
    requires: &[],
    install: system!(verify),
    ..Pass::BASE
};

type Checked = Result<(), Failure>;

#[derive(Default)]
struct Scratch {
    builder: cfg::Builder,
    cfg: Cfg,
    /// The instructions that the walk has passed.
    passed: FixedBitSet,
    edges: Vec<(Block, Block)>,
    /// Unreachable ones included.
    predecessors: Lists<Block, Block>,
    /// For each block, the phi that still lacks an entry for it.
    awaited: Table<Block, Value>,
    cases: Vec<u64>,
}

fn verify(mut function: Function, mut scratch: Local<Scratch>) {
    let f = function.open();
    if let Err(failure) = scratch.check(&f) {
        f.state.report.failure.get_or_insert(failure);
    }
}

/// `{}` in the message stands for the name of `about`.
#[cold]
fn fault(at: Value, about: Value, message: impl Into<String>) -> Checked {
    Err(Failure { error: Error::invalid(message), at, about })
}

impl Scratch {
    fn check(&mut self, f: &Func) -> Checked {
        let result = f.signature().result.ty;
        if f.is_kernel() && result != Type::VOID {
            return fault(
                Value::NONE,
                Value::NONE,
                format!("a kernel must return void, not {}", f.types().name(result)),
            );
        }
        self.check_edges(f)?;
        let has_branches = f.block_count() > 1;
        if has_branches {
            self.builder.compute(f, &mut self.cfg);
        }
        self.passed.reset(f.value_count());
        for block in f.all_blocks() {
            let is_reachable = !has_branches || self.cfg.is_reachable(block);
            let mut phis_allowed = true;
            for value in f.values_of(block) {
                let inst = &f[value];
                if inst.op == Op::Phi {
                    if !phis_allowed {
                        return fault(value, value, "the phi {} is not at the top of its block");
                    }
                    self.check_phi(f, value, block)?;
                } else {
                    phis_allowed = false;
                    for &operand in inst.operands(&f.state.pool) {
                        let home = home_of(f, value, operand)?;
                        if home == block && is_reachable && !self.passed.contains(operand.index()) {
                            return fault(value, operand, "{} is used before it is defined");
                        }
                        if home != block && home != Block::NONE && is_reachable && !self.cfg.dominates(home, block) {
                            return fault(value, operand, "{} is not defined on every path to this use");
                        }
                    }
                }
                Typing { f, at: value }.check(inst)?;
                if inst.op.is_terminator() && value != f.terminator(block) {
                    return fault(value, Value::NONE, "a terminator is not the last instruction of its block");
                }
                if inst.op == Op::Switch {
                    self.check_cases(f, value)?;
                }
                self.passed.insert(value.index());
            }
        }
        Ok(())
    }

    fn check_edges(&mut self, f: &Func) -> Checked {
        if f.block_count() == 0 || f.first(Block::ENTRY).is_none() {
            return fault(Value::NONE, Value::NONE, "the entry block has no terminator");
        }
        self.edges.clear();
        for block in f.all_blocks() {
            let last = f.terminator(block);
            if last.is_some() && !f[last].op.is_terminator() {
                return fault(last, Value::NONE, "the block does not end in a terminator, such as br or ret");
            }
            for &target in f.successors(block) {
                if target == Block::ENTRY {
                    return fault(last, Value::NONE, "a branch cannot lead to the entry block");
                }
                if target.index() >= f.block_count() || f.first(target).is_none() {
                    return fault(last, Value::NONE, "a branch leads to a block that has no terminator");
                }
                if f[f.first(target)].op == Op::Phi {
                    self.edges.push((target, block));
                }
            }
        }
        if f.state.ops.has(Op::Phi) {
            self.predecessors.fill(f.block_count(), &self.edges);
            self.awaited.reset(f.block_count(), Value::NONE);
        }
        Ok(())
    }

    fn check_phi(&mut self, f: &Func, phi: Value, block: Block) -> Checked {
        if block == Block::ENTRY {
            return fault(phi, phi, "the phi {} is in the entry block");
        }
        let mut missing = 0;
        for &from in self.predecessors.of(block) {
            if self.awaited[from] != phi {
                self.awaited[from] = phi;
                missing += 1;
            }
        }
        for (&operand, &from) in f.operands(phi).iter().zip(f.blocks_of(phi)) {
            if self.awaited.get(from) != Some(&phi) {
                return fault(
                    phi,
                    phi,
                    "the phi {} has an entry for a block that is not a predecessor, or two for one",
                );
            }
            self.awaited[from] = Value::NONE;
            missing -= 1;
            let home = home_of(f, phi, operand)?;
            if self.cfg.is_reachable(from) && !self.cfg.dominates(home, from) {
                return fault(phi, operand, "{} is not defined on every path to the edge that this phi takes it from");
            }
        }
        if missing != 0 {
            return fault(phi, phi, "the phi {} needs an entry for each predecessor of its block");
        }
        Ok(())
    }

    fn check_cases(&mut self, f: &Func, switch: Value) -> Checked {
        self.cases.clear();
        for &case in &f.operands(switch)[1..] {
            match f.constant(case) {
                Some(bits) => self.cases.push(bits),
                None if matches!(f[case].op, Op::Pack | Op::Zero) => {}
                None => return fault(switch, case, "the case {} is not an integer constant"),
            }
        }
        self.cases.sort_unstable();
        match self.cases.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => fault(switch, Value::NONE, format!("the switch has two cases for {}", pair[0])),
            None => Ok(()),
        }
    }
}

/// The block that defines an operand; `Block::NONE` for a floating one.
#[inline(always)]
fn home_of(f: &Func, user: Value, operand: Value) -> Result<Block, Failure> {
    let exists = operand.index() < f.value_count();
    if exists && (f.block_of(operand) != Block::NONE || (Op::Param..Op::Forward).contains(&f[operand].op)) {
        return Ok(f.block_of(operand));
    }
    fault(user, if exists { operand } else { Value::NONE }, "{} is used but not defined").map(|()| Block::NONE)
}

fn has_ints(ty: Type) -> bool {
    ty.kind() == TypeKind::Int
}

fn has_floats(ty: Type) -> bool {
    ty.scalar().is_float()
}

fn has_pointers(ty: Type) -> bool {
    ty.kind() == TypeKind::Ptr
}

fn is_valid_cast(op: Op, from: Type, to: Type) -> bool {
    let is_bits = |ty| has_ints(ty) || has_floats(ty);
    let kinds_fit = match op {
        Op::Bitcast => return is_bits(from) && is_bits(to) && from.total_bits() == to.total_bits(),
        Op::Trunc => has_ints(from) && has_ints(to) && from.bits() > to.bits(),
        Op::ZExt | Op::SExt => has_ints(from) && has_ints(to) && from.bits() < to.bits(),
        Op::FTrunc => has_floats(from) && has_floats(to) && from.bits() > to.bits(),
        Op::FExt => has_floats(from) && has_floats(to) && from.bits() < to.bits(),
        Op::FToU | Op::FToS => has_floats(from) && has_ints(to),
        Op::UToF | Op::SToF => has_ints(from) && has_floats(to),
        Op::PtrToInt => has_pointers(from) && to == from.as_int(),
        Op::IntToPtr => has_pointers(to) && from == to.as_int(),
        _ => has_pointers(from) && has_pointers(to),
    };
    kinds_fit && from.lanes() == to.lanes()
}

/// Whether a member of type `member`, at any depth, starts at `leaf`.
fn has_member(types: &Types, mut ty: Type, mut leaf: u64, member: Type) -> bool {
    if types.leaf_count(member) == 0 {
        return ty.is_aggregate() && leaf <= types.leaf_count(ty);
    }
    while let Some(aggregate) = types.aggregate(ty).filter(|aggregate| leaf < aggregate.leaves) {
        (ty, leaf) = match &aggregate.shape {
            Shape::Array { element, .. } => (*element, leaf % types.leaf_count(*element)),
            Shape::Struct { fields, .. } => {
                let field = fields[fields.partition_point(|field| field.first_leaf <= leaf) - 1];
                (field.ty, leaf - field.first_leaf)
            }
        };
        if ty == member && leaf == 0 {
            return true;
        }
    }
    false
}

/// The type rules, for the instruction `at`.
struct Typing<'f, 'a> {
    f: &'f Func<'a>,
    at: Value,
}

impl Typing<'_, '_> {
    #[inline(always)]
    fn check(&self, inst: &Inst) -> Checked {
        let f = self.f;
        let ty = inst.ty;
        let [a, b, c] = inst.args;
        let operands = inst.operands(&f.state.pool);
        match inst.op {
            Op::Load => {
                self.pointer(a)?;
                self.allow(ty != Type::VOID, ty)?;
                self.ordering(inst, &[MemoryOrder::Release, MemoryOrder::AcqRel])
            }
            Op::Store => {
                self.pointer(a)?;
                self.allow(f.ty(b) != Type::VOID, f.ty(b))?;
                self.ordering(inst, &[MemoryOrder::Acquire, MemoryOrder::AcqRel])
            }
            Op::PtrAdd => {
                self.allow(has_pointers(ty), ty)?;
                self.each_lane(a, ty)?;
                self.each_lane(b, ty.as_int())
            }
            Op::Call => {
                self.pointer(operands.first().copied().unwrap_or_default())?;
                self.arguments(ty, &operands[1..], inst.signature())
            }
            Op::Intrinsic | Op::Asm => self.arguments(ty, operands, f.program.intrinsics[inst.intrinsic()].signature),
            Op::Br | Op::Unreachable | Op::Trap | Op::Fence => Ok(()),
            Op::CondBr | Op::Assume => self.typed(a, Type::I1),
            Op::Ret | Op::RetVoid => {
                let given = f.ty(a);
                let declared = f.signature().result.ty;
                if given == declared && (inst.op == Op::RetVoid) == (given == Type::VOID) {
                    return Ok(());
                }
                let [given, declared] = [given, declared].map(|ty| f.types().name(ty));
                fault(self.at, Value::NONE, format!("this returns {given}, but the function's type says {declared}"))
            }
            Op::Switch => {
                let tested = f.ty(operands.first().copied().unwrap_or_default());
                self.allow(tested.is_int(), tested)?;
                self.all(operands, tested)
            }
            Op::ICmp | Op::FCmp => {
                let compared = f.ty(a);
                let is_int = has_ints(compared) || has_pointers(compared);
                self.allow(if inst.op == Op::ICmp { is_int } else { has_floats(compared) }, compared)?;
                self.typed(b, compared)?;
                self.typed(self.at, Type::I1.vector(compared.lanes()))
            }
            Op::Select => {
                self.each_lane(a, Type::I1.vector(ty.lanes()))?;
                self.allow(ty != Type::VOID, ty)?;
                self.all(&[b, c], ty)
            }
            Op::Phi | Op::Freeze => self.allow(ty != Type::VOID, ty).and_then(|()| self.all(operands, ty)),
            Op::Bswap if has_ints(ty) && !ty.bits().is_multiple_of(16) => self.allow(false, ty),
            op if op.is_int_arithmetic() => self.allow(has_ints(ty), ty).and_then(|()| self.all(operands, ty)),
            op if op.is_float_arithmetic() => self.allow(has_floats(ty), ty).and_then(|()| self.all(operands, ty)),
            op if op.is_cast() && is_valid_cast(op, f.ty(a), ty) => Ok(()),
            op if op.is_cast() => {
                let [from, to] = [f.ty(a), ty].map(|ty| f.types().name(ty));
                fault(self.at, a, format!("{} cannot convert {{}} from {from} to {to}", op.name()))
            }
            _ => self.check_rare(inst, operands),
        }
    }

    #[inline(never)]
    fn check_rare(&self, inst: &Inst, operands: &[Value]) -> Checked {
        let f = self.f;
        let types = self.f.types();
        let ty = inst.ty;
        let [a, b, c] = inst.args;
        match inst.op {
            Op::ExtractValue => self.member(a, inst.imm, ty),
            Op::InsertValue => self.typed(a, ty).and_then(|()| self.member(a, inst.imm, f.ty(b))),
            Op::ExtractLane => {
                self.allow(f.ty(a).is_vector(), f.ty(a))?;
                self.integer(b)?;
                self.typed(self.at, f.ty(a).scalar())
            }
            Op::InsertLane => {
                self.allow(ty.is_vector(), ty)?;
                self.typed(a, ty)?;
                self.typed(b, ty.scalar())?;
                self.integer(c)
            }
            Op::Build if ty.is_vector() => {
                self.count(operands.len(), ty.lanes() as usize, "lanes")?;
                self.all(operands, ty.scalar())
            }
            Op::Build => {
                self.allow(ty.is_aggregate() && types.field(ty, operands.len() as u64).is_none(), ty)?;
                let field = |index| types.field(ty, index).map_or(Type::VOID, |field| field.ty);
                operands.iter().zip(0..).try_for_each(|(&operand, index)| self.typed(operand, field(index)))
            }
            Op::Part => {
                self.allow(!f.ty(a).fits_register() && u64::from(inst.imm) < types.part_count(f.ty(a)), f.ty(a))
            }
            Op::Pack => {
                self.count(operands.len(), types.part_count(ty) as usize, "parts")?;
                let mut operands = operands.iter();
                let mut checked = Ok(());
                types.for_each_part(ty, &mut |part, _| {
                    if let (Some(&operand), Ok(())) = (operands.next(), &checked) {
                        checked = self.typed(operand, part);
                    }
                });
                checked
            }
            Op::Rmw | Op::CmpXchg => {
                use RmwOp::*;
                let fits = match (inst.op == Op::Rmw).then(|| inst.rmw_op()) {
                    None => ty.is_int() || ty.is_ptr(),
                    Some(Xchg) => ty.is_int() || ty.is_ptr() || ty.is_float(),
                    Some(FAdd | FSub | FMax | FMin | FMaximum | FMinimum) => has_floats(ty),
                    Some(_) => ty.is_int(),
                };
                self.pointer(a)?;
                self.allow(fits && ty.bits() >= 8 && ty.bits().is_power_of_two(), ty)?;
                self.all(&operands[1..], ty)
            }
            Op::Memcpy | Op::Memmove | Op::Memset => {
                self.pointer(a)?;
                if inst.op == Op::Memset { self.typed(b, Type::I8) } else { self.pointer(b) }?;
                self.integer(c)
            }
            Op::LifetimeStart | Op::LifetimeEnd | Op::Declare | Op::Reflect => self.pointer(a),
            Op::DynAlloca => self.typed(a, Type::I64).and_then(|()| self.pointer(self.at)),
            Op::Sreg => self.typed(self.at, Type::I32),
            op => fault(self.at, Value::NONE, format!("`{}` cannot stand in a block", op.name())),
        }
    }

    #[cold]
    fn mismatch(&self, value: Value, wanted: &str) -> Checked {
        let op = self.f[self.at].op.name();
        let found = self.f.types().name(self.f.ty(value));
        fault(self.at, value, format!("{{}} has type {found}, where this {op} needs {wanted}"))
    }

    #[inline(always)]
    fn typed(&self, value: Value, ty: Type) -> Checked {
        if self.f.ty(value) == ty { Ok(()) } else { self.mismatch(value, &self.f.types().name(ty)) }
    }

    /// A scalar may stand for every lane of a vector.
    #[inline(always)]
    fn each_lane(&self, value: Value, ty: Type) -> Checked {
        if self.f.ty(value) == ty.scalar() { Ok(()) } else { self.typed(value, ty) }
    }

    #[inline(always)]
    fn all(&self, values: &[Value], ty: Type) -> Checked {
        values.iter().try_for_each(|&value| self.typed(value, ty))
    }

    #[inline(always)]
    fn pointer(&self, value: Value) -> Checked {
        if self.f.ty(value).is_ptr() { Ok(()) } else { self.mismatch(value, "a pointer") }
    }

    fn integer(&self, value: Value) -> Checked {
        if self.f.ty(value).is_int() { Ok(()) } else { self.mismatch(value, "an integer") }
    }

    #[inline(always)]
    fn allow(&self, allowed: bool, ty: Type) -> Checked {
        if allowed { Ok(()) } else { self.refuse(&self.f.types().name(ty)) }
    }

    #[inline(always)]
    fn ordering(&self, access: &Inst, forbidden: &[MemoryOrder]) -> Checked {
        if access.is_plain_access() || !forbidden.contains(&access.order()) {
            return Ok(());
        }
        self.refuse(access.order().word())
    }

    #[cold]
    fn refuse(&self, what: &str) -> Checked {
        fault(self.at, Value::NONE, format!("{} does not take {what}", self.f[self.at].op.name()))
    }

    #[inline]
    fn count(&self, given: usize, wanted: usize, what: &str) -> Checked {
        if given == wanted {
            return Ok(());
        }
        fault(self.at, Value::NONE, format!("this {} has {given} {what}, not {wanted}", self.f[self.at].op.name()))
    }

    fn member(&self, aggregate: Value, leaf: u32, member: Type) -> Checked {
        if has_member(self.f.types(), self.f.ty(aggregate), leaf.into(), member) {
            return Ok(());
        }
        self.mismatch(aggregate, &format!("a member of type {} at its index", self.f.types().name(member)))
    }

    /// A pointer may have been moved to a narrower space than the signature's.
    fn arguments(&self, result: Type, arguments: &[Value], signature: SignatureId) -> Checked {
        let signature = &self.f.program.signatures[signature];
        self.count(arguments.len(), signature.params.len(), "arguments")?;
        for (&argument, param) in arguments.iter().zip(&signature.params) {
            if param.ty.is_ptr() { self.pointer(argument) } else { self.typed(argument, param.ty) }?;
        }
        if result.is_ptr() && signature.result.ty.is_ptr() { Ok(()) } else { self.typed(self.at, signature.result.ty) }
    }
}
