//! Global constructors and destructors, which become the kernels `nvptx$device$init` and `nvptx$device$fini`.
//!
//! An offloading runtime finds each routine by a constant whose name ends in its priority, sorts them into an array,
//! stores the array's ends in two variables, and launches the kernel. Where nothing has stored them, the kernel calls
//! this program's own routines, so a plain launch of one thread is enough.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use heddle_components::prelude::*;

use super::module::Module;
use super::source::Origin;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Construct,
    Destroy,
}

impl Phase {
    /// The phase whose routines the variable with this name lists.
    pub fn of_list(name: &[u8]) -> Option<Self> {
        match name {
            b"llvm.global_ctors" => Some(Self::Construct),
            b"llvm.global_dtors" => Some(Self::Destroy),
            _ => None,
        }
    }
}

/// A constructor or a destructor.
#[derive(Clone, Copy)]
pub struct Routine {
    pub phase: Phase,
    pub priority: u32,
    pub entry: u32,
}

/// A module that runs the routines of others.
pub struct Startup {
    pub module: Arc<Module>,
    /// The routines that its first entries declare.
    pub routines: Vec<Origin>,
}

impl Startup {
    /// None where the inputs have no routines.
    pub fn of(inputs: &[Arc<Module>]) -> Result<Option<Self>> {
        let mut routines = Vec::new();
        for (module, unit) in inputs.iter().zip(0..) {
            routines.extend(module.contents.startup.iter().map(|&routine| (routine, unit)));
        }
        if routines.is_empty() {
            return Ok(None);
        }
        routines.sort_by_key(|(routine, _)| routine.priority);
        let mut text: String = (0..routines.len()).map(|index| format!("declare void @{index}()\n")).collect();
        let tag = tag(inputs);
        for phase in [Phase::Construct, Phase::Destroy] {
            let listed = routines.iter().enumerate().filter(|(_, (routine, _))| routine.phase == phase);
            let listed: Vec<_> = listed.map(|(index, (routine, _))| (index, routine.priority)).collect();
            if !listed.is_empty() {
                text += &phase_text(phase, &listed, tag);
            }
        }
        Ok(Some(Self {
            module: Arc::new(Module::open("<constructors>", Arc::new(text))?),
            routines: routines.iter().map(|&(routine, unit)| Origin { unit, entry: routine.entry }).collect(),
        }))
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

/// `routines` has the number of each one's declaration and its priority, from the lowest priority up.
fn phase_text(phase: Phase, routines: &[(usize, u32)], tag: u64) -> String {
    let (mut constants, mut calls) = (String::new(), Vec::new());
    let stem = if phase == Phase::Construct { "init" } else { "fini" };
    for (index, priority) in routines {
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
