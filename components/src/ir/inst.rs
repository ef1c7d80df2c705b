//! The instruction record, and the ids that it holds.

use bevy_ecs::component::Component;
use bytemuck::{Pod, Zeroable};
use slotmap::{Key, KeyData};

use super::{
    Cond, Effects, FloatCond, LIST, MemoryOrder, NoaliasScope, Op, RmwOp, Rounding, Scope, SignatureId, Sreg, Type,
};
use crate::id;
use crate::ids::{IntrinsicId, SymbolId, TbaaId};

id!(
    /// An instruction and its result, or a floating value such as a constant. Parameter `n` is value `n + 1`.
    #[derive(Pod, Zeroable)]
    Value
);
id!(
    #[derive(Pod, Zeroable)]
    Block
);

impl Value {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub fn param(index: usize) -> Self {
        Self(index as u32 + 1)
    }
}

impl Block {
    /// It has no predecessors.
    pub const ENTRY: Self = Self(0);
    pub const NONE: Self = Self(u32::MAX);
}

bitflags::bitflags! {
    /// What a bit means depends on the opcode. On a pure instruction each is a claim that may be dropped,
    /// except `SATURATE`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        // Integer arithmetic, casts and `PtrAdd`.
        const NSW = 1;
        const NUW = 1 << 1;
        const EXACT = 1 << 2;
        /// Of `Or`: the operands share no bit.
        const DISJOINT = 1 << 3;
        /// Of `ZExt` and `UToF`: the operand is not negative.
        const NNEG = 1 << 4;
        const INBOUNDS = 1 << 5;
        const SATURATE = 1 << 6;

        // Floating point.
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        const FAST = 0x7f << 8;

        // Memory accesses. Bits 8 to 10 hold a `MemoryOrder`, and 11 to 13 a `Scope`.
        const VOLATILE = 1;
        /// Of `Load`: nothing writes this memory while the kernel runs.
        const INVARIANT = 1 << 1;
        const NONTEMPORAL = 1 << 2;
        const ORDER = 7 << 8;

        const _ = !0;
    }
}

impl Flags {
    /// The flag that lets `extension`, a `SExt` or a `ZExt`, pass over an operation to its operands.
    #[inline]
    pub fn no_wrap_for(extension: Op) -> Self {
        if extension == Op::SExt { Self::NSW } else { Self::NUW }
    }

    /// The flags of an atomic access or a fence.
    #[inline]
    pub fn atomic(order: MemoryOrder, scope: Scope) -> Self {
        Self::from_bits_retain((order as u16) << 8 | (scope as u16) << 11)
    }
}

/// One value. [`Op`] says what `aux` and `imm` hold; fields that an opcode does not use are zero.
#[derive(Component, Clone, Copy, Debug, Default, Eq)]
#[repr(C)]
pub struct Inst {
    pub op: Op,
    pub aux: u8,
    pub flags: Flags,
    /// Of the result.
    pub ty: Type,
    pub imm: u32,
    /// The operands come first. The slots after them hold branch targets, or the bits of a constant or a symbol.
    /// For a [`LIST`] operation they hold a start in the pool and a length.
    pub args: [Value; 3],
}

const _: () = assert!(size_of::<Inst>() == 24);

impl PartialEq for Inst {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let ([a, b, c], [x, y, z]) = (self.words(), other.words());
        (a ^ x) | (b ^ y) | (c ^ z) == 0
    }
}

impl Inst {
    /// All the fields, as they lie in memory, for comparing and hashing.
    #[inline(always)]
    pub fn words(&self) -> [u64; 3] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let head = self.op as u32 | u32::from(self.aux) << 8 | u32::from(self.flags.bits()) << 16;
        let [first, second, third] = self.args;
        [pair(head, self.ty.to_raw()), pair(self.imm, first.0), pair(second.0, third.0)]
    }

    /// An instruction with up to three operands.
    #[inline(always)]
    pub fn new<const N: usize>(op: Op, ty: Type, operands: [Value; N]) -> Self {
        let mut args = [Value::NONE; 3];
        args[..N].copy_from_slice(&operands);
        Self { op, aux: 0, flags: Flags::empty(), ty, imm: 0, args }
    }

    /// A [`LIST`] instruction, with its operands added to `pool`. A `Phi` or a `Switch` has a block for each.
    #[inline]
    pub fn list(op: Op, ty: Type, operands: &[Value], blocks: &[Block], pool: &mut Vec<Value>) -> Self {
        let start = pool.len() as u32;
        pool.extend_from_slice(operands);
        pool.extend_from_slice(bytemuck::cast_slice(blocks));
        Self::new(op, ty, [Value(start), Value(operands.len() as u32)])
    }

    /// An integer, the bits of a float or of a packed pair, or an address. Bits beyond the type are dropped.
    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Self {
        Self::wide(Op::Const, ty, bits & ty.mask())
    }

    #[inline]
    pub fn global(ty: Type, symbol: SymbolId) -> Self {
        Self::wide(Op::Global, ty, symbol.data().as_ffi())
    }

    #[inline]
    fn wide(op: Op, ty: Type, bits: u64) -> Self {
        Self::new(op, ty, [Value(bits as u32), Value((bits >> 32) as u32)])
    }

    #[inline]
    pub fn undef(ty: Type) -> Self {
        Self::new(Op::Undef, ty, [])
    }

    #[inline]
    pub fn alloca(ty: Type, size: u32, align: u8) -> Self {
        Self::new(Op::Alloca, ty, []).with_imm(size).with_aux(align)
    }

    #[inline]
    pub fn icmp(cond: Cond, left: Value, right: Value) -> Self {
        Self::new(Op::ICmp, Type::I1, [left, right]).with_aux(cond as u8)
    }

    #[inline]
    pub fn load(ty: Type, pointer: Value, align: u8) -> Self {
        Self::new(Op::Load, ty, [pointer]).with_aux(align)
    }

    #[inline]
    pub fn store(pointer: Value, value: Value, align: u8) -> Self {
        Self::new(Op::Store, Type::VOID, [pointer, value]).with_aux(align)
    }

    #[inline]
    pub fn br(target: Block) -> Self {
        Self::new(Op::Br, Type::VOID, [Value(target.0)])
    }

    #[inline]
    pub fn cond_br(condition: Value, if_true: Block, if_false: Block) -> Self {
        Self::new(Op::CondBr, Type::VOID, [condition, Value(if_true.0), Value(if_false.0)])
    }

    #[inline(always)]
    pub fn with_aux(self, aux: u8) -> Self {
        Self { aux, ..self }
    }

    #[inline(always)]
    pub fn with_imm(self, imm: u32) -> Self {
        Self { imm, ..self }
    }

    #[inline(always)]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// For a `Call`, an `Intrinsic` or an `Asm`.
    #[inline]
    pub fn with_effects(self, effects: Effects) -> Self {
        self.with_flags(Flags::from_bits_retain(effects.bits()))
    }

    /// For a `Load` or an `Sreg` whose result is below `bound`, as an unsigned number.
    #[inline]
    pub fn with_bound(mut self, bound: u32) -> Self {
        self.args[1] = Value(bound);
        self
    }

    /// Of a `Load` or a `Store`.
    #[inline]
    pub fn noalias_scope(&self) -> NoaliasScope {
        NoaliasScope(self.args[2].0)
    }

    #[inline]
    pub fn set_noalias_scope(&mut self, scope: NoaliasScope) {
        self.args[2] = Value(scope.0);
    }

    /// Of a `Memcpy` or a `Memmove`: log2 of the source's alignment.
    #[inline]
    pub fn source_align(&self) -> u8 {
        self.imm as u8
    }

    #[inline]
    pub fn set_source_align(&mut self, align: u8) {
        self.imm = self.imm & !0xff | u32::from(align);
    }

    /// Of a `Memcpy`: the tag of the one scalar that it copies, where that is all it does.
    #[inline]
    pub fn copied_tbaa(&self) -> TbaaId {
        TbaaId(self.imm >> 8)
    }

    /// A tag whose number does not fit is dropped.
    pub fn set_copied_tbaa(&mut self, tag: TbaaId) {
        self.imm = tag.0.checked_mul(1 << 8).unwrap_or(0) | u32::from(self.source_align());
    }

    /// What `with_bound` recorded.
    #[inline]
    pub fn bound(&self) -> Option<u32> {
        (matches!(self.op, Op::Load | Op::Sreg) && self.args[1].0 != 0).then_some(self.args[1].0)
    }

    #[inline(always)]
    pub fn effects(&self) -> Effects {
        match self.op {
            Op::Call | Op::Intrinsic | Op::Asm => Effects::from_bits_retain(self.flags.bits()),
            Op::Load | Op::Store | Op::Memcpy | Op::Memmove | Op::Memset if !self.is_plain_access() => {
                Effects::OPAQUE.difference(Effects::CONVERGENT)
            }
            op => op.effects(),
        }
    }

    /// Whether it is inline assembly or an intrinsic that may access memory through an operand.
    #[inline]
    pub fn may_take_addresses(&self) -> bool {
        matches!(self.op, Op::Asm | Op::Intrinsic)
            && self.effects().intersects(Effects::READS | Effects::WRITES | Effects::SIDE)
    }

    /// Of a memory access: neither volatile nor atomic.
    #[inline(always)]
    pub fn is_plain_access(&self) -> bool {
        !self.flags.intersects(Flags::VOLATILE.union(Flags::ORDER))
    }

    #[inline(always)]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    /// The bits of a `Const`, zero-extended.
    #[inline(always)]
    pub fn bits(&self) -> u64 {
        u64::from(self.args[0].0) | u64::from(self.args[1].0) << 32
    }

    /// Of a `Global`.
    #[inline]
    pub fn symbol(&self) -> SymbolId {
        KeyData::from_ffi(self.bits()).into()
    }

    #[inline]
    pub fn cond(&self) -> Cond {
        Cond::ALL[self.aux as usize]
    }

    #[inline]
    pub fn float_cond(&self) -> FloatCond {
        FloatCond::ALL[self.aux as usize]
    }

    #[inline]
    pub fn rounding(&self) -> Rounding {
        Rounding::ALL[self.aux as usize]
    }

    #[inline]
    pub fn sreg(&self) -> Sreg {
        Sreg::ALL[self.aux as usize]
    }

    #[inline]
    pub fn rmw_op(&self) -> RmwOp {
        RmwOp::ALL[self.imm as usize]
    }

    #[inline]
    pub fn order(&self) -> MemoryOrder {
        MemoryOrder::ALL[self.flags.bits() as usize >> 8 & 7]
    }

    #[inline]
    pub fn scope(&self) -> Scope {
        Scope::ALL[self.flags.bits() as usize >> 11 & 7]
    }

    #[inline]
    pub fn signature(&self) -> SignatureId {
        SignatureId(self.imm)
    }

    #[inline]
    pub fn intrinsic(&self) -> IntrinsicId {
        IntrinsicId(self.imm)
    }

    #[inline]
    pub fn tbaa(&self) -> TbaaId {
        TbaaId(self.imm)
    }

    #[inline(always)]
    pub fn is_list(&self) -> bool {
        self.op.operand_count() == LIST
    }

    /// Where the operands of a list instruction are in the pool.
    #[inline(always)]
    pub fn operand_span(&self) -> std::ops::Range<usize> {
        let start = self.args[0].0 as usize;
        start..start + self.args[1].0 as usize
    }

    /// Where the blocks of a `Phi` or a `Switch` are in the pool.
    #[inline(always)]
    pub fn block_span(&self) -> std::ops::Range<usize> {
        let operands = self.operand_span();
        operands.end..operands.end + operands.len()
    }

    #[inline(always)]
    pub fn operands<'a>(&'a self, pool: &'a [Value]) -> &'a [Value] {
        match self.op.operand_count() {
            LIST.. => &pool[self.operand_span()],
            count => &self.args[..count as usize],
        }
    }

    /// Visits the operands in order. For the hottest walks: a loop over up to three costs more than a small `visit` does.
    #[inline(always)]
    pub fn for_each_operand(&self, pool: &[Value], mut visit: impl FnMut(Value)) {
        let count = self.op.operand_count();
        if count >= LIST {
            return pool[self.operand_span()].iter().copied().for_each(visit);
        }
        self.with_operands(
            #[inline(always)]
            |operand| {
                visit(operand);
                operand
            },
        );
    }

    /// The instruction, which is no list, with each operand mapped in order.
    #[inline(always)]
    pub fn with_operands(mut self, mut map: impl FnMut(Value) -> Value) -> Self {
        let count = self.op.operand_count();
        if count > 0 {
            self.args[0] = map(self.args[0]);
            if count > 1 {
                self.args[1] = map(self.args[1]);
                if count > 2 {
                    self.args[2] = map(self.args[2]);
                }
            }
        }
        self
    }

    #[inline(always)]
    pub fn operands_mut<'a>(&'a mut self, pool: &'a mut [Value]) -> &'a mut [Value] {
        match self.op.operand_count() {
            LIST.. => &mut pool[self.operand_span()],
            count => &mut self.args[..count as usize],
        }
    }

    /// The targets of a terminator, repeats included, or the predecessors of a phi.
    #[inline(always)]
    pub fn blocks<'a>(&'a self, pool: &'a [Value]) -> &'a [Block] {
        // Which of the two branches it is cannot be predicted, so that is worked into the range.
        let forks = usize::from(self.op == Op::CondBr);
        bytemuck::cast_slice(match self.op {
            Op::Br | Op::CondBr => &self.args[forks..1 + 2 * forks],
            Op::Phi | Op::Switch => &pool[self.block_span()],
            _ => &[],
        })
    }

    #[inline]
    pub fn blocks_mut<'a>(&'a mut self, pool: &'a mut [Value]) -> &'a mut [Block] {
        bytemuck::cast_slice_mut(match self.op {
            Op::Br => &mut self.args[..1],
            Op::CondBr => &mut self.args[1..],
            Op::Phi | Op::Switch => &mut pool[self.block_span()],
            _ => &mut [],
        })
    }
}
