//! Global constructors and destructors, which become the kernels `nvptx$device$init` and `nvptx$device$fini`.
//!
//! An offloading runtime finds each routine by a constant whose name ends in its priority, sorts them into an array,
//! stores the array's ends in two variables, and launches the kernel. Where nothing has stored them, the kernel calls
//! this program's own routines, so a plain launch of one thread is enough.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use heddle_components::prelude::*;

use crate::build::Origin;
use crate::model::contents::{Phase, Routine};
use crate::module::Module;

/// A module that runs the routines of others.
pub struct Startup {
    pub module: Arc<Module>,
    /// The routines that its first entries declare.
    pub routines: Vec<Origin>,
}

impl Startup {
    /// None where the inputs have no routines.
    pub fn of(inputs: &[Arc<Module>]) -> Result<Option<Self>> {
        let mut listed = Vec::new();
        for (number, module) in (0..).zip(inputs) {
            listed.extend(module.contents.startup.iter().map(|&routine| (routine, number)));
        }
        if listed.is_empty() {
            return Ok(None);
        }
        listed.sort_by_key(|(routine, _)| routine.priority);

        // The new module declares each routine, with its place in the list for a name.
        let mut text = String::new();
        let mut declared = Vec::new();
        let mut origins = Vec::new();
        for (entry, (routine, module)) in (0..).zip(listed) {
            _ = writeln!(text, "declare void @{entry}()");
            declared.push(Routine { entry, ..routine });
            origins.push(Origin { module, entry: routine.entry });
        }
        let tag = tag(inputs);
        for phase in [Phase::Construct, Phase::Destroy] {
            let routines: Vec<_> = declared.iter().copied().filter(|routine| routine.phase == phase).collect();
            if !routines.is_empty() {
                text += &phase_text(phase, &routines, tag);
            }
        }
        let module = Arc::new(Module::open("<constructors>", Arc::new(text))?);
        Ok(Some(Self { module, routines: origins }))
    }
}

/// Keeps the names of this program's constants apart from those of others that it is linked with later.
fn tag(inputs: &[Arc<Module>]) -> u64 {
    let mut names: Vec<_> = inputs.iter().flat_map(|module| module.contents.names.iter()).collect();
    names.retain(|name| !name.starts_with(b"llvm."));
    names.sort_unstable();
    let mut hasher = DefaultHasher::new();
    names.hash(&mut hasher);
    hasher.finish()
}

/// The kernel and the variables of one phase. `routines` go from the lowest priority up.
fn phase_text(phase: Phase, routines: &[Routine], tag: u64) -> String {
    let mut constants = String::new();
    let mut calls = Vec::new();
    let stem = if phase == Phase::Construct { "init" } else { "fini" };
    for Routine { entry: index, priority, .. } in routines {
        let name = format!("__{stem}_array_object_{tag:016x}_{index}_{priority}");
        _ = writeln!(constants, "@{name} = addrspace(4) constant ptr @{index}");
        calls.push(format!("call void @{index}()"));
    }
    // Destructors run from the end of the array down.
    let (first, last, step, slot) = match phase {
        Phase::Construct => ("%start", "%end", 1, "%at"),
        Phase::Destroy => ("%end", "%start", -1, "%next"),
    };
    if phase == Phase::Destroy {
        calls.reverse();
    }
    let calls = calls.join("\n");
    format!(
        r#"{constants}
        @__{stem}_array_start = weak addrspace(1) global ptr null
        @__{stem}_array_end = weak addrspace(1) global ptr null

        define weak_odr ptx_kernel void @"nvptx$device${stem}"() "nvvm.maxntid"="1" {{
        entry:
          %start = load ptr, ptr addrspace(1) @__{stem}_array_start
          %end = load ptr, ptr addrspace(1) @__{stem}_array_end
          %unset = icmp eq ptr %start, null
          br i1 %unset, label %own, label %test
        own:
          {calls}
          ret void
        test:
          %at = phi ptr [ {first}, %entry ], [ %next, %run ]
          %finished = icmp eq ptr %at, {last}
          br i1 %finished, label %done, label %run
        run:
          %next = getelementptr ptr, ptr %at, i64 {step}
          %routine = load ptr, ptr {slot}
          call void %routine()
          br label %test, !llvm.loop !{{!{{}}, !{{!"llvm.loop.unroll.disable"}}}}
        done:
          ret void
        }}
        "#
    )
}
