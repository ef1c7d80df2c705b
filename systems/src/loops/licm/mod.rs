//! Loop-invariant code motion, inner loops first.
//!
//! `hoist` moves out what does not change, and `promote` keeps a location that the loop loads and stores in a register.
//! Where only a possible overlap holds either back, `version` checks for it at run time.

mod context;
mod hoist;
mod overlap;
mod promote;
mod version;

use heddle_components::prelude::*;
use heddle_components::system;

use crate::analysis::alias::Objects;
use context::{Access, LoopContext};
use promote::Promoter;
use version::Versioner;

pub static PASS: Pass = Pass {
    name: "licm",
    summary: "Hoist invariant work out of loops, promote locations, and version loops behind overlap checks",
    options: &[
        &promote::ENABLED,
        &context::MAX_WRITES,
        &hoist::REGISTER_SHARE,
        &version::ENABLED,
        &version::INVARIANT_THRESHOLD,
        &version::MAX_DEPTH,
        &version::MAX_CHECKS,
        &version::MAX_VERSIONS,
        &version::ASSUMED_TRIPS,
        &version::CHECK_COST,
        &version::BENEFIT,
        &version::MERGE_THRESHOLD,
        &version::HOIST_CHECKS,
        &version::ANNOTATE_NOALIAS,
    ],
    needs: &[Analysis::Cfg, Analysis::Loops, Analysis::Alias],
    requires: &[Form::Scalar, Form::LoopsSimplified],
    breaks: &[Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(move_invariants),
    ..Pass::BASE
};

#[derive(Default)]
struct Licm {
    accesses: Vec<Access>,
    versioner: Versioner,
    promoter: Promoter,
}

fn move_invariants(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&mut Cfg, &mut LoopNest)>,
    objects: Res<Objects>,
    mut licm: Local<Licm>,
) {
    let f = &mut function.open();
    let loops = loops.open();
    let (cfg, nest) = &mut *entity;
    licm.versioner.reset(f);
    licm.promoter.reset(loops.len());
    for id in loops.ids().rev().filter(|&id| super::is_candidate(&loops[id])) {
        // The blocks of a loop around a versioned one are no longer all listed.
        if !licm.versioner.has_changed(nest, &loops[id]) {
            licm.optimise(f, cfg, nest, &loops, &objects, id);
        }
    }
    licm.promoter.finish(f, cfg, &objects);
}

impl Licm {
    fn optimise(
        &mut self,
        f: &mut Func,
        cfg: &Cfg,
        nest: &mut LoopNest,
        loops: &Column<Loop>,
        objects: &Objects,
        id: LoopId,
    ) {
        let mut the_loop = loops[id];
        let gate = context::survey(f, cfg, nest, objects, &the_loop, &mut self.accesses);
        let accesses = &self.accesses;
        let context = LoopContext { cfg, nest, objects, the_loop, accesses, gate, checked: &[] };
        hoist::hoist(f, &context);

        let had_lcssa = self.versioner.has_lcssa();
        let plan = self.versioner.plan(f, &context, loops);
        if self.versioner.has_lcssa() != had_lcssa {
            // LCSSA renamed what comes out of earlier loops, so the accesses and the plan are stale. This happens once.
            return self.optimise(f, cfg, nest, loops, objects, id);
        }
        let Some(plan) = plan else { return self.promoter.plan(f, &context, loops, id) };

        the_loop.preheader = self.versioner.version(f, nest, &the_loop, &plan);
        let context = LoopContext { cfg, nest, objects, the_loop, accesses, gate, checked: &plan.checked };
        hoist::hoist(f, &context);
        self.promoter.plan(f, &context, loops, id);
    }
}
