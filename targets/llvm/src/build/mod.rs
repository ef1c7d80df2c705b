//! Turns LLVM's instructions into Heddle's, for both readers.
//!
//! It checks only what it must rely on; the verifier checks the operand types of each opcode.

mod calls;
mod coerce;
mod constants;
mod constrained;
mod cuda_atomics;
mod expand;
mod finish;
mod fixed_point;
mod foreign;
mod lanes;
mod library;
mod masked;
mod memory;
mod predicated;
mod recipes;
mod scopes;
mod shared_tables;
mod variables;

use heddle_components::limits;
use heddle_components::prelude::*;

pub use self::calls::{Arguments, Assembly, CallSite, Callee};
pub use self::library::needs_library;
pub use self::memory::{merged_order, sync_scope};
pub use self::recipes::is_ignored;
pub use self::variables::Binding;
use super::layout::Layout;
use super::metadata::{Answers, Attachment, Interpreter, Node, NodeId, Nodes, SourcePlace};
use super::source::Input;

/// Kept from one function to the next for their capacity.
#[derive(Default)]
pub struct Buffers {
    /// The instructions that constants need. They go first in the entry block.
    hoisted: Vec<Value>,
    /// A direct-mapped cache of the function's constants and addresses.
    recent: Vec<Value>,
    /// The stand-ins for values that were used before their definition.
    placeholders: Vec<Value>,
    /// Branches with `!llvm.loop`.
    latches: Vec<(Value, LoopHints)>,
    /// Allocas of constant size outside the entry block.
    late_allocas: Vec<(Value, Block)>,
    /// By block: the last phi that had an entry for it, and that entry's value.
    seen: Vec<(Value, Value)>,
    locations: FastMap<NodeId, Loc>,
    records: Vec<variables::Pending>,
    scopes: scopes::Scopes,
}

/// What one thread has worked out about one module.
#[derive(Default)]
pub struct Cache {
    answers: Answers,
    /// By entry.
    intrinsics: Vec<Option<calls::KnownIntrinsic>>,
}

pub struct Builder<'a> {
    pub input: Input<'a>,
    pub body: &'a mut Body,
    pub info: &'a FunctionInfo,
    buffers: &'a mut Buffers,
    cache: &'a mut Cache,
    /// Whether scopes and variables are kept, besides lines.
    pub describes: bool,
    hoisting: bool,
    /// Whether the last block still lacks its terminator.
    open: bool,
}

const RECENT: usize = 128;

impl<'a> Builder<'a> {
    pub fn new(
        input: Input<'a>,
        info: &'a FunctionInfo,
        body: &'a mut Body,
        buffers: &'a mut Buffers,
        cache: &'a mut Cache,
    ) -> Self {
        body.start(input.program.signatures[info.signature].params.iter().map(|param| param.ty));
        buffers.hoisted.clear();
        buffers.recent.resize(RECENT, Value::NONE);
        buffers.placeholders.clear();
        buffers.latches.clear();
        buffers.late_allocas.clear();
        buffers.seen.clear();
        if !buffers.locations.is_empty() {
            buffers.locations = FastMap::default();
        }
        cache.answers.start_function();
        buffers.records.clear();
        buffers.scopes.clear();
        let settings = &input.program.settings;
        let describes = input.contents().full_debug && settings.level == Level::O0 && settings.line_info;
        Self { input, body, info, buffers, cache, describes, hoisting: false, open: false }
    }

    #[inline(always)]
    pub fn types(&self) -> &'a Types {
        &self.input.program.types
    }

    #[inline(always)]
    pub fn layout(&self) -> Layout<'a> {
        self.input.layout()
    }

    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    /// The number that the next value will have.
    #[inline(always)]
    pub fn next_value(&self) -> Value {
        Value::new(self.body.insts.len())
    }

    /// Adds a value that is in no block.
    #[inline(always)]
    pub fn float(&mut self, inst: Inst) -> Value {
        let value = self.next_value();
        self.body.insts.push(inst);
        value
    }

    #[inline(always)]
    pub fn emit(&mut self, inst: Inst) -> Value {
        let value = self.float(inst);
        if self.hoisting { &mut self.buffers.hoisted } else { &mut self.body.order }.push(value);
        value
    }

    pub fn emit_list(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let inst = Inst::list(op, ty, operands, &[], &mut self.body.pool);
        self.emit(inst)
    }

    /// Refuses a function that has grown past the limit. The readers ask after each instruction.
    #[inline(always)]
    pub fn check_size(&self) -> Result<()> {
        if self.body.insts.len().max(self.body.pool.len() / 4) > limits::FUNCTION_VALUES {
            return Err(Error::limit(format!("a function has more than {} values", limits::FUNCTION_VALUES)));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn in_block(&self) -> bool {
        self.open
    }

    /// Blocks are numbered in the order in which they start.
    #[inline]
    pub fn start_block(&mut self) -> Block {
        let start = self.body.order.len() as u32;
        self.body.blocks.push(BlockSpan { start, end: start, hints: LoopHints::default() });
        self.open = true;
        Block::new(self.body.blocks.len() - 1)
    }

    #[inline]
    pub fn terminate(&mut self, inst: Inst) -> Value {
        self.emit(inst);
        if let Some(block) = self.body.blocks.last_mut() {
            block.end = self.body.order.len() as u32;
        }
        self.open = false;
        Value::NONE
    }

    /// `value` is none in a function that returns nothing.
    pub fn ret(&mut self, value: Value) -> Result<Value> {
        let (given, declared) = (self.ty(value), self.input.program.signatures[self.info.signature].result.ty);
        if given != declared {
            let (given, declared) = (self.types().name(given), self.types().name(declared));
            return Err(Error::invalid(format!("`ret` gives {given}, but the function returns {declared}")));
        }
        Ok(self.terminate(Inst::new(if value.is_none() { Op::RetVoid } else { Op::Ret }, Type::VOID, [value])))
    }

    /// The operands are the value and then each case; the targets are the default and then each case's.
    pub fn switch(&mut self, operands: &[Value], targets: &[Block]) -> Value {
        let inst = Inst::list(Op::Switch, Type::VOID, operands, targets, &mut self.body.pool);
        self.terminate(inst)
    }

    /// `landingpad` and its kin. Nothing unwinds on a GPU, so each `invoke` has lost its edge to this block, which never runs.
    pub fn landing_pad(&mut self, ty: Type) -> Value {
        let start = self.body.blocks.last().map_or(0, |block| block.start as usize);
        for &value in &self.body.order[start..] {
            let inst = &mut self.body.insts[value.index()];
            if inst.op == Op::Phi {
                *inst = Inst::list(Op::Phi, inst.ty, &[], &[], &mut self.body.pool);
            }
        }
        self.undef(ty)
    }

    pub fn unreachable(&mut self) -> Value {
        self.terminate(Inst::new(Op::Unreachable, Type::VOID, []))
    }

    /// Keeps one entry for each predecessor, where LLVM has one for each edge.
    pub fn phi(&mut self, ty: Type, values: &mut [Value], blocks: &mut [Block]) -> Result<Value> {
        let (phi, mut kept) = (self.next_value(), 0);
        for at in 0..values.len() {
            let (value, block) = (values[at], blocks[at]);
            if self.buffers.seen.len() <= block.index() {
                self.buffers.seen.resize(block.index() + 1, Default::default());
            }
            let (last_phi, earlier) = std::mem::replace(&mut self.buffers.seen[block.index()], (phi, value));
            if last_phi != phi {
                (values[kept], blocks[kept]) = (value, block);
                kept += 1;
            } else if !self.may_be_same(earlier, value) {
                return Err(Error::invalid("a phi has different values for one predecessor"));
            }
        }
        let inst = Inst::list(Op::Phi, ty, &values[..kept], &blocks[..kept], &mut self.body.pool);
        Ok(self.emit(inst))
    }

    /// One constant may have been made twice.
    fn may_be_same(&self, one: Value, other: Value) -> bool {
        let is_constant = |value| matches!(self.body[value].op, Op::Const | Op::Undef | Op::Zero | Op::Global);
        let is_hoisted = |value| self.buffers.hoisted.binary_search(&value).is_ok();
        one == other || is_constant(one) && self.body[one] == self.body[other] || is_hoisted(one) && is_hoisted(other)
    }

    /// A stand-in for a value that is not defined yet.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        let value = self.float(Inst::new(Op::Forward, ty, []));
        self.buffers.placeholders.push(value);
        value
    }

    /// Gives a placeholder its definition, which has its type. Returns the value to use from here on.
    pub fn fulfil(&mut self, placeholder: Value, mut value: Value) -> Value {
        // An instruction that was dropped, such as a pointer cast, may stand for another placeholder or for this
        // one. A copy keeps the chain one step long, and leaves a cycle for the verifier to judge.
        if self.body[value].op == Op::Forward {
            value = self.unary(Op::Freeze, value);
        }
        self.body.insts[placeholder.index()].args[0] = value;
        value
    }

    #[inline]
    pub fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.emit(Inst::new(op, self.ty(operand), [operand]))
    }

    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.flagged(op, Flags::empty(), left, right)
    }

    #[inline(always)]
    pub fn flagged(&mut self, op: Op, flags: Flags, left: Value, right: Value) -> Value {
        self.emit(Inst::new(op, self.ty(left), [left, right]).with_flags(flags))
    }

    /// `op` is `ICmp` or `FCmp`.
    #[inline]
    pub fn compare(&mut self, op: Op, cond: u8, flags: Flags, left: Value, right: Value) -> Value {
        let ty = Type::I1.vector(self.ty(left).lanes());
        self.emit(Inst::new(op, ty, [left, right]).with_aux(cond).with_flags(flags & Flags::FAST))
    }

    #[inline]
    pub fn select(&mut self, flags: Flags, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Inst::new(Op::Select, self.ty(if_true), [condition, if_true, if_false]).with_flags(flags))
    }

    #[inline]
    pub fn cast(&mut self, op: Op, flags: Flags, value: Value, to: Type) -> Result<Value> {
        let from = self.ty(value);
        let converts = |from: Type, to: Type| {
            from.kind() == TypeKind::Ptr && to.kind() == TypeKind::Int && from.lanes() == to.lanes()
        };
        Ok(match op {
            _ if from.is_aggregate() || to.is_aggregate() => self.cast_foreign_float(op, value, to)?,
            Op::Bitcast if from == to => value,
            Op::PtrToInt if converts(from, to) => {
                let address = self.emit(Inst::new(op, from.as_int(), [value]));
                self.resize(Op::ZExt, address, to)
            }
            Op::IntToPtr if converts(to, from) => {
                let address = self.resize(Op::ZExt, value, to.as_int());
                self.emit(Inst::new(op, to, [address]))
            }
            _ if to == Type::VOID => return Err(Error::invalid("a value cannot be cast to void")),
            _ => self.emit(Inst::new(op, to, [value]).with_flags(flags)),
        })
    }

    /// Truncates an integer, or widens it with `extend`.
    #[inline]
    fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        if from == to {
            return value;
        }
        self.emit(Inst::new(if to.bits() < from.bits() { Op::Trunc } else { extend }, to, [value]))
    }

    /// The type of the member at `indices`, and the number of its first leaf.
    fn member(&self, aggregate: Type, indices: &[u64]) -> Result<(Type, u32)> {
        let types = self.types();
        if types.leaf_count(aggregate) > limits::VALUE_PARTS {
            return Err(Error::limit(format!("a value takes more than {} registers", limits::VALUE_PARTS)));
        }
        let step = |(ty, leaf), &index| types.field(ty, index).map(|field| (field.ty, leaf + field.first_leaf as u32));
        let member = indices.iter().try_fold((aggregate, 0), step).filter(|_| !indices.is_empty());
        member.ok_or_else(|| Error::invalid(format!("{} has no member at {indices:?}", types.name(aggregate))))
    }

    pub fn extract_value(&mut self, aggregate: Value, indices: &[u64]) -> Result<Value> {
        let (ty, leaf) = self.member(self.ty(aggregate), indices)?;
        Ok(self.emit(Inst::new(Op::ExtractValue, ty, [aggregate]).with_imm(leaf)))
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, indices: &[u64]) -> Result<Value> {
        let (ty, leaf) = self.member(self.ty(aggregate), indices)?;
        if ty != self.ty(member) {
            let (wanted, given) = (self.types().name(ty), self.types().name(self.ty(member)));
            return Err(Error::invalid(format!("`insertvalue` puts {given} where {wanted} belongs")));
        }
        Ok(self.emit(Inst::new(Op::InsertValue, self.ty(aggregate), [aggregate, member]).with_imm(leaf)))
    }

    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Value {
        self.emit(Inst::new(Op::ExtractLane, self.ty(vector).scalar(), [vector, index]))
    }

    pub fn insert_lane(&mut self, vector: Value, lane: Value, index: Value) -> Value {
        self.emit(Inst::new(Op::InsertLane, self.ty(vector), [vector, lane, index]))
    }

    /// A lane of a vector, seen through constants. A scalar stands for each lane.
    fn lane(&mut self, vector: Value, index: u32) -> Value {
        let inst = self.body[vector];
        match inst.op {
            _ if !inst.ty.is_vector() => vector,
            Op::Build => self.body.pool[inst.operand_span()][index as usize],
            Op::Undef => self.undef(inst.ty.scalar()),
            Op::Zero => self.zero(inst.ty.scalar()),
            _ => {
                let index = self.number(Type::I32, index.into());
                self.extract_lane(vector, index)
            }
        }
    }

    /// A vector of what `make` gives for each lane; for 0 lanes, the scalar that it gives.
    fn by_lane(&mut self, lanes: u32, mut make: impl FnMut(&mut Self, u32) -> Result<Value>) -> Result<Value> {
        if lanes == 0 {
            return make(self, 0);
        }
        let members = (0..lanes).map(|lane| make(self, lane)).collect::<Result<smallvec::SmallVec<[Value; 16]>>>()?;
        Ok(self.emit_list(Op::Build, self.ty(members[0]).vector(lanes), &members))
    }

    pub fn shuffle(&mut self, first: Value, second: Value, mask: Value) -> Result<Value> {
        let (ty, mask_type) = (self.ty(first), self.ty(mask));
        let invalid = || Error::invalid("`shufflevector` needs two vectors of one type, and a constant mask in range");
        if !ty.is_vector() || self.ty(second) != ty || !mask_type.is_vector() || mask_type.scalar() != Type::I32 {
            return Err(invalid());
        }
        self.by_lane(mask_type.lanes(), |this, lane| {
            let index = this.lane(mask, lane);
            match (this.body[index].op, this.body[index].bits() as u32) {
                (Op::Undef, _) => Ok(this.undef(ty.scalar())),
                (Op::Const, index) if index < ty.lanes() => Ok(this.lane(first, index)),
                (Op::Const, index) if index < ty.lanes() * 2 => Ok(this.lane(second, index - ty.lanes())),
                _ => Err(invalid()),
            }
        })
    }

    /// The instruction that metadata describes, for a source instruction whose first value was `first`.
    #[inline]
    pub fn last_since(&self, first: Value) -> Value {
        self.body.order.last().copied().filter(|&last| last >= first).unwrap_or_default()
    }

    fn interpreter<'b>(&'b mut self, nodes: &'b dyn Nodes) -> Interpreter<'b> {
        Interpreter { program: self.input.program, nodes, answers: &mut self.cache.answers }
    }

    /// Applies an attachment other than `!dbg` to `value`.
    #[inline]
    pub fn attach(&mut self, mut value: Value, kind: Attachment, node: NodeId, nodes: &dyn Nodes) -> Result<()> {
        if kind == Attachment::CallAlign && self.body[value].op == Op::Br {
            // An `invoke` has become a call and a branch.
            value = Value(value.0 - 1);
        }
        let mut inst = self.body[value];
        match (kind, inst.op) {
            (Attachment::Tbaa, Op::Load | Op::Store) => inst.imm = self.interpreter(nodes).access_type(node)?.0,
            (Attachment::Range, Op::Load | Op::Sreg) if inst.ty.is_int() && inst.ty.fits_register() => {
                inst = inst.with_bound(self.interpreter(nodes).bound(node)?);
            }
            (Attachment::AliasScope | Attachment::NoAlias, Op::Load | Op::Store) => {
                self.buffers.scopes.attach(value, kind, node, nodes)?;
            }
            (Attachment::CallAlign, Op::Call) => inst.imm = self.aligned_signature(inst.signature(), node, nodes)?.0,
            (Attachment::Invariant, Op::Load) => inst.flags |= Flags::INVARIANT,
            (Attachment::Nontemporal, Op::Load | Op::Store) => inst.flags |= Flags::NONTEMPORAL,
            (Attachment::Loop, Op::Br | Op::CondBr | Op::Switch) => {
                let hints = self.interpreter(nodes).loop_hints(node)?;
                self.buffers.latches.push((value, hints));
            }
            _ => {}
        }
        self.body.insts[value.index()] = inst;
        Ok(())
    }

    /// Gives `loc` to the values from `first` on.
    pub fn set_location(&mut self, first: Value, loc: Loc) {
        self.body.locs.resize(first.index(), Loc(0));
        self.body.locs.resize(self.body.insts.len(), loc);
    }

    /// The row for a `DILocation`, made after those of the calls that it was inlined into.
    pub fn location_of(&mut self, node: NodeId, nodes: &dyn Nodes) -> Result<Loc> {
        let mut chain = smallvec::SmallVec::<[(NodeId, SourcePlace); 8]>::new();
        let (mut next, mut loc) = (Some(node), Loc(0));
        while let Some(node) = next {
            if let Some(&known) = self.buffers.locations.get(&node) {
                loc = known;
                break;
            }
            let Node::Location(place) = nodes.node(node)? else { break };
            // Noted at once, so that a cycle ends here.
            self.buffers.locations.insert(node, Loc(0));
            chain.push((node, place));
            next = place.inlined_at;
        }
        for &(node, place) in chain.iter().rev() {
            loc = self.add_location(place, loc, nodes)?;
            self.buffers.locations.insert(node, loc);
        }
        Ok(loc)
    }

    pub fn add_location(&mut self, place: SourcePlace, inlined_at: Loc, nodes: &dyn Nodes) -> Result<Loc> {
        let (file, function) = place.scope.map_or(Ok(Default::default()), |it| self.interpreter(nodes).scope(it))?;
        let scope =
            place.scope.filter(|_| self.describes).map_or(Ok(Default::default()), |it| self.debug_node(it, nodes))?;
        let locations = &mut self.body.locations;
        if locations.is_empty() {
            locations.push(Location::default());
        }
        locations.push(Location { file, function, line: place.line, column: place.column, inlined_at, scope });
        Ok(Loc::new(locations.len() - 1))
    }
}

pub fn integer_type(bits: u64) -> Result<Type> {
    match bits {
        0 => Err(Error::invalid("an integer type needs at least one bit")),
        _ if bits <= limits::INTEGER_BITS.into() => Ok(Type::int(bits as u32)),
        _ => Err(Error::limit(format!("i{bits} is wider than the limit of {} bits", limits::INTEGER_BITS))),
    }
}

pub fn unsupported_type(name: &str) -> Error {
    Error::unsupported(format!("the type `{name}` is not supported on a GPU"))
}

/// The message for a struct without a body, which only a declared variable may have as its type.
pub const OPAQUE: &str = "an opaque type has no size";

pub fn unsupported_instruction(name: &str) -> Error {
    Error::unsupported(format!("`{name}` is not supported"))
}
