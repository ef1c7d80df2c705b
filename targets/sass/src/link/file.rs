//! The sections and symbols of a cubin. Sections are added first, then symbols, and then what names either.

use heddle_components::prelude::{Linkage, Program, Result, SymbolId, SymbolKind, VariableRole};
use heddle_target_ptx::identifier;
use slotmap::SecondaryMap;

use super::data::{Area, Data};
use super::elf::*;
use super::kernel::{CODE_ALIGNMENT, Callee, Kernel};
use super::{info, lines};
use crate::code::Link;

const CUDA_INFO: u32 = 0x7000_0000;
const CUDA_CALL_GRAPH: u32 = 0x7000_0001;
const CUDA_COMPATIBILITY: u32 = 0x7000_0086;
const TOOL_NOTE_FLAG: u64 = 0x200_0000;
const TARGET_NOTE_FLAG: u64 = 0x100_0000;
/// In a symbol's `other`.
const MANAGED: u8 = 4;
const ENTRY: u8 = 0x10;
const RESERVED_SHARED: u8 = 0xa0;
/// Kinds of relocation.
const ADDRESS: u32 = 2;
const GENERIC_ADDRESS: u32 = 4;

pub struct Module<'m> {
    pub program: &'m Program,
    pub kernels: &'m [Kernel<'m>],
    pub variables: &'m [SymbolId],
    pub data: &'m Data,
    /// What bank 4 holds the addresses of, and the offset of each there.
    pub addressed: &'m [SymbolId],
    pub slots: &'m SecondaryMap<SymbolId, u32>,
    pub names_inlined_functions: bool,
}

/// The indices of one kernel's sections, and that of its bank's symbol.
#[derive(Clone, Copy, Default)]
struct KernelSections {
    info: u32,
    text: u32,
    bank_symbol: u32,
}

struct File<'f> {
    module: &'f Module<'f>,
    elf: Elf,
    names: Vec<String>,
    kernels: Vec<KernelSections>,
    /// The section of each `Area`, or 0.
    areas: [u32; 3],
    /// The section, or 0.
    line_table: u32,
    symbols: SecondaryMap<SymbolId, u32>,
}

pub fn write(module: &Module) -> Result<Vec<u8>> {
    let program = module.program;
    let names = module.kernels.iter().map(|kernel| identifier(&program.symbols[kernel.id].name).into_owned()).collect();
    let kernels = vec![KernelSections::default(); module.kernels.len()];
    let mut file =
        File { module, elf: Elf::new(), names, kernels, areas: [0; 3], line_table: 0, symbols: SecondaryMap::new() };

    let line_addresses = file.add_debug_sections();
    let [target_note, module_info, call_graph] = file.add_descriptions();
    let addresses = file.add_constants();
    let reserved = file.add_code_and_data();
    file.add_symbols(true);
    file.elf.add_symbol(Symbol {
        size: 4,
        ..Symbol::new(".nv.reservedSmem.offset0", Binding::Weak, SymbolType::Object, 0)
    });
    file.elf.add_symbol(Symbol {
        other: RESERVED_SHARED,
        ..Symbol::new("__nv_reservedSMEM_offset_0_alias", Binding::Weak, SymbolType::None, reserved)
    });
    file.add_symbols(false);

    file.describe_kernels(module_info, call_graph);
    file.add_relocations(addresses, &line_addresses);
    file.elf.write(target_note)
}

fn binding_of(linkage: Linkage) -> Binding {
    match linkage {
        Linkage::Internal => Binding::Local,
        Linkage::External | Linkage::Common => Binding::Global,
        _ => Binding::Weak,
    }
}

impl File<'_> {
    fn add_with_symbol(&mut self, section: Section) -> u32 {
        let index = self.elf.add_section(section);
        self.elf.add_section_symbol(index);
        index
    }

    /// Returns where the line table needs each kernel's address.
    ///
    /// The rest of ptxas's debug sections are here but empty. The file's header holds the index of the note that follows
    /// them, in a field that is not documented, and this way it holds what the driver is used to.
    fn add_debug_sections(&mut self) -> Vec<(u64, usize)> {
        let mut add =
            |name: &str, bytes| self.elf.add_section(Section { bytes, ..Section::new(name, PROGRAM_DATA, 0, 1) });
        add(".debug_frame", Vec::new());
        let Some(table) = lines::line_table(self.module.program, self.module.kernels) else { return Vec::new() };
        self.line_table = add(".debug_line", table.bytes);
        if self.module.names_inlined_functions {
            add(".debug_str", Vec::new());
        }
        add(".nv_debug_line_sass", Vec::new());
        add(".nv_debug_ptx_txt", Vec::new());
        table.addresses
    }

    /// Returns `.note.nv.cuinfo`, `.nv.info` and `.nv.callgraph`.
    fn add_descriptions(&mut self) -> [u32; 3] {
        let target = self.module.program.settings.target;
        let tool = self.add_with_symbol(Section {
            bytes: info::tool_note(target),
            ..Section::new(".note.nv.tkinfo", NOTE, TOOL_NOTE_FLAG, 4)
        });
        let note = Section::new(".note.nv.cuinfo", NOTE, TARGET_NOTE_FLAG | INFO_LINK, 4);
        let note = self.add_with_symbol(Section { bytes: info::target_note(target), link: tool, ..note });
        let module_info = self.elf.add_section(Section { link: SYMBOLS, ..Section::new(".nv.info", CUDA_INFO, 0, 4) });
        let compatibility = Section {
            bytes: info::compatibility(target, self.module.kernels),
            ..Section::new(".nv.compat", CUDA_COMPATIBILITY, 0, 4)
        };
        self.elf.section(note).info = self.elf.add_section(compatibility);
        for (sections, name) in self.kernels.iter_mut().zip(&self.names) {
            sections.info = self.elf.add_section(Section {
                link: SYMBOLS,
                ..Section::new(format!(".nv.info.{name}"), CUDA_INFO, INFO_LINK, 4)
            });
        }
        [
            note,
            module_info,
            self.add_with_symbol(Section {
                link: SYMBOLS,
                entry_bytes: 8,
                ..Section::new(".nv.callgraph", CUDA_CALL_GRAPH, 0, 4)
            }),
        ]
    }

    fn add_area(&mut self, area: Area, name: &str, kind: u32, flags: u64) {
        let image = &self.module.data.images[area as usize];
        if image.alignment != 0 {
            let section = Section {
                bytes: image.bytes.clone(),
                size: image.size,
                ..Section::new(name, kind, flags, image.alignment)
            };
            self.areas[area as usize] = self.add_with_symbol(section);
        }
    }

    /// Returns the section of bank 4, or 0.
    fn add_constants(&mut self) -> u32 {
        let bytes = vec![0; 8 * self.module.addressed.len()];
        let addresses = if bytes.is_empty() {
            0
        } else {
            self.add_with_symbol(Section { bytes, ..Section::new(".nv.constant4", PROGRAM_DATA, ALLOCATED, 8) })
        };
        self.add_area(Area::Constant, ".nv.constant3", PROGRAM_DATA, ALLOCATED);
        addresses
    }

    /// Returns `.nv.shared.reserved.0`.
    fn add_code_and_data(&mut self) -> u32 {
        let Module { program, kernels, data, slots, .. } = *self.module;
        let callers: Vec<_> = (0..kernels.len()).filter(|&index| kernels[index].features.calls_indirectly).collect();
        let first_text = (self.elf.sections.len() + callers.len()) as u32;
        for index in callers {
            let starts =
                data.function_table.iter().map(|&id| kernels[index].start_of(Callee::Function(id)).unwrap_or(0));
            // The first entry, for a null pointer, is no instruction's offset.
            let bytes = [1].into_iter().chain(starts).flat_map(|start| u64::from(start).to_le_bytes()).collect();
            let table =
                Section::new(format!(".nv.constant2.{}", self.names[index]), PROGRAM_DATA, ALLOCATED | INFO_LINK, 8);
            self.add_with_symbol(Section { bytes, info: first_text + index as u32, ..table });
        }
        for (index, kernel) in kernels.iter().enumerate() {
            let text = Section::new(
                format!(".text.{}", self.names[index]),
                PROGRAM_DATA,
                ALLOCATED | EXECUTABLE,
                CODE_ALIGNMENT.into(),
            );
            self.kernels[index].text =
                self.add_with_symbol(Section { bytes: kernel.code(data, slots), link: SYMBOLS, ..text });
        }

        self.add_area(Area::Initialised, ".nv.global.init", PROGRAM_DATA, ALLOCATED | WRITABLE);
        for (index, kernel) in kernels.iter().enumerate().filter(|(_, kernel)| kernel.shared.alignment != 0) {
            let shared = Section::new(
                format!(".nv.shared.{}", self.names[index]),
                NO_BITS,
                ALLOCATED | WRITABLE | INFO_LINK,
                kernel.shared.alignment,
            );
            self.add_with_symbol(Section { size: kernel.shared.size, info: self.kernels[index].text, ..shared });
        }
        let reserved = self.elf.add_section(Section::new(".nv.shared.reserved.0", NO_BITS, ALLOCATED | WRITABLE, 1));
        self.add_area(Area::Zeroed, ".nv.global", NO_BITS, ALLOCATED | WRITABLE);

        for (index, kernel) in kernels.iter().enumerate() {
            let size =
                program.function(kernel.id).and_then(|info| info::parameter_offsets(program, info).pop()).unwrap_or(0);
            let bank =
                Section::new(format!(".nv.constant0.{}", self.names[index]), PROGRAM_DATA, ALLOCATED | INFO_LINK, 4);
            let bank =
                self.elf.add_section(Section { bytes: vec![0; size as usize], info: self.kernels[index].text, ..bank });
            self.kernels[index].bank_symbol = self.elf.add_section_symbol(bank);
        }
        reserved
    }

    /// Adds either the local symbols or the others.
    fn add_symbols(&mut self, are_local: bool) {
        let Module { program, kernels, variables, data, addressed, .. } = *self.module;
        let named = |id: SymbolId, ty, section| {
            let symbol = &program.symbols[id];
            let binding = if symbol.defined { binding_of(symbol.linkage) } else { Binding::Global };
            ((binding == Binding::Local) == are_local)
                .then(|| Symbol::new(identifier(&symbol.name), binding, ty, section))
        };
        for (id, placed) in variables.iter().filter_map(|&id| Some((id, data.placed.get(id)?))) {
            let is_managed = program.variable(id).is_some_and(|info| info.role == VariableRole::Managed);
            if let Some(symbol) = named(id, SymbolType::Object, self.areas[placed.area as usize]) {
                let symbol = Symbol {
                    value: placed.offset,
                    size: placed.size,
                    other: if is_managed { MANAGED } else { 0 },
                    ..symbol
                };
                self.symbols.insert(id, self.elf.add_symbol(symbol));
            }
        }
        for &id in addressed.iter().filter(|&&id| program.symbols[id].kind == SymbolKind::Function) {
            if let Some(symbol) = named(id, SymbolType::Function, 0) {
                self.symbols.insert(id, self.elf.add_symbol(symbol));
            }
        }
        for ((kernel, sections), name) in kernels.iter().zip(&self.kernels).zip(&self.names) {
            if let Some(symbol) = named(kernel.id, SymbolType::Function, sections.text) {
                self.symbols.insert(
                    kernel.id,
                    self.elf.add_symbol(Symbol { size: kernel.code_bytes().into(), other: ENTRY, ..symbol }),
                );
            }
            let ends = kernel.parts.iter().skip(2).map(|part| part.start).chain([kernel.code_bytes()]);
            for (part, end) in kernel.parts[1..].iter().zip(ends).filter(|_| are_local) {
                let symbol = Symbol::new(
                    format!("${name}${}", part.name(program)),
                    Binding::Local,
                    SymbolType::Function,
                    sections.text,
                );
                self.elf.add_symbol(Symbol { value: part.start.into(), size: (end - part.start).into(), ..symbol });
            }
        }
    }

    fn describe_kernels(&mut self, module_info: u32, call_graph: u32) {
        let Module { program, kernels, .. } = *self.module;
        let mut calls = Vec::new();
        for (kernel, sections) in kernels.iter().zip(&self.kernels) {
            let Some(function) = program.function(kernel.id) else { continue };
            let links = kernel
                .parts
                .iter()
                .filter(|part| !part.object.driver_calls.is_empty())
                .flat_map(|part| &part.object.fixups);
            let called = links.filter_map(|fixup| if let Link::Slot(id) = fixup.link { Some(id) } else { None });
            let mut externs: Vec<_> = called
                .filter(|&id| program.symbols[id].kind == SymbolKind::Function)
                .map(|id| self.symbols[id])
                .collect();
            externs.sort_unstable();
            externs.dedup();
            calls.extend(externs.iter().map(|&callee| (self.symbols[kernel.id], callee)));
            self.elf.section(sections.text).info = self.symbols[kernel.id];
            let section = self.elf.section(sections.info);
            section.info = sections.text;
            section.bytes = info::of_kernel(program, kernel, function, sections.bank_symbol, &externs);
        }
        self.elf.section(module_info).bytes =
            info::of_module(kernels.iter().map(|kernel| (kernel, self.symbols[kernel.id])));
        self.elf.section(call_graph).bytes = info::call_graph(&calls);
    }

    fn add_relocations(&mut self, addresses: u32, line_addresses: &[(u64, usize)]) {
        let Module { kernels, data, addressed, slots, .. } = *self.module;
        self.relocate(addresses, ADDRESS, addressed.iter().map(|&id| (slots[id].into(), id, 0)));
        for (image, section) in data.images.iter().zip(self.areas) {
            self.relocate(
                section,
                GENERIC_ADDRESS,
                image.relocations.iter().map(|it| (it.offset, it.symbol, it.addend)),
            );
        }
        let starts = line_addresses.iter().map(|&(offset, kernel)| (offset, kernels[kernel].id, 0));
        self.relocate(self.line_table, ADDRESS, starts);
    }

    /// Each entry has an offset in the section, a symbol, and what to add to its address.
    fn relocate(&mut self, section: u32, kind: u32, entries: impl Iterator<Item = (u64, SymbolId, i64)>) {
        let mut bytes = Vec::new();
        entries.for_each(|(offset, symbol, addend)| put!(bytes, offset, kind, self.symbols[symbol], addend));
        if !bytes.is_empty() {
            let table = Section::new(format!(".rela{}", self.elf.section(section).name), RELOCATIONS, INFO_LINK, 8);
            self.elf.add_section(Section { bytes, link: SYMBOLS, info: section, entry_bytes: 24, ..table });
        }
    }
}
