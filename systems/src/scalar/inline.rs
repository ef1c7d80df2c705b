//! The inliner. A call costs a GPU local memory and registers, so all that may be inlined is, up to a cap on growth.
//!
//! It runs twice. While functions are simplified, callees first, it takes only small bodies: copying a large one at
//! every level of a deep call chain would be quadratic. In a function that is written out it takes the rest, from
//! the top down, so that each large body is copied once.

use std::sync::atomic::Ordering;

use heddle_components::prelude::*;
use smallvec::SmallVec;

pub static EARLY_SIZE: Knob =
    Knob::number("inline.early-size", 300, 0, 1 << 20, "The largest callee to inline before the caller is final");
pub static MAX_GROWTH: Knob =
    Knob::number("inline.max-growth", 200_000, 0, 1 << 22, "The most instructions to inline into one function");
pub static SIZE_LIMIT: Knob =
    Knob::number("inline.size-limit", 150, 0, 1 << 20, "Under -Os, the largest callee to inline unasked");

pub static PASS: Pass = Pass {
    name: "inline",
    summary: "Replace calls by the bodies of their callees",
    needs: &["cfg", "loops"],
    knobs: &[&EARLY_SIZE, &MAX_GROWTH, &SIZE_LIMIT],
    wanted: |state, _| state.ops.has(Op::Call),
    install: |world| {
        world.init_resource::<Available>();
        boxed(inline_calls)
    },
    ..Pass::BASE
};

/// The callees whose simplified bodies are sure to be ready. Any other may or may not be, depending on the threads.
#[derive(Resource, Default)]
pub enum Available {
    /// Sorted.
    Only(Vec<SymbolId>),
    #[default]
    All,
}

#[derive(Default)]
struct Inliner {
    /// Each call still to try, and whether it may run more than once.
    calls: Vec<(Value, bool)>,
    arguments: Vec<Value>,
    /// The copy of each of the callee's blocks.
    blocks: Table<Block, Block>,
    /// The copy of each of the callee's values.
    values: Table<Value, Value>,
    phis: Vec<Value>,
    objects: Vec<Value>,
    returns: Vec<(Block, Value)>,
}

fn inline_calls(
    mut function: Function,
    entity: Single<(&Cfg, &LoopNest)>,
    available: Res<Available>,
    mut inliner: Local<Inliner>,
) {
    let (cfg, nest) = *entity;
    let f = &mut function.open();
    let is_final = matches!(*available, Available::All);
    let mut budget = f.settings().number(&MAX_GROWTH);
    let (mut inlined, mut has_compounds) = (0, false);
    for &block in &cfg.order {
        let repeats = cfg.irreducible || nest.innermost[block] != LoopId::NONE;
        inliner.calls.extend(f.values_of(block).filter(|&value| f[value].op == Op::Call).map(|call| (call, repeats)));
    }
    // Last to first, so that splitting a block moves each instruction once.
    while let Some((call, repeats)) = inliner.calls.pop() {
        f.resolve_operands(call);
        let Some(callee) = f.callee(call) else { continue };
        if matches!(&*available, Available::Only(ready) if ready.binary_search(&callee).is_err()) {
            continue;
        }
        let (Some(body), Some(info)) = (f.program.symbols[callee].simplified.get(), f.program.function(callee)) else {
            continue;
        };
        if !is_final && body.order.len() > f.settings().number(&EARLY_SIZE) {
            continue;
        }
        if let Some(reason) = obstacle(f, call, callee, info, body, budget) {
            if is_final {
                f.remark("inline", call, |f| format!("@{} is not inlined: {reason}", f.program.symbols[callee].name));
            }
            continue;
        }
        budget -= body.order.len();
        let signature = &f.program.signatures[info.signature];
        has_compounds |= !signature.result.ty.is_simple() || signature.params.iter().any(|it| !it.ty.is_simple());
        inliner.inline(f, (call, repeats), info, body, is_final);
        inlined += 1;
    }
    if has_compounds {
        unpack_parts(f);
    }
    f.state.has_inlined |= inlined > 0;
    f.count("inline.calls", inlined);
}

fn obstacle(
    f: &Func,
    call: Value,
    callee: SymbolId,
    info: &FunctionInfo,
    body: &Body,
    budget: usize,
) -> Option<&'static str> {
    let (symbol, settings) = (&f.program.symbols[callee], f.settings());
    let (wanted, given) = (&f.program.signatures[info.signature], &f.operands(call)[1..]);
    let fits = wanted.params.len() == given.len()
        && wanted.params.iter().zip(given).all(|(param, &argument)| param.ty == f.ty(argument))
        && (wanted.result.ty == f.ty(call) || wanted.result.ty == Type::VOID || f.ty(call) == Type::VOID);
    let asked = info.inlining == Inlining::Always;
    let only_traps = matches!(body.order[..], [first, _] if body[first].op == Op::Trap);
    Some(match () {
        _ if only_traps && fits && settings.level != Level::O0 && !symbol.linkage.is_interposable() && budget > 1 => {
            return None;
        }
        _ if info.inlining == Inlining::Never || f[call].effects().contains(Effects::NO_INLINE) => "it is noinline",
        _ if symbol.recursive.load(Ordering::Relaxed) || callee == f.symbol => "it is recursive",
        _ if symbol.kind == SymbolKind::Kernel => "it is a kernel",
        _ if symbol.linkage.is_interposable() && !asked => "a later link may replace it",
        _ if !fits => "the call's types differ from its own",
        _ if needs_own_flushing(f, symbol, info, body) => "it treats subnormals otherwise than its caller",
        _ if !asked && settings.level == Level::O0 => "optimisation is off",
        _ if !asked && settings.level == Level::Os && body.order.len() > settings.number(&SIZE_LIMIT) => "it is large",
        _ if body.order.len() > budget => "the caller has reached inline.max-growth",
        _ if !asked
            && info.no_return
            && [Op::Alloca, Op::Call].iter().all(|&op| body.insts.iter().any(|inst| inst.op == op)) =>
        {
            "it reports a failure"
        }
        _ if !asked && body.insts.iter().any(|inst| inst.op == Op::DynAlloca) => "it has a dynamic alloca",
        _ => return None,
    })
}

/// Whether the callee would compute something else under its caller's rule for subnormals, which holds for a whole
/// function.
fn needs_own_flushing(f: &Func, callee: &Symbol, info: &FunctionInfo, body: &Body) -> bool {
    // libdevice has no rule of its own: it is written to take its caller's.
    let takes_callers_rule = |symbol: &Symbol| symbol.name.starts_with("__nv_");
    if f.settings().ftz || info.ftz == f.state.info.ftz || takes_callers_rule(callee) {
        return false;
    }
    // Where the target lacks them, 16-bit floats are computed as `f32`.
    let can_flush = |ty: Type| ty.scalar().is_float() && ty.scalar() != Type::F64;
    body.insts.iter().any(|inst| match inst.op {
        Op::Global => takes_callers_rule(&f.program.symbols[inst.symbol()]),
        op if op.is_float_arithmetic() => can_flush(inst.ty),
        Op::FCmp | Op::FTrunc | Op::FExt | Op::FToS | Op::FToU | Op::Rmw | Op::Intrinsic => {
            can_flush(inst.ty) || inst.operands(&body.pool).iter().any(|&operand| can_flush(body[operand].ty))
        }
        _ => false,
    })
}

impl Inliner {
    fn inline(&mut self, f: &mut Func, (call, repeats): (Value, bool), info: &FunctionInfo, body: &Body, nested: bool) {
        let signature = &f.program.signatures[info.signature];
        let restrictions = Restrictions::new(f, info, body, repeats);
        let mut has_cycles = None;
        self.arguments.clear();
        self.arguments.extend_from_slice(&f.operands(call)[1..]);
        self.values.reset(body.insts.len(), Value::NONE);
        for (index, (&argument, param)) in self.arguments.iter().zip(&signature.params).enumerate() {
            self.values[Value::param(index)] = match param.byval {
                Some(object) => copy_argument(f, call, argument, object, param.align),
                None => argument,
            };
        }
        let (home, call_loc) = (f.block_of(call), f.loc(call));
        let (before, mut has_markers) = (f.previous(call), false);
        let loc_base = adopt_locations(f, body, call_loc);

        // A body of one block goes in ahead of the call. Any other starts in the call's block, which is split.
        let ends_in_return =
            |block| matches!(body[body.values_of(block)[body.values_of(block).len() - 1]].op, Op::Ret | Op::RetVoid);
        let straight = body.blocks.len() == 1 && ends_in_return(Block::ENTRY);
        let (tail, next) = if straight { (home, call) } else { (f.split_block(call), Value::NONE) };
        self.blocks.reset(1, home);
        for span in &body.blocks[1..] {
            let block = f.add_block();
            f.state.blocks[block].hints = span.hints;
            self.blocks.0.push(block);
        }

        self.returns.clear();
        for index in 0..body.blocks.len() {
            let block = self.blocks.0[index];
            for &original in body.values_of(Block::new(index)) {
                let mut inst = body[original];
                let loc = if body.loc(original).0 == 0 { call_loc } else { Loc(body.loc(original).0 + loc_base) };
                if inst.is_list() {
                    inst.args = f.list(inst.op, inst.ty, inst.operands(&body.pool), inst.blocks(&body.pool)).args;
                }
                inst.blocks_mut(&mut f.state.pool).iter_mut().for_each(|target| *target = self.blocks[*target]);
                if matches!(inst.op, Op::Ret | Op::RetVoid) {
                    let result = if inst.op == Op::Ret { self.value(f, body, inst.args[0]) } else { Value::NONE };
                    self.returns.push((block, result));
                    if !straight {
                        f.append(block, Inst::br(tail), loc);
                    }
                    continue;
                }
                if matches!(inst.op, Op::Load | Op::Store) {
                    inst.set_restriction(restrictions.of(info, body, &inst));
                }
                has_markers |= inst.op == Op::LifetimeStart;
                let copy = f.add(inst, loc);
                f.place(copy, block, next);
                self.values[original] = copy;
                match inst.op {
                    Op::Phi => self.phis.push(copy),
                    _ => f.map_operands(copy, |f, operand| self.value(f, body, operand)),
                }
                if nested && inst.op == Op::Call {
                    self.calls.push((copy, repeats || *has_cycles.get_or_insert_with(|| goes_back(body))));
                }
            }
        }
        while let Some(phi) = self.phis.pop() {
            f.map_operands(phi, |f, operand| self.value(f, body, operand));
        }
        // The callee's stack objects live no longer than the call, which lets those of other calls share them.
        for object in self.objects.drain(..).filter(|_| !has_markers) {
            let first = if before.is_some() { f.next(before) } else { f.first(home) };
            f.insert_before(first, Inst::new(Op::LifetimeStart, Type::VOID, [object]));
            f.insert_before(call, Inst::new(Op::LifetimeEnd, Type::VOID, [object]));
        }
        self.deliver(f, call, tail);
    }

    /// The copy of a callee's value. One that floats is copied on first use.
    #[inline(always)]
    fn value(&mut self, f: &mut Func, body: &Body, original: Value) -> Value {
        if self.values[original].is_none() {
            self.values[original] = f.add(body[original], Loc(0));
            if body[original].op == Op::Alloca {
                self.objects.push(self.values[original]);
            }
        }
        self.values[original]
    }

    /// Replaces the call, which starts `tail` unless the body was one block, by what the callee returned.
    fn deliver(&mut self, f: &mut Func, call: Value, tail: Block) {
        let ty = f.ty(call);
        let result = match self.returns[..] {
            _ if ty == Type::VOID => return f.remove(call),
            [] | [(_, Value::NONE), ..] => f.add_undef(ty),
            [(_, only)] => only,
            _ => {
                let (from, results): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) = self.returns.iter().copied().unzip();
                if ty.is_simple() {
                    f.add_phi(tail, ty, &results, &from)
                } else {
                    let mut parts = Vec::new();
                    f.types().for_each_part(ty, &mut |part_ty, _| {
                        let index = parts.len() as u32;
                        let part = |(&result, &at)| {
                            f.insert_before(f.terminator(at), Inst::new(Op::Part, part_ty, [result]).with_imm(index))
                        };
                        let incoming: SmallVec<[_; 4]> = results.iter().zip(&from).map(part).collect();
                        parts.push(f.add_phi(tail, part_ty, &incoming, &from));
                    });
                    let pack = f.list(Op::Pack, ty, &parts, &[]);
                    f.insert_before(call, pack)
                }
            }
        };
        f.replace(call, result);
    }
}

/// A stored body's edges all lead forwards, unless they close a cycle.
fn goes_back(body: &Body) -> bool {
    let targets = |block: &BlockSpan| body[body.order[block.end as usize - 1]].blocks(&body.pool);
    body.blocks.iter().enumerate().any(|(index, block)| targets(block).iter().any(|target| target.index() <= index))
}

/// Carries the promise of a callee's `noalias` parameters over to its accesses: see `Inst::restriction`. The promise
/// holds within one run of the callee, so a call that can run twice keeps none.
struct Restrictions {
    /// What to add to the call numbers that the callee holds already.
    base: Option<u32>,
    /// The number of this call, if it makes a promise.
    own: Option<u32>,
}

impl Restrictions {
    fn new(f: &mut Func, info: &FunctionInfo, body: &Body, repeats: bool) -> Self {
        let base = f.state.restricted_calls;
        if repeats || base + body.restricted_calls >= 1 << 23 {
            return Self { base: None, own: None };
        }
        let promises = info.params.iter().any(|param| param.noalias);
        f.state.restricted_calls += body.restricted_calls + u32::from(promises);
        Self { base: Some(base), own: promises.then_some(f.state.restricted_calls) }
    }

    fn of(&self, info: &FunctionInfo, body: &Body, access: &Inst) -> u32 {
        const OTHER: u32 = 255;
        let source = |call: u32| {
            let steps = std::iter::successors(Some(&body[access.args[0]]), |at| {
                matches!(at.op, Op::PtrAdd | Op::SpaceCast).then(|| &body[at.args[0]])
            });
            let root = steps.take(16).last()?;
            match root.op {
                Op::Param if info.params[root.imm as usize].noalias && root.imm < OTHER => Some(call << 8 | root.imm),
                Op::Param | Op::Global => Some(call << 8 | OTHER),
                _ => None,
            }
        };
        match (self.base, access.restriction()) {
            (Some(base), inner @ 1..) => inner + (base << 8),
            _ => self.own.and_then(source).unwrap_or(0),
        }
    }
}

/// The callee's own copy of a `byval` argument.
fn copy_argument(f: &mut Func, call: Value, argument: Value, object: Type, align: Option<u8>) -> Value {
    let (size, natural, ty) = (f.types().size(object), f.types().align(object), f.ty(argument));
    if size > heddle_components::limits::ALLOCA_BYTES {
        f.fail(call, Error::limit("an argument passed by value is larger than a stack object may be"));
    }
    let given = align.unwrap_or(natural);
    let mut b = f.before(call);
    let copy = b.emit(Inst::alloca(ty, size as u32, given.max(natural)));
    let length = b.constant(Type::I64, size);
    b.emit(Inst::new(Op::Memcpy, Type::VOID, [copy, argument, length]).with_aux(given).with_imm(given.into()));
    copy
}

/// Appends the callee's locations as inlined at `call`, and returns what to add to a callee's `Loc`.
fn adopt_locations(f: &mut Func, body: &Body, call: Loc) -> u32 {
    let Some(rows) = body.locations.get(1..) else { return 0 };
    let locations = &mut f.state.locations;
    if locations.is_empty() {
        locations.push(Location::default());
    }
    let base = locations.len() as u32 - 1;
    let nest = |row: &Location| if row.inlined_at.0 == 0 { call } else { Loc(row.inlined_at.0 + base) };
    locations.extend(rows.iter().map(|row| Location { inlined_at: nest(row), ..*row }));
    base
}

/// Takes the parts of what was packed for a call that is gone straight from their source.
fn unpack_parts(f: &mut Func) {
    for value in f.all_values() {
        if f[value].op == Op::Part && f.block_of(value) != Block::NONE {
            let whole = f.resolve(f[value].args[0]);
            let part = match f[whole].op {
                Op::Pack => f.operands(whole)[f[value].imm as usize],
                Op::Undef => f.add_undef(f.ty(value)),
                Op::Zero => f.add_constant(f.ty(value), 0),
                _ => continue,
            };
            f.replace(value, part);
        }
    }
}
