//! What the callers of an internal function that is not inlined all agree on: the address space of each pointer
//! argument, and the range of each integer one. `infer-spaces` and `ranges` read it from `Symbol::arguments`.

use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering;

use heddle_components::prelude::*;

use crate::analysis::ranges::transfer;
use crate::gpu::infer_spaces::leaves_object;

pub static PASS: ProgramPass = ProgramPass {
    name: "propagate-arguments",
    summary: "Find the address spaces and ranges that all callers of an internal function agree on",
    run: propagate_arguments,
};

/// Each round carries what is known through one more call.
const ROUNDS: usize = 4;

struct DirectCall<'p> {
    caller: SymbolId,
    callee: SymbolId,
    body: &'p Body,
    arguments: &'p [Value],
}

type KnownArguments = FastMap<SymbolId, Box<[KnownArgument]>>;

fn propagate_arguments(program: &Program, reachable: &Reachable) {
    if !reachable.all.iter().any(|&symbol| stays_a_call(program, symbol)) {
        return;
    }
    let calls = calls_of_private_functions(program, &reachable.roots);
    let mut known = KnownArguments::default();
    for _ in 0..ROUNDS {
        known = next_round(program, &calls, &known);
    }
    for (callee, arguments) in known {
        program.symbols[callee].arguments.get_or_init(|| arguments);
    }
}

/// Whether this is an internal function that the inliner will leave.
fn stays_a_call(program: &Program, id: SymbolId) -> bool {
    let symbol = &program.symbols[id];
    let is_noinline = || program.function(id).is_some_and(|info| info.inlining == Inlining::Never);
    symbol.simplified.get().is_some()
        && symbol.linkage == Linkage::Internal
        && symbol.kind == SymbolKind::Function
        && (symbol.recursive.load(Ordering::Relaxed) || is_noinline())
}

/// The calls, in all that the roots reach, of the functions that stay calls and can be reached in no other way.
fn calls_of_private_functions<'p>(program: &'p Program, roots: &[SymbolId]) -> Vec<DirectCall<'p>> {
    struct Reference {
        symbol: SymbolId,
        is_direct_call: bool,
    }
    let mut calls = Vec::new();
    let mut is_only_called = FastMap::<SymbolId, bool>::default();
    let mut work: Vec<_> = roots.iter().map(|&symbol| Reference { symbol, is_direct_call: false }).collect();
    while let Some(Reference { symbol, is_direct_call }) = work.pop() {
        match is_only_called.entry(symbol) {
            Entry::Occupied(mut seen) => {
                *seen.get_mut() &= is_direct_call;
                continue;
            }
            Entry::Vacant(unseen) => unseen.insert(is_direct_call),
        };
        let Some(body) = program.symbols[symbol].simplified.get() else {
            work.extend(
                program.addresses_in_initializer(symbol).map(|symbol| Reference { symbol, is_direct_call: false }),
            );
            continue;
        };
        for inst in &body.insts {
            let operands = inst.operands(&body.pool);
            for (index, &operand) in operands.iter().enumerate().filter(|&(_, &operand)| body[operand].op == Op::Global)
            {
                let named = body[operand].symbol();
                let has_its_signature =
                    || program.function(named).is_some_and(|info| info.signature == inst.signature());
                let is_direct_call = inst.op == Op::Call && index == 0 && has_its_signature();
                if is_direct_call {
                    calls.push(DirectCall { caller: symbol, callee: named, body, arguments: &operands[1..] });
                }
                work.push(Reference { symbol: named, is_direct_call });
            }
        }
    }
    calls.retain(|call| is_only_called[&call.callee] && stays_a_call(program, call.callee));
    calls
}

/// What the calls seen so far agree on of one argument.
#[derive(Clone, Copy, Default)]
struct Agreement {
    known: Option<KnownArgument>,
    /// Whether the function passes it to itself with an offset that may leave its object.
    strays: bool,
}

fn next_round(program: &Program, calls: &[DirectCall], known: &KnownArguments) -> KnownArguments {
    let mut agreements = FastMap::<SymbolId, Vec<Agreement>>::default();
    for call in calls {
        let agreed = agreements.entry(call.callee).or_insert_with(|| vec![Agreement::default(); call.arguments.len()]);
        for (index, (agreed, &argument)) in agreed.iter_mut().zip(call.arguments).enumerate() {
            let root = Root::of(call.body, argument);
            // A recursive call that stays in the object that it was given adds nothing.
            if call.caller == call.callee && root.value == Value::param(index) {
                agreed.strays |= root.strays;
                continue;
            }
            let passed = describe(program, call, root, known);
            agreed.known = Some(agreed.known.map_or(passed, |so_far| so_far.union(passed)));
        }
    }
    let conclude = |agreement: Agreement| unless_stray(agreement.known.unwrap_or_default(), agreement.strays);
    agreements.into_iter().map(|(callee, agreed)| (callee, agreed.into_iter().map(conclude).collect())).collect()
}

/// The value that an argument is an offset from, or else the argument itself.
#[derive(Clone, Copy)]
struct Root {
    value: Value,
    /// Whether the offset may leave the object.
    strays: bool,
}

impl Root {
    fn of(body: &Body, argument: Value) -> Self {
        let mut root = Self { value: argument, strays: false };
        while body[root.value].op == Op::PtrAdd {
            root = Self { value: body[root.value].args[0], strays: root.strays || leaves_object(&body[root.value]) };
        }
        root
    }
}

/// Outside its object, only a global pointer can be cast to its space and back.
fn unless_stray(known: KnownArgument, strays: bool) -> KnownArgument {
    if strays && known.space != Space::GLOBAL { KnownArgument::default() } else { known }
}

fn describe(program: &Program, call: &DirectCall, root: Root, known: &KnownArguments) -> KnownArgument {
    let DirectCall { caller, body, .. } = *call;
    let inst = &body[root.value];
    let in_space = |space| KnownArgument { space, ..KnownArgument::default() };
    let in_range = |range| KnownArgument { range, ..KnownArgument::default() };
    let is_byval = || {
        program
            .function(caller)
            .is_none_or(|info| program.signatures[info.signature].params[inst.imm as usize].byval.is_some())
    };
    let described = match inst.op {
        Op::Alloca => in_space(Space::LOCAL),
        Op::SpaceCast => unless_stray(in_space(body[inst.args[0]].ty.space()), Root::of(body, inst.args[0]).strays),
        Op::Param if is_byval() => KnownArgument::default(),
        Op::Param if program.symbols[caller].kind == SymbolKind::Kernel => in_space(Space::GLOBAL),
        Op::Param => known.get(&caller).map_or_else(KnownArgument::default, |own| own[inst.imm as usize]),
        Op::Const if inst.ty.is_int() => in_range(ValueRange::constant(inst.ty, inst.bits())),
        Op::Sreg => {
            let (low, high) = transfer::special_register(inst.sreg(), &LaunchBounds::default());
            in_range(ValueRange::between_unsigned(inst.ty, low.into(), high.into()))
        }
        _ => KnownArgument::default(),
    };
    unless_stray(described, root.strays)
}
