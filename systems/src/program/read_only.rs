//! Finds the internal variables that nothing writes, such as libdevice's tables, so that they count as constants. It sets
//! `Symbol::never_written`.

use std::sync::atomic::Ordering::Relaxed;

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;

pub static PASS: ProgramPass = ProgramPass {
    name: "read-only-variables",
    summary: "Take the internal variables that nothing writes as constants",
    run: find_unwritten,
};

/// Sweeps after which an address that is still spreading through phis counts as written through.
const MOST_SWEEPS: usize = 4;

fn find_unwritten(program: &Program, reachable: &Reachable) {
    let mark = |symbol: SymbolId, is_unwritten| program.symbols[symbol].never_written.store(is_unwritten, Relaxed);
    let mut has_candidates = false;
    for &symbol in reachable.all.iter().filter(|&&symbol| is_candidate(program, symbol)) {
        mark(symbol, true);
        has_candidates = true;
    }
    if !has_candidates {
        return;
    }
    let is_marked = |inst: &Inst| inst.op == Op::Global && program.symbols[inst.symbol()].never_written.load(Relaxed);
    for &symbol in &reachable.all {
        match program.symbols[symbol].simplified.get() {
            Some(body) if body.insts.iter().any(is_marked) && may_write(body, is_marked) => {
                body.symbols().for_each(|named| mark(named, false));
            }
            Some(_) => {}
            None => program.addresses_in_initializer(symbol).for_each(|named| mark(named, false)),
        }
    }
}

/// Whether only this program's code can write the variable, which has a value to start with.
fn is_candidate(program: &Program, id: SymbolId) -> bool {
    let symbol = &program.symbols[id];
    if symbol.kind != SymbolKind::Variable || symbol.linkage != Linkage::Internal || symbol.used {
        return false;
    }
    let Some(info) = program.variable(id) else { return false };
    !info.constant && !info.externally_initialized && info.role == VariableRole::Plain && info.initializer.is_some()
}

/// Whether an address in one of the variables goes anywhere but into a plain load.
fn may_write(body: &Body, is_variable: impl Fn(&Inst) -> bool) -> bool {
    let mut addresses = FixedBitSet::with_capacity(body.insts.len());
    addresses.extend((0..body.insts.len()).filter(|&index| is_variable(&body.insts[index])));
    for _ in 0..MOST_SWEEPS {
        let mut grew = false;
        for (index, inst) in body.insts.iter().enumerate() {
            if !inst.operands(&body.pool).iter().any(|operand| addresses[operand.index()]) {
                continue;
            }
            match inst.op {
                Op::PtrAdd | Op::SpaceCast | Op::Phi | Op::Select => grew |= !addresses.put(index),
                Op::Load if inst.is_plain_access() => {}
                Op::ICmp => {}
                _ => return true,
            }
        }
        if !grew {
            return false;
        }
    }
    true
}
