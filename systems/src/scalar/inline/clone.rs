//! Copies a callee's body in place of a call. It folds constants on the way, so that the branches that the arguments rule
//! out never come to exist, nor do the calls in them.

use heddle_components::limits;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Callee;
use super::noalias::ScopeMap;
use crate::simplify::fold::{self, Folder};

#[derive(Clone, Copy)]
pub struct CallSite {
    pub call: Value,
    /// Whether it may run more than once in a run of the function.
    pub may_repeat: bool,
}

#[derive(Default)]
pub struct Cloner {
    /// The copy of each of the callee's blocks.
    blocks: Table<Block, Block>,
    /// Whether a branch in the copy so far leads to each.
    reached: Table<Block, bool>,
    /// The copy of each of the callee's values.
    values: Table<Value, Value>,
    /// The copied phis, whose operands are still the callee's.
    phis: Vec<Value>,
    stack_objects: Vec<Value>,
    has_lifetime_markers: bool,
    /// Each copied block that returned, and its result.
    returns: Vec<(Block, Value)>,
    folder: Folder,
}

impl Cloner {
    /// Forgets the previous function.
    pub(super) fn reset(&mut self) {
        self.folder.reset();
    }

    /// Adds the calls in the copy to `new_sites`, if given.
    pub(super) fn inline(
        &mut self,
        f: &mut Func,
        site: CallSite,
        callee: &Callee,
        mut new_sites: Option<&mut Vec<CallSite>>,
    ) {
        let CallSite { call, may_repeat } = site;
        let body = callee.body;
        let scopes = ScopeMap::new(f, callee, may_repeat);
        self.pass_arguments(f, call, callee);
        if scopes.needs_marker() {
            let holds = f.add_constant(Type::I1, 1);
            f.insert_before(call, Inst::noalias_run(holds));
        }
        let home = f.block_of(call);
        let before_call = f.previous(call);
        let call_loc = f.loc(call);
        let loc_base = adopt_locations(f, body, call_loc);

        // A body of one block goes in ahead of the call. Any other starts in the call's block, which is split.
        let is_straight = body.blocks.len() == 1 && matches!(body.terminator(Block::ENTRY).op, Op::Ret | Op::RetVoid);
        let continuation = if is_straight { home } else { f.split_block(call) };
        let next = if is_straight { call } else { Value::NONE };
        self.add_blocks(f, body, home);
        self.returns.clear();
        self.has_lifetime_markers = false;
        let mut has_cycles = None;
        let folds = f.settings().level != Level::O0;
        for original_block in (0..body.blocks.len()).map(Block::new) {
            if !self.reached[original_block] {
                continue;
            }
            let block = self.blocks[original_block];
            for &original in body.values_of(original_block) {
                let mut inst = body[original];
                let loc = if body.loc(original) == Loc(0) { call_loc } else { Loc(body.loc(original).0 + loc_base) };
                if matches!(inst.op, Op::Ret | Op::RetVoid) {
                    let result = if inst.op == Op::Ret { self.copy_of(f, body, inst.args[0]) } else { Value::NONE };
                    self.returns.push((block, result));
                    if !is_straight {
                        f.append(block, Inst::br(continuation), loc);
                    }
                    continue;
                }
                if matches!(inst.op, Op::Load | Op::Store) {
                    inst.set_noalias_scope(scopes.scope_of(callee, &inst));
                }
                inst = self.with_copied_operands(f, body, inst);
                if folds
                    && !inst.is_list()
                    && let Some(folded) = self.folder.fold(f, inst)
                {
                    self.values[original] = folded;
                    continue;
                }
                let copy = f.add(inst, loc);
                f.place(copy, block, next);
                self.values[original] = copy;
                if inst.op.is_terminator() || inst.op == Op::Phi {
                    self.connect(f, copy, folds);
                }
                self.has_lifetime_markers |= inst.op == Op::LifetimeStart;
                if let (Op::Call, Some(sites)) = (inst.op, &mut new_sites) {
                    let may_repeat = may_repeat || *has_cycles.get_or_insert_with(|| body.has_cycles());
                    sites.push(CallSite { call: copy, may_repeat });
                }
            }
        }
        while let Some(phi) = self.phis.pop() {
            if f.blocks_of(phi).iter().any(|&from| !self.reached[from]) {
                f.retain_entries(phi, |_, from| self.reached[from]);
            }
            self.copy_blocks(f, phi);
            f.map_operands(phi, |f, operand| self.copy_of(f, body, operand));
        }

        // The callee's stack objects live no longer than the call, which lets those of other calls share them.
        for object in self.stack_objects.drain(..).filter(|_| !self.has_lifetime_markers) {
            let first = if before_call.is_some() { f.next(before_call) } else { f.first(home) };
            f.insert_before(first, Inst::new(Op::LifetimeStart, Type::VOID, [object]));
            f.insert_before(call, Inst::new(Op::LifetimeEnd, Type::VOID, [object]));
        }
        if f.ty(call) == Type::VOID {
            f.remove(call);
        } else {
            let result = self.result(f, call, continuation);
            f.replace(call, result);
        }
    }

    fn pass_arguments(&mut self, f: &mut Func, call: Value, callee: &Callee) {
        self.values.reset(callee.body.insts.len(), Value::NONE);
        for (index, param) in f.program.signatures[callee.info.signature].params.iter().enumerate() {
            let argument = f.operands(call)[1 + index];
            self.values[Value::param(index)] = match param.byval {
                Some(object) => copy_byval_argument(f, call, argument, object, param.align),
                None => f.before(call).reinterpret(argument, param.ty),
            };
        }
    }

    fn add_blocks(&mut self, f: &mut Func, body: &Body, entry: Block) {
        self.blocks.reset(1, entry);
        // In an irreducible graph, the only edge into a block may come from one further on.
        self.reached.reset(body.blocks.len(), body.is_irreducible);
        self.reached[Block::ENTRY] = true;
        for span in &body.blocks[1..] {
            let block = f.add_block();
            f.state.blocks[block].hints = span.hints;
            self.blocks.0.push(block);
        }
    }

    /// A phi keeps the callee's operands for now, and any instruction the callee's blocks.
    #[inline(always)]
    fn with_copied_operands(&mut self, f: &mut Func, body: &Body, mut inst: Inst) -> Inst {
        if !inst.is_list() {
            return inst.with_operands(|operand| self.copy_of(f, body, operand));
        }
        inst.args = f.list(inst.op, inst.ty, inst.operands(&body.pool), inst.blocks(&body.pool)).args;
        if inst.op != Op::Phi {
            for at in inst.operand_span() {
                f.state.pool[at] = self.copy_of(f, body, f.state.pool[at]);
            }
        }
        inst
    }

    /// Gives a copied terminator its targets, or the one that a constant leaves it. A phi waits for its predecessors.
    #[inline]
    fn connect(&mut self, f: &mut Func, copy: Value, folds: bool) {
        match f[copy].op {
            Op::Phi => return self.phis.push(copy),
            Op::CondBr | Op::Switch if folds && let Some(bits) = f.constant(f.operands(copy)[0]) => {
                f.set(copy, Inst::br(fold::branch_target(f, copy, bits)));
                f.count("inline.branches", 1);
            }
            _ => {}
        }
        for &target in f.blocks_of(copy) {
            self.reached[target] = true;
        }
        self.copy_blocks(f, copy);
    }

    #[inline]
    fn copy_blocks(&self, f: &mut Func, copy: Value) {
        for block in f.blocks_of_mut(copy) {
            *block = self.blocks[*block];
        }
    }

    /// The copy of a callee's value. One that floats is copied on first use.
    #[inline(always)]
    fn copy_of(&mut self, f: &mut Func, body: &Body, original: Value) -> Value {
        if self.values[original].is_none() {
            self.values[original] = f.add(body[original], Loc(0));
            if body[original].op == Op::Alloca {
                self.stack_objects.push(self.values[original]);
                f.state.inlined_stack_bytes += u64::from(body[original].imm);
            }
        }
        self.values[original]
    }

    /// What the callee returned, at the start of `continuation`.
    fn result(&self, f: &mut Func, call: Value, continuation: Block) -> Value {
        let ty = f.ty(call);
        match self.returns[..] {
            [] | [(_, Value::NONE), ..] => return f.add_undef(ty),
            [(_, only)] => return only,
            _ => {}
        }
        let (blocks, results): (SmallVec<[Block; 4]>, SmallVec<[Value; 4]>) = self.returns.iter().copied().unzip();
        if ty.fits_register() {
            return f.add_phi(continuation, ty, &results, &blocks);
        }
        // No phi may carry it whole.
        let mut phis = Vec::new();
        f.types().for_each_part(ty, &mut |part_type, _| {
            let part_of = |&(block, result): &(Block, Value)| {
                f.insert_before(
                    f.terminator(block),
                    Inst::new(Op::Part, part_type, [result]).with_imm(phis.len() as u32),
                )
            };
            let parts: SmallVec<[Value; 4]> = self.returns.iter().map(part_of).collect();
            phis.push(f.add_phi(continuation, part_type, &parts, &blocks));
        });
        f.before(call).emit_list(Op::Pack, ty, &phis)
    }
}

/// The callee's own copy of a `byval` argument.
fn copy_byval_argument(f: &mut Func, call: Value, argument: Value, object: Type, align: Option<u8>) -> Value {
    let size = f.types().size(object);
    if size > limits::ALLOCA_BYTES {
        f.fail(call, Error::limit("an argument passed by value is larger than a stack object may be"));
    }
    let ty = f.ty(argument);
    f.before(call).copy_to_stack(argument, ty, object, align)
}

/// Appends the callee's locations as inlined at `call`, and returns what to add to a callee's `Loc`.
fn adopt_locations(f: &mut Func, body: &Body, call: Loc) -> u32 {
    let Some(rows) = body.locations.get(1..) else { return 0 };
    let locations = &mut f.state.locations;
    if locations.is_empty() {
        locations.push(Location::default());
    }
    let base = locations.len() as u32 - 1;
    for row in rows {
        let inlined_at = if row.inlined_at == Loc(0) { call } else { Loc(row.inlined_at.0 + base) };
        locations.push(Location { inlined_at, ..*row });
    }
    base
}
