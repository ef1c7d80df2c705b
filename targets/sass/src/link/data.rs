//! Where the module's variables lie, and what the driver must fill in.

use heddle_components::prelude::*;
use heddle_target_ptx::{Emitted, variable_alignments};
use slotmap::SecondaryMap;

use crate::isa::abi::{self, bank};
use crate::module::constants_are_global;
use crate::source::not_covered;

/// The sections that hold variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Constant,
    Initialised,
    Zeroed,
}

#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    pub size: u64,
    /// 0 while it holds nothing.
    pub alignment: u64,
    /// Each address that the driver fills in, with its offset in the section.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy)]
pub struct Placed {
    pub area: Area,
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
struct SharedVariable {
    /// 0 for dynamic shared memory.
    size: u64,
    alignment: u64,
}

#[derive(Default)]
pub struct Data {
    /// By `Area`.
    pub images: [Image; 3],
    pub placed: SecondaryMap<SymbolId, Placed>,
    /// The functions whose address is taken. That of the first is 8, and each later one's is 8 more.
    pub function_table: Vec<SymbolId>,
    function_addresses: SecondaryMap<SymbolId, u64>,
    shared: SecondaryMap<SymbolId, SharedVariable>,
    /// That of dynamic shared memory, if the module has any.
    dynamic_alignment: Option<u64>,
}

/// One kernel's shared memory.
#[derive(Default)]
pub struct SharedLayout {
    addresses: FastMap<SymbolId, u64>,
    /// Counting what the system takes. Dynamic shared memory starts here.
    pub size: u64,
    /// 0 where the kernel needs no section.
    pub alignment: u64,
}

impl SharedLayout {
    pub fn address_of(&self, variable: SymbolId) -> u64 {
        self.addresses.get(&variable).copied().unwrap_or(self.size)
    }
}

impl Data {
    pub fn lay_out(program: &Program, emitted: &[(SymbolId, &Emitted)], variables: &[SymbolId]) -> Result<Self> {
        let alignments = variable_alignments(program, emitted, variables);
        let has_bank = !constants_are_global(program);
        let mut data = Self::default();
        for (&id, alignment) in variables.iter().zip(alignments) {
            let (symbol, Some(info)) = (&program.symbols[id], program.variable(id)) else { continue };
            let is_defined = symbol.defined && symbol.linkage != Linkage::AvailableExternally;
            if !matches!(info.role, VariableRole::Plain | VariableRole::Managed) {
                return Err(not_covered(format_args!("textures and surfaces, such as @{}", symbol.name)));
            }
            if symbol.space == Space::SHARED {
                data.shared
                    .insert(id, SharedVariable { size: if is_defined { info.size.max(1) } else { 0 }, alignment });
                if !is_defined {
                    data.dynamic_alignment = data.dynamic_alignment.max(Some(alignment));
                }
                continue;
            }
            if !is_defined {
                return Err(not_covered(format_args!(
                    "relocatable code, which the undefined variable @{} needs",
                    symbol.name
                )));
            }
            let has_contents = info
                .initializer
                .as_ref()
                .is_some_and(|data| !data.relocations.is_empty() || data.bytes.iter().any(|&byte| byte != 0));
            let area = match symbol.space {
                Space::CONSTANT if has_bank => Area::Constant,
                _ if has_contents => Area::Initialised,
                _ => Area::Zeroed,
            };
            let image = &mut data.images[area as usize];
            let placed = Placed { area, offset: image.size.next_multiple_of(alignment), size: info.size.max(1) };
            image.size = placed.offset.saturating_add(placed.size);
            image.alignment = image.alignment.max(alignment);
            data.placed.insert(id, placed);
        }
        if data.images[Area::Constant as usize].size > bank::BYTES {
            return Err(Error::limit(format!("the module has more than {} bytes of constant memory", bank::BYTES)));
        }
        if data.images[Area::Initialised as usize].size > u64::from(u32::MAX) {
            return Err(Error::limit("the module has more than 4 GiB of variables with initial values"));
        }
        for area in [Area::Constant, Area::Initialised] {
            let image = &mut data.images[area as usize];
            image.bytes.resize(image.size as usize, 0);
        }
        for &id in variables {
            data.initialise(program, id)?;
        }
        Ok(data)
    }

    fn initialise(&mut self, program: &Program, id: SymbolId) -> Result<()> {
        let initializer = program.variable(id).and_then(|info| info.initializer.as_ref());
        let (Some(&Placed { area: area @ (Area::Constant | Area::Initialised), offset, .. }), Some(initializer)) =
            (self.placed.get(id), initializer)
        else {
            return Ok(());
        };
        self.images[area as usize].bytes[offset as usize..][..initializer.bytes.len()]
            .copy_from_slice(&initializer.bytes);
        for relocation in &initializer.relocations {
            let target = &program.symbols[relocation.symbol];
            let at = offset + relocation.offset;
            let known = match (target.kind, self.placed.get(relocation.symbol)) {
                (SymbolKind::Function, _) if target.defined => self.address_of_function(relocation.symbol),
                (_, Some(placed)) if placed.area == Area::Constant && relocation.ty.space() != Space::GENERIC => {
                    placed.offset
                }
                (_, Some(_)) if relocation.ty.bits() == 64 && at.is_multiple_of(8) => {
                    self.images[area as usize].relocations.push(Relocation { offset: at, ..*relocation });
                    continue;
                }
                _ => {
                    return Err(not_covered(format_args!(
                        "the address of @{} as @{} holds it",
                        target.name, program.symbols[id].name
                    )));
                }
            };
            let bytes = &known.wrapping_add_signed(relocation.addend).to_le_bytes()[..relocation.ty.bytes() as usize];
            self.images[area as usize].bytes[at as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Each kernel has a copy of a function, so its address is an offset in a table that each kernel has too.
    pub fn address_of_function(&mut self, function: SymbolId) -> u64 {
        if !self.function_addresses.contains_key(function) {
            self.function_table.push(function);
            self.function_addresses.insert(function, 8 * self.function_table.len() as u64);
        }
        self.function_addresses[function]
    }

    /// Of a function whose address has been taken, or of a constant variable.
    pub fn address_of(&self, symbol: SymbolId) -> Option<u64> {
        self.function_addresses.get(symbol).copied().or(self.placed.get(symbol).map(|placed| placed.offset))
    }

    /// Lays out the shared variables among `named` as ptxas does: those that other modules can see, and then the rest.
    pub fn lay_out_shared(&self, program: &Program, named: impl Iterator<Item = SymbolId>) -> Result<SharedLayout> {
        let mut variables: Vec<_> =
            named.filter(|&id| self.shared.get(id).is_some_and(|variable| variable.size != 0)).collect();
        variables.sort_unstable_by_key(|&id| (program.symbols[id].linkage == Linkage::Internal, id));
        variables.dedup();
        let mut layout = SharedLayout::default();
        let mut size = 0u64;
        for id in variables {
            let variable = self.shared[id];
            size = size.next_multiple_of(variable.alignment);
            layout.addresses.insert(id, abi::SHARED_START + size);
            layout.alignment = layout.alignment.max(variable.alignment);
            size = size.saturating_add(variable.size);
            if size > abi::STATIC_SHARED_BYTES {
                return Err(Error::limit(format!(
                    "the kernel has more than {} bytes of static shared memory",
                    abi::STATIC_SHARED_BYTES
                )));
            }
        }
        if let Some(alignment) = self.dynamic_alignment {
            size = size.next_multiple_of(alignment);
            layout.alignment = layout.alignment.max(alignment);
        }
        Ok(SharedLayout { size: abi::SHARED_START + size, ..layout })
    }
}
