//! Finds the internal variables that nothing writes, such as libdevice's tables, so that they count as constants.
//!
//! It looks at the whole program once, between the second wave and the third, and sets `Symbol::never_written`.

use std::sync::atomic::Ordering::Relaxed;

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;

/// `reached` lists every symbol that may still be compiled.
pub fn find_unwritten(program: &Program, reached: &[SymbolId]) {
    let is_candidate = |&symbol: &SymbolId| {
        let entry = &program.symbols[symbol];
        let is_ours = |info: &VariableInfo| {
            !info.constant
                && !info.externally_initialized
                && info.role == VariableRole::Plain
                && info.initializer.is_some()
        };
        entry.kind == SymbolKind::Variable
            && entry.linkage == Linkage::Internal
            && !entry.used
            && program.variable(symbol).is_some_and(is_ours)
    };
    let candidates: Vec<_> = reached.iter().copied().filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let mark = |symbol: SymbolId, unwritten| program.symbols[symbol].never_written.store(unwritten, Relaxed);
    candidates.iter().for_each(|&symbol| mark(symbol, true));
    for &symbol in reached {
        if let Some(body) = program.symbols[symbol].simplified.get() {
            let is_open =
                |inst: &Inst| inst.op == Op::Global && program.symbols[inst.symbol()].never_written.load(Relaxed);
            if body.insts.iter().any(is_open) && may_write(body, is_open) {
                body.symbols().for_each(|named| mark(named, false));
            }
        } else if let Some(data) = program.variable(symbol).and_then(|info| info.initializer.as_ref()) {
            data.relocations.iter().for_each(|address| mark(address.symbol, false));
        }
    }
}

/// Whether an address in one of the variables goes anywhere but into a plain load.
fn may_write(body: &Body, is_variable: impl Fn(&Inst) -> bool) -> bool {
    const MOST_SWEEPS: usize = 4;
    let mut addresses = FixedBitSet::with_capacity(body.insts.len());
    addresses.extend((0..body.insts.len()).filter(|&index| is_variable(&body.insts[index])));
    for _ in 0..MOST_SWEEPS {
        let mut grew = false;
        for (index, inst) in body.insts.iter().enumerate() {
            match inst.op {
                _ if !inst.operands(&body.pool).iter().any(|operand| addresses[operand.index()]) => {}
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
