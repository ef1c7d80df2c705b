//! Promotes the stack objects that are plain variables, straight after reading. Half of what a front end emits
//! goes here. Structs and arrays wait for `sroa`, which sees more of their uses after inlining.

use heddle_components::prelude::*;
use heddle_components::system;

use super::sroa::Sroa;

pub static PASS: Pass = Pass {
    name: "promote",
    summary: "Keep stack objects that are only loaded and stored whole in registers",
    needs: &[Analysis::Cfg],
    wanted: |state, _| state.ops.has(Op::Alloca),
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    install: system!(promote_variables),
    resolves_replacements: true,
    ..Pass::BASE
};

fn promote_variables(mut function: Function, cfg: Single<&Cfg>, mut sroa: Local<Sroa>) {
    sroa.run(&mut function.open(), &cfg, 0);
}
