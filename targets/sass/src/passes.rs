//! The back end's steps as passes. They read the machine IR and leave it as it is, so the PTX is written all the same.
//!
//! What a function has that they do not cover is no failure of its task. It stands in place of the function's code, and
//! the driver decides whether that is an error or a reason to use ptxas.

use std::sync::{Arc, Weak};

use bevy_ecs::prelude::World;
use bevy_ecs::system::BoxedSystem;
use heddle_components::machine::{MachineInst, MachineState, VirtualRegister};
use heddle_components::prelude::*;
use heddle_target_ptx as ptx;

use crate::assembler::{Assembled, Assembler};
use crate::encode::Object;
use crate::isa::abi;
use crate::module;
use crate::select::Heading;
use crate::source::not_covered;

/// What the name of each starts with.
pub const PREFIX: &str = "sass-";

const STEP: Pass = Pass { keeps: Analysis::ALL, requires: &[Form::Machine], ..Pass::BASE };

macro_rules! step {
    ($name:literal, $summary:literal, $work:expr) => {
        Pass { name: $name, summary: $summary, install: |world| install(world, boxed(step($work))), ..STEP }
    };
}

pub static SELECT: Pass = Pass {
    name: "sass-select",
    summary: "Select sm_90 instructions, for assembly too",
    install: |world| install(world, boxed(select)),
    ..STEP
};
pub static COMBINE: Pass =
    step!("sass-combine", "Merge instructions, and fit their operands to the hardware", |assembler, _| {
        assembler.combine();
        Ok(())
    });
pub static COALESCE: Pass =
    step!("sass-coalesce", "Remove copies, and turn short branches into guards", |assembler, _| {
        assembler.coalesce();
        Ok(())
    });
pub static CONVERGE: Pass = step!("sass-converge", "Find where a split warp can meet again", |assembler, _| {
    assembler.converge();
    Ok(())
});
pub static SCHEDULE: Pass =
    step!("sass-schedule", "Spill what cannot fit, and order each block to hide latency", |assembler, _| {
        assembler.schedule();
        Ok(())
    });
pub static ALLOCATE: Pass = step!("sass-allocate", "Assign the hardware's registers and predicates", |assembler, f| {
    assembler.allocate(f.settings().verify_each)
});
pub static ENCODE: Pass =
    step!("sass-encode", "Write calls, waits and stalls, and encode the instructions", |assembler, f| {
        let locations = if f.settings().line_info { &f.state.locations[..] } else { &[] };
        assembler.outcome =
            Some(assembler.encode(locations).map(|object| Object { bounds: f.state.info.bounds, ..object }));
        Ok(())
    });

fn install(world: &mut World, system: BoxedSystem) -> BoxedSystem {
    if world.component_id::<Assembler>().is_none() {
        world.spawn(Assembler::default());
    }
    system
}

fn step(work: fn(&mut Assembler, &Func) -> Result<()>) -> impl FnMut(Function, SoleMut<Assembler>) {
    move |mut function, mut assembler| {
        if assembler.outcome.is_none()
            && let Err(error) = work(&mut assembler, &function.open())
        {
            assembler.outcome = Some(Err(error));
        }
    }
}

/// The function that the passes last worked on in this world.
pub fn take_assembled(world: &mut World) -> Option<Assembled> {
    Place::<Assembler>::find(world).get_mut(world)[0].outcome.take()
}

/// Appends that function's instructions, unless it has none or they have been encoded.
pub fn print_function(world: &World, out: &mut Vec<u8>) {
    let assembler = &Place::<Assembler>::find(world).get(world)[0];
    let mut text = String::new();
    if assembler.outcome.is_none()
        && crate::print::print_code(&mut text, &assembler.code, assembler.registers_used.is_some()).is_ok()
    {
        out.extend_from_slice(text.as_bytes());
    }
}

/// What is found once for each program.
struct ModuleFacts {
    source: Weak<dyn Source>,
    callee_limit: u32,
    constants_are_global: bool,
}

impl ModuleFacts {
    fn of<'f>(program: &Program, last: &'f mut Option<Self>) -> &'f Self {
        last.take_if(|facts| !std::ptr::addr_eq(facts.source.as_ptr(), Arc::as_ptr(&program.source)));
        last.get_or_insert_with(|| Self {
            source: Arc::downgrade(&program.source),
            callee_limit: module::callee_limit(program),
            constants_are_global: module::constants_are_global(program),
        })
    }
}

fn select(
    mut function: Function,
    insts: Read<MachineInst>,
    registers: Read<VirtualRegister>,
    state: Sole<MachineState>,
    mut assembler: SoleMut<Assembler>,
    mut last_facts: Local<Option<ModuleFacts>>,
) {
    let f = function.open();
    let (insts, registers) = (insts.open().0, registers.open().0);
    let settings = f.settings();
    let facts = ModuleFacts::of(f.program, &mut last_facts);
    let bounds = &f.state.info.bounds;
    if f.is_kernel() {
        let allowed = ptx::registers_allowed(settings.target, bounds);
        let asked = settings.max_regs.map(|limit| {
            ptx::max_registers_directive(&f, limit, limit, ptx::widest_intrinsic(insts, registers, &state))
        });
        assembler.start(true, asked.unwrap_or(allowed).max(abi::FEWEST_REGISTERS));
    } else {
        assembler.start(false, facts.callee_limit);
    }
    assembler.code.frame.bytes = state.usage.frame_bytes.min(u64::from(abi::STACK_BYTES) + 1) as u32;
    assembler.code.frame.alignment = 1 << state.usage.frame_align.min(31);

    let layout = |param: &AbiParam| ptx::param_layout(f.types(), param, f.is_kernel());
    let parameters: Vec<_> = f.signature().params.iter().map(layout).collect();
    let result = Some(&f.signature().result).filter(|result| result.ty != Type::VOID).map(layout);
    let heading = Heading {
        program: f.program,
        parameters: &parameters,
        result,
        is_routine: false,
        constants_are_global: facts.constants_are_global,
    };
    let selected = check_heading(&f)
        .and_then(|()| assembler.reader.read_function(insts, registers, &state))
        .and_then(|()| assembler.select(&heading));
    assembler.outcome = selected.err().map(Err);
}

fn check_heading(f: &Func) -> Result<()> {
    let bounds = &f.state.info.bounds;
    if bounds.cluster.is_some() || bounds.max_cluster_rank.is_some() || bounds.blocks_are_clusters {
        return Err(not_covered("clusters"));
    }
    if f.state.info.params.iter().any(|param| param.role != VariableRole::Plain) {
        return Err(not_covered("images and samplers"));
    }
    Ok(())
}
