//! Joins compiled functions and variables into a cubin, with the sections and symbols that ptxas would give it.

mod data;
mod elf;
mod file;
mod info;
mod kernel;
mod lines;

use heddle_components::prelude::{Error, FastMap, Program, Result, SymbolId, SymbolKind, Target};
use heddle_target_ptx::Emitted;
use slotmap::SecondaryMap;

use crate::assembler::Assembler;
use crate::code::Link;
use crate::encode::Object;
use crate::isa::abi::bank;
use crate::routines::Routine;
use crate::source::not_covered;
use data::Data;
use kernel::{Kernel, Objects};

/// One function, as both back ends compiled it.
pub struct Function<'f> {
    pub symbol: SymbolId,
    pub emitted: &'f Emitted,
    pub object: &'f Object,
}

/// What a kernel takes, together with all that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelResources {
    pub registers: u32,
    pub spills: u32,
    pub reloads: u32,
    /// None where recursion or `alloca` leaves it open.
    pub stack_bytes: Option<u32>,
    /// Without what the launch adds.
    pub shared_bytes: u64,
}

pub struct Cubin {
    pub bytes: Vec<u8>,
    /// For each kernel, in the order of the functions.
    pub kernels: Vec<KernelResources>,
}

/// Refuses a target that the back end has no tables for.
pub fn check_target(target: Target) -> Result<()> {
    if target.sm == 90 { Ok(()) } else { Err(not_covered(format_args!("{target}, but only sm_90 and sm_90a"))) }
}

/// `functions` and `variables` are in source order, and hold all that they name.
pub fn link(program: &Program, functions: &[Function], variables: &[SymbolId]) -> Result<Cubin> {
    if !program.assembly.trim().is_empty() {
        return Err(not_covered("assembly outside a function"));
    }
    let emitted: Vec<_> = functions.iter().map(|function| (function.symbol, function.emitted)).collect();
    let mut data = Data::lay_out(program, &emitted, variables)?;
    let mut objects = Objects {
        functions: functions.iter().map(|function| (function.symbol, function)).collect(),
        routines: FastMap::default(),
    };
    let mut addressed = Vec::new();
    let mut slots = SecondaryMap::new();
    let mut assembler = None;
    for fixup in functions.iter().flat_map(|function| &function.object.fixups) {
        match fixup.link {
            Link::Routine(number) if !objects.routines.contains_key(&number) => {
                let assembler = assembler.get_or_insert_with(Assembler::default);
                objects.routines.insert(number, assembler.assemble_routine(program, Routine::from_number(number))?);
            }
            Link::Address(id, _) if program.symbols[id].kind == SymbolKind::Function => {
                _ = data.address_of_function(id)
            }
            Link::Slot(id) if !slots.contains_key(id) => {
                slots.insert(id, 8 * addressed.len() as u32);
                addressed.push(id);
            }
            _ => {}
        }
    }
    if 8 * addressed.len().max(data.function_table.len() + 1) as u64 > bank::BYTES / 2 {
        return Err(not_covered("a module that takes the addresses of over 4095 global variables or functions"));
    }

    let kernels =
        functions.iter().map(|function| function.symbol).filter(|&id| program.symbols[id].kind == SymbolKind::Kernel);
    let in_kernel = |id: SymbolId, error: Error| error.in_function(&program.symbols[id].name);
    let kernels: Vec<_> = kernels
        .map(|id| Kernel::gather(program, id, &objects, &data).map_err(|error| in_kernel(id, error)))
        .collect::<Result<_>>()?;
    let bytes = file::write(&file::Module {
        program,
        kernels: &kernels,
        variables,
        data: &data,
        addressed: &addressed,
        slots: &slots,
        names_inlined_functions: functions.iter().any(|function| function.emitted.names_inlined_functions()),
    })?;
    Ok(Cubin { bytes, kernels: kernels.into_iter().map(|kernel| kernel.resources).collect() })
}
