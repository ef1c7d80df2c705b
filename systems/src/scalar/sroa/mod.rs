//! Scalar replacement of aggregates: keeps stack objects in registers.
//!
//! ```text
//! %pair = alloca [2 x i32]
//! store i32 %x, ptr %pair
//! memcpy(%copy, %pair, 8)          =>   uses of %y become uses of %x
//! %y = load i32, ptr %copy
//! ```
//!
//! An object qualifies if its address goes only into plain loads, stores, copies and fills, at constant offsets.
//! `survey` finds those, `pieces` cuts them up, and `rewrite` makes each piece an SSA variable. An object that held
//! the address of another may free that one, so the pass then goes round again.

mod choices;
mod pieces;
mod rewrite;
mod survey;

use heddle_components::prelude::*;
use heddle_components::system;

use super::ssa::Ssa;
use pieces::Pieces;
use survey::{Fate, Survey};

pub static MAX_BYTES: PassOption =
    PassOption::number("sroa.max-bytes", 8192, 0, 1 << 20, "The largest object to split");
pub static MAX_ROUNDS: PassOption =
    PassOption::number("sroa.max-rounds", 8, 1, 100, "How deep to follow objects that hold the addresses of others");

pub static PASS: Pass = Pass {
    name: "sroa",
    summary: "Split stack objects into scalars, and keep those in registers",
    needs: &[Analysis::Cfg],
    options: &[&MAX_BYTES, &MAX_ROUNDS],
    wanted: |state, _| state.ops.has(Op::Alloca),
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    install: system!(split_objects),
    resolves_replacements: true,
    ..Pass::BASE
};

fn split_objects(mut function: Function, cfg: Single<&Cfg>, mut sroa: Local<Sroa>) {
    let f = &mut function.open();
    sroa.run(f, &cfg, f.settings().number(&MAX_BYTES) as u32);
}

#[derive(Default)]
pub struct Sroa {
    survey: Survey,
    pieces: Pieces,
    ssa: Ssa,
}

impl Sroa {
    /// Objects of more than `max_bytes` are promoted only if they are always accessed whole.
    pub fn run(&mut self, f: &mut Func, cfg: &Cfg, max_bytes: u32) {
        for _ in 0..f.settings().number(&MAX_ROUNDS) {
            self.survey.take(f, cfg, max_bytes);
            let mut again = choices::load_before_choosing(f, &self.survey);
            let objects = &self.survey.objects.0;
            let promoted = objects.iter().filter(|object| object.fate() != Fate::Stays).count();
            if promoted > 0 {
                again |= objects.iter().any(|object| object.holds_address && object.fate() != Fate::Stays);
                f.count("sroa.objects", promoted);
                self.pieces.cut(f, &self.survey, &mut self.ssa);
                rewrite::rewrite(f, &self.survey, &self.pieces, &mut self.ssa);
                self.ssa.finish(f, cfg);
            }
            if promoted + 1 == objects.len() {
                f.state.ops.remove(Op::Alloca);
            }
            if !again || promoted + 1 == objects.len() {
                let left = objects[1..].iter().filter(|object| object.fate() == Fate::Stays);
                f.state.least_stack_object = left.map(|object| object.size).min().unwrap_or(0);
                f.state.has_loaded_indices = f.state.ops.has(Op::Alloca) && self.survey.has_loaded_index(f);
                break;
            }
        }
    }
}
