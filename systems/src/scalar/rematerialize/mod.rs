//! Rematerialisation: computes a value again where it is used, so that it holds no register on the way there.
//!
//! `addresses` does so wherever it is free, and `under_pressure` where registers would run out. `select` drops the
//! originals that are left without uses.

mod addresses;
mod under_pressure;

use heddle_components::prelude::*;
use heddle_components::system;

use self::under_pressure::{Flow, Rematerializer};

pub static PASS: Pass = Pass {
    name: "rematerialize",
    summary: "Compute cheap values again where they are used, in place of keeping them in registers",
    options: &[&under_pressure::SIZE, &under_pressure::SIZE_IN_LOOP],
    needs: &[Analysis::Cfg, Analysis::Loops],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.has_cycles,
    install: system!(rematerialize),
    ..Pass::BASE
};

fn rematerialize(
    mut function: Function,
    loops: Read<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    mut rematerializer: Local<Rematerializer>,
) {
    let f = &mut function.open();
    let (cfg, nest) = *entity;
    rematerializer.run(f, Flow { cfg, nest, loops: loops.open() });
    if f.state.ops.has_any(&[Op::Asm, Op::Intrinsic]) {
        addresses::add_constants_at_uses(f, nest);
    }
}
