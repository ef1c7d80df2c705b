//! What the callers of an internal function that is not inlined all agree on: the address space of each pointer
//! argument, and the range of each integer one.
//!
//! It looks at the whole program once, between the second wave and the third. `infer-spaces` and `gvn` then read
//! the answer from `Symbol::arguments`.

use std::sync::atomic::Ordering;

use heddle_components::prelude::*;

use super::infer_spaces::leaves_object;
use crate::analysis::ranges;

/// Each round carries what is known through one more call.
const ROUNDS: usize = 4;

pub fn survey_callers(program: &Program, roots: &[SymbolId]) {
    let stays = |symbol: SymbolId| {
        let entry = &program.symbols[symbol];
        entry.simplified.get().is_some()
            && entry.linkage == Linkage::Internal
            && entry.kind == SymbolKind::Function
            && (entry.recursive.load(Ordering::Relaxed)
                || program.function(symbol).is_some_and(|info| info.inlining == Inlining::Never))
    };
    if !program.symbols.keys().any(stays) {
        return;
    }
    let (calls, is_exposed) = find_calls(program, roots);
    let mut known = FastMap::<SymbolId, Box<[ArgumentFacts]>>::default();
    for _ in 0..ROUNDS {
        let mut next = FastMap::<SymbolId, Vec<Option<ArgumentFacts>>>::default();
        let mut strayed = Vec::new();
        for &(caller, body, call, callee) in calls.iter().filter(|&&(.., callee)| stays(callee) && !is_exposed[&callee])
        {
            let arguments = &call.operands(&body.pool)[1..];
            let agreed = next.entry(callee).or_insert_with(|| vec![None; arguments.len()]);
            for (index, (agreed, &argument)) in agreed.iter_mut().zip(arguments).enumerate() {
                // A recursive call that stays in the object that it was given adds nothing.
                let (root, strays) = root_of(body, argument);
                let stays_in_object = caller == callee && root == Value::param(index);
                if stays_in_object && strays {
                    strayed.push((callee, index));
                } else if !stays_in_object {
                    let facts = describe(program, caller, body, argument, known.get(&caller).map(|it| &**it));
                    *agreed = Some(agreed.map_or(facts, |so_far| so_far.either(facts)));
                }
            }
        }
        for (callee, index) in strayed {
            if let Some(Some(agreed)) = next.get_mut(&callee).map(|all| &mut all[index]) {
                *agreed = after_straying(*agreed);
            }
        }
        known = next
            .into_iter()
            .map(|(callee, all)| (callee, all.into_iter().map(Option::unwrap_or_default).collect()))
            .collect();
    }
    for (callee, arguments) in known {
        program.symbols[callee].arguments.get_or_init(|| arguments);
    }
}

type Call<'p> = (SymbolId, &'p Body, &'p Inst, SymbolId);

/// The direct calls in all that the roots reach, and for each symbol there, whether it can be reached otherwise.
fn find_calls<'p>(program: &'p Program, roots: &[SymbolId]) -> (Vec<Call<'p>>, FastMap<SymbolId, bool>) {
    let (mut calls, mut is_exposed) = (Vec::new(), FastMap::default());
    let mut work: Vec<(SymbolId, bool)> = roots.iter().map(|&root| (root, true)).collect();
    while let Some((symbol, exposes)) = work.pop() {
        if let Some(before) = is_exposed.insert(symbol, exposes) {
            is_exposed.insert(symbol, before || exposes);
        } else if let Some(body) = program.symbols[symbol].simplified.get() {
            for inst in &body.insts {
                for (index, &operand) in
                    inst.operands(&body.pool).iter().enumerate().filter(|(_, it)| body[**it].op == Op::Global)
                {
                    let named = body[operand].symbol();
                    let is_call = inst.op == Op::Call
                        && index == 0
                        && program.function(named).is_some_and(|info| info.signature == inst.signature());
                    calls.extend(is_call.then_some((symbol, body, inst, named)));
                    work.push((named, !is_call));
                }
            }
        } else if let Some(data) = program.variable(symbol).and_then(|info| info.initializer.as_ref()) {
            work.extend(data.relocations.iter().map(|address| (address.symbol, true)));
        }
    }
    (calls, is_exposed)
}

/// The pointer that `value` is an offset from, and whether the offset may leave its object.
fn root_of(body: &Body, mut value: Value) -> (Value, bool) {
    let mut strays = false;
    while body[value].op == Op::PtrAdd {
        strays |= leaves_object(&body[value]);
        value = body[value].args[0];
    }
    (value, strays)
}

/// Outside its object, only a global pointer can be cast to its space and back.
fn after_straying(facts: ArgumentFacts) -> ArgumentFacts {
    if facts.space == Space::GLOBAL { facts } else { ArgumentFacts::default() }
}

fn describe(
    program: &Program,
    caller: SymbolId,
    body: &Body,
    argument: Value,
    own: Option<&[ArgumentFacts]>,
) -> ArgumentFacts {
    let (root, mut strays) = root_of(body, argument);
    let root = &body[root];
    strays |= root.op == Op::SpaceCast && root_of(body, root.args[0]).1;
    let in_space = |space| ArgumentFacts { space, ..ArgumentFacts::default() };
    let in_range = |range| ArgumentFacts { range, ..ArgumentFacts::default() };
    let is_byval = || {
        program
            .function(caller)
            .is_none_or(|info| program.signatures[info.signature].params[root.imm as usize].byval.is_some())
    };
    let facts = match root.op {
        Op::Alloca => in_space(Space::LOCAL),
        Op::SpaceCast => in_space(body[root.args[0]].ty.space()),
        Op::Param if is_byval() => ArgumentFacts::default(),
        Op::Param if program.symbols[caller].kind == SymbolKind::Kernel => in_space(Space::GLOBAL),
        Op::Param => own.map_or_else(ArgumentFacts::default, |own| own[root.imm as usize]),
        Op::Const if root.ty.is_int() => in_range(Facts::exactly(root.ty, root.bits())),
        Op::Sreg => {
            let (low, high) = ranges::special_register(root.sreg(), &LaunchBounds::default());
            in_range(Facts::between_unsigned(root.ty, low.into(), high.into()))
        }
        _ => ArgumentFacts::default(),
    };
    if strays { after_straying(facts) } else { facts }
}
