//! Splits aggregates, vectors and wide integers into values that each fit a register.
//!
//! One sweep in dominator order gives each such value a list of parts. `insertvalue`, `extractvalue` and their kin
//! only rearrange lists, and leave no instruction. Calls, returns and indivisible accesses keep the whole value,
//! which `Pack` makes and `Part` takes apart. Pairs of 16-bit floats stay packed where the operation has a
//! packed form. Phis are filled in after the sweep, and then the operations that need a loop get one.

mod access;
mod bits;
mod indexed;
mod lanes;
mod looping;
mod parts;
mod wide;

use heddle_components::prelude::*;
use heddle_components::{limits, system};

use looping::Postponed;
use parts::{Layouts, List, Parts, Store};

pub static PASS: Pass = Pass {
    name: "scalarize",
    summary: "Split aggregates, vectors and wide integers into registers",
    needs: &[Analysis::Cfg],
    wanted: |state, _| state.has_multi_register_values || state.has_packed_values,
    requires: &[],
    gives: &[Form::Scalar],
    breaks: &[Form::LoopsSimplified, Form::MemoryLowered],
    install: system!(scalarize),
    ..Pass::BASE
};

#[derive(Default)]
struct Scratch {
    lists: Table<Value, Option<List>>,
    store: Store,
    layouts: Layouts,
    phis: Vec<Value>,
    /// They keep their rows until the end, for their types.
    dissolved: Vec<Value>,
    postponed: Vec<Postponed>,
}

fn scalarize(mut function: Function, cfg: Single<&Cfg>, mut scratch: Local<Scratch>) {
    let mut f = function.open();
    let scratch = &mut *scratch;
    let most_values = f.value_count() * limits::SPLIT_FACTOR + limits::SPLIT_VALUES;
    indexed::move_to_stack(&mut f, &cfg);
    scratch.lists.reset(f.value_count(), None);
    scratch.store.clear();
    scratch.layouts.clear();
    scratch.phis.clear();
    scratch.dissolved.clear();
    scratch.postponed.clear();
    let mut splitter =
        Splitter { b: f.at_end(Block::ENTRY, Loc(0)), scratch, most_values: most_values.min(limits::FUNCTION_VALUES) };
    for &block in &cfg.order {
        let mut walk = splitter.b.f.walk(block);
        while let Some(value) = walk.next(splitter.b.f) {
            let f = &*splitter.b.f;
            if is_scalar(f.ty(value)) && f.operands(value).iter().all(|&operand| is_scalar(f.ty(operand))) {
                continue;
            }
            if let Err(error) = splitter.split(value) {
                return splitter.b.f.fail(value, error);
            }
        }
    }
    if let Err(error) = splitter.finish() {
        f.fail(Value::NONE, error);
    }
}

#[inline(always)]
fn is_scalar(ty: Type) -> bool {
    !ty.is_aggregate() && !ty.is_vector() && ty.bits() <= 64
}

struct Splitter<'s, 'f, 'a> {
    /// Writes ahead of the instruction being split.
    b: Builder<'f, 'a>,
    scratch: &'s mut Scratch,
    /// What the function may grow to.
    most_values: usize,
}

impl Splitter<'_, '_, '_> {
    fn split(&mut self, value: Value) -> Result<()> {
        self.check_sizes(value)?;
        self.b.f.resolve_operands(value);
        self.b.block = self.b.f.block_of(value);
        self.b.next = value;
        self.b.loc = self.b.f.loc(value);
        let inst = self.b.f[value];
        let types = self.b.f.types();
        let [first, second, third] = inst.args;
        let parts = match inst.op {
            _ if self.stays_packed(&inst) => return Ok(()),
            Op::Phi => self.start_phi(value),
            Op::Build if inst.ty.is_vector() => self.build_vector(value),
            Op::Build | Op::Pack => self.operand_parts(value),
            Op::Part => self.some_parts(first, inst.imm as usize, 1),
            Op::ExtractValue => {
                let start = self.scratch.layouts.first_part(types, self.b.f.ty(first), inst.imm);
                self.some_parts(first, start, types.part_count(inst.ty) as usize)
            }
            Op::InsertValue => {
                let start = self.scratch.layouts.first_part(types, inst.ty, inst.imm);
                let member = self.parts(second);
                self.define_as_update(value, first, start, &member);
                return Ok(());
            }
            Op::ExtractLane => self.extract_lane(first, second),
            Op::InsertLane => {
                self.insert_lane(value, first, second, third);
                return Ok(());
            }
            Op::Bitcast => {
                let parts = self.parts(first);
                self.repack(&parts, inst.ty)
            }
            Op::Load => self.load(&inst)?,
            Op::Store => {
                self.store(&inst)?;
                Parts::new()
            }
            Op::Rmw | Op::CmpXchg => return self.atomic(value),
            Op::Asm => return self.assembly(value),
            Op::Call | Op::Intrinsic | Op::Ret => {
                self.keep_whole(value);
                return Ok(());
            }
            Op::Switch => {
                self.narrow_switch(value);
                return Ok(());
            }
            Op::Memcpy | Op::Memmove | Op::Memset => {
                self.b.f.inst_mut(value).args[2] = self.parts(third)[0];
                return Ok(());
            }
            _ if self.works_on_parts(&inst) => self.part_by_part(&inst),
            _ => self.lane_by_lane(&inst)?,
        };
        self.define(value, &parts);
        Ok(())
    }

    fn check_sizes(&self, value: Value) -> Result<()> {
        let f = &*self.b.f;
        for &each in f.operands(value).iter().chain(&[value]) {
            let parts = f.types().part_count(f.ty(each));
            if parts > limits::VALUE_PARTS {
                let limit = limits::VALUE_PARTS;
                return Err(Error::limit(format!("a value takes {parts} registers, and the limit is {limit}")));
            }
        }
        self.check_growth()
    }

    fn check_growth(&self) -> Result<()> {
        let size = self.b.f.value_count().max((self.scratch.store.size() + self.b.f.state.pool.len()) / 4);
        if size > self.most_values {
            let limit = self.most_values;
            return Err(Error::limit(format!("split into registers, the function has more than {limit} values")));
        }
        Ok(())
    }

    /// The list of a value that does not fit a register. A floating value gets its list on first use.
    fn list(&mut self, value: Value) -> List {
        if let Some(list) = self.scratch.lists[value] {
            return list;
        }
        let Inst { op, ty, .. } = self.b.f[value];
        let list = if op == Op::Param {
            let parts = self.take_apart(value, self.b.f.first(Block::ENTRY));
            self.scratch.store.make(&parts)
        } else {
            self.scratch.dissolved.push(value);
            self.filled_list(ty, op == Op::Zero)
        };
        *self.scratch.lists[value].insert(list)
    }

    /// The list of a zero or an undefined value.
    fn filled_list(&mut self, ty: Type, zero: bool) -> List {
        let f = &mut *self.b.f;
        let Scratch { layouts, store, .. } = &mut *self.scratch;
        let layout = layouts.of(f.types(), ty);
        if let Some(list) = if zero { layout.zero } else { layout.undef } {
            return list;
        }
        let mut parts = Parts::new();
        let mut part = Value::NONE;
        for ty in layouts.part_types(f.types(), ty) {
            if f.ty(part) != ty {
                part = if zero { f.add_constant(ty, 0) } else { f.add_undef(ty) };
            }
            parts.push(part);
        }
        let layout = layouts.of(f.types(), ty);
        *(if zero { &mut layout.zero } else { &mut layout.undef }).insert(store.make(&parts))
    }

    /// A value that fits a register is its own one part.
    fn parts(&mut self, value: Value) -> Parts {
        if self.b.f.ty(value).fits_register() {
            return Parts::from_slice(&[value]);
        }
        let list = self.list(value);
        self.scratch.store.read_all(list)
    }

    fn some_parts(&mut self, value: Value, start: usize, count: usize) -> Parts {
        if self.b.f.ty(value).fits_register() {
            return Parts::from_slice(&[value]);
        }
        let list = self.list(value);
        self.scratch.store.read(list, start..start + count)
    }

    /// The parts of all operands, one after another.
    fn operand_parts(&mut self, value: Value) -> Parts {
        self.b.f[value].operand_span().flat_map(|at| self.parts(self.b.f.state.pool[at])).collect()
    }

    fn part_types(&mut self, ty: Type) -> smallvec::SmallVec<[Type; 12]> {
        self.scratch.layouts.part_types(self.b.f.types(), ty)
    }

    /// Removes an instruction, and lets `parts` stand for it.
    fn define(&mut self, value: Value, parts: &[Value]) {
        match self.b.f.ty(value) {
            Type::VOID => self.b.f.remove(value),
            ty if ty.fits_register() => self.b.f.replace(value, parts[0]),
            _ => {
                let list = self.scratch.store.make(parts);
                self.dissolve(value, list);
            }
        }
    }

    /// Defines `value` as `old` with `parts` in place of those from `start` on.
    fn define_as_update(&mut self, value: Value, old: Value, start: usize, parts: &[Value]) {
        if self.b.f.ty(value).fits_register() {
            return self.define(value, parts);
        }
        let old = self.list(old);
        let list = self.scratch.store.with(old, start, parts);
        self.dissolve(value, list);
    }

    fn dissolve(&mut self, value: Value, list: List) {
        self.scratch.lists[value] = Some(list);
        self.b.f.unlink(value);
        self.scratch.dissolved.push(value);
    }

    /// A `Part` ahead of `next` for each part of `whole`.
    fn take_apart(&mut self, whole: Value, next: Value) -> Parts {
        let ty = self.b.f.ty(whole);
        if ty.fits_register() {
            return Parts::from_slice(&[whole]);
        }
        let part = |(ty, index)| Inst::new(Op::Part, ty, [whole]).with_imm(index);
        self.part_types(ty).into_iter().zip(0..).map(|each| self.b.f.insert_before(next, part(each))).collect()
    }

    fn pack(&mut self, ty: Type, parts: &[Value]) -> Value {
        if ty.fits_register() {
            return parts[0];
        }
        let pack = self.b.f.list(Op::Pack, ty, parts, &[]);
        self.b.emit(pack)
    }

    /// For an instruction that takes and gives whole values.
    fn keep_whole(&mut self, value: Value) {
        for index in 0..self.b.f.operands(value).len() {
            let operand = self.b.f.operands(value)[index];
            let parts = self.parts(operand);
            self.b.f.operands_mut(value)[index] = self.pack(self.b.f.ty(operand), &parts);
        }
        if !self.b.f.ty(value).fits_register() {
            let parts = self.take_apart(value, self.b.f.next(value));
            self.scratch.lists[value] = Some(self.scratch.store.make(&parts));
        }
    }

    /// Inline assembly takes a small vector in one register, as an integer of the same width.
    fn assembly(&mut self, value: Value) -> Result<()> {
        let inst = self.b.f[value];
        let program = self.b.f.program;
        let in_one_register = |ty: Type| match ty.lanes() {
            1 => ty.scalar(),
            2.. if !ty.is_packed() && ty.total_bits() <= 128 => Type::int(ty.total_bits()),
            _ => ty,
        };
        let mut results = smallvec::SmallVec::<[Type; 12]>::new();
        program.types.for_each_leaf(inst.ty, 0, &mut |leaf, _| results.push(leaf));
        let mut operands = Parts::from_slice(self.b.f.operands(value));
        let all_types = operands.iter().map(|&operand| self.b.f.ty(operand)).chain(results.iter().copied());
        if all_types.into_iter().all(|ty| in_one_register(ty) == ty) {
            self.keep_whole(value);
            return Ok(());
        }

        for operand in &mut operands {
            let ty = self.b.f.ty(*operand);
            let mut parts = self.parts(*operand);
            if in_one_register(ty) != ty {
                parts = self.repack(&parts, in_one_register(ty));
            }
            *operand = self.pack(in_one_register(ty), &parts);
        }
        let words: Vec<_> = results.iter().map(|&ty| in_one_register(ty)).collect();
        let ty =
            if inst.ty.is_aggregate() { program.types.structure(&words, false)? } else { in_one_register(inst.ty) };
        let params = operands.iter().map(|&operand| AbiParam::plain(self.b.f.ty(operand))).collect();
        let old = &program.intrinsics[inst.intrinsic()];
        let intrinsic = program.intrinsics.intern(Intrinsic {
            text: old.text.clone(),
            constraints: old.constraints.clone(),
            signature: program.signatures.intern(Signature { result: AbiParam::plain(ty), params }),
            lowering: Default::default(),
            ..*old
        });
        let args = self.b.f.list(Op::Asm, ty, &operands, &[]).args;
        let call = self.b.emit(Inst { ty, imm: intrinsic.0, args, ..inst });
        let given = self.take_apart(call, value);
        let mut parts = Parts::new();
        let mut at = 0;
        for (leaf, word) in results.into_iter().zip(words) {
            let count = program.types.part_count(word) as usize;
            parts.extend(self.repack(&given[at..at + count], leaf));
            at += count;
        }
        self.define(value, &parts);
        Ok(())
    }

    /// A switch on a wide integer becomes one on the number of the case that matches.
    fn narrow_switch(&mut self, switch: Value) {
        let tested = self.parts(self.b.f.operands(switch)[0]);
        let mut chosen = self.b.constant(Type::I32, 0);
        for index in 1..self.b.f.operands(switch).len() {
            let case = self.parts(self.b.f.operands(switch)[index]);
            let matches = wide::compare(&mut self.b, Cond::Eq, &tested, &case);
            let number = self.b.constant(Type::I32, index as u64);
            chosen = self.b.select(matches, number, chosen);
            self.b.f.operands_mut(switch)[index] = number;
        }
        self.b.f.operands_mut(switch)[0] = chosen;
    }

    /// A phi for each part. Each takes the whole values until `finish`.
    fn start_phi(&mut self, phi: Value) -> Parts {
        self.scratch.phis.push(phi);
        let mut parts = Parts::new();
        for ty in self.part_types(self.b.f.ty(phi)) {
            let copy = self.b.f.duplicate(phi);
            parts.push(self.b.emit(Inst { ty, ..copy }));
            if self.check_growth().is_err() {
                parts.resize(self.b.f.types().part_count(self.b.f.ty(phi)) as usize, parts[0]);
                break;
            }
        }
        parts
    }

    fn finish(&mut self) -> Result<()> {
        self.check_growth()?;
        while let Some(phi) = self.scratch.phis.pop() {
            let phis = self.parts(phi);
            for entry in 0..self.b.f.operands(phi).len() {
                let incoming = self.parts(self.b.f.operands(phi)[entry]);
                phis.iter().zip(incoming).for_each(|(&phi, part)| self.b.f.operands_mut(phi)[entry] = part);
            }
        }
        // From last to first, so that no instruction moves twice when a block is split.
        while let Some(postponed) = self.scratch.postponed.pop() {
            self.expand(postponed)?;
            self.check_growth()?;
        }
        self.b.f.count("scalarize.values", self.scratch.dissolved.len());
        self.scratch.dissolved.iter().for_each(|&value| self.b.f.remove(value));
        Ok(())
    }
}
