//! Def-use chains, built as one flat table for the passes that ask for them.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "uses",
    summary: "List the users of each value",
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    install: system!(find_uses),
    ..Pass::BASE
};

fn find_uses(mut function: Function, mut entity: Single<(&Cfg, &mut Uses)>, mut pairs: Local<Vec<(Value, Value)>>) {
    let f = function.open();
    pairs.clear();
    for &block in &entity.0.order {
        for user in f.values_of(block) {
            pairs.extend(f.operands(user).iter().filter(|&&used| f[used].op != Op::Const).map(|&used| (used, user)));
        }
    }
    entity.1.0.fill(f.value_count(), &pairs);
}
