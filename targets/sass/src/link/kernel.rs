//! One kernel's code: its own, and a copy of each function and routine that it reaches.

use heddle_components::prelude::*;
use slotmap::SecondaryMap;

use super::data::{Data, SharedLayout};
use super::{Function, KernelResources};
use crate::code::{Features, Link};
use crate::encode::{Object, number_in, padding};
use crate::isa::Slot;
use crate::isa::abi::{self, INSTRUCTION_BYTES};
use crate::routines::Routine;

/// The hardware fetches ahead, so at least this many bytes of padding follow the code, up to a multiple of them.
pub const CODE_ALIGNMENT: u32 = 128;

/// All the code of a module.
pub struct Objects<'o> {
    pub functions: SecondaryMap<SymbolId, &'o Function<'o>>,
    pub routines: FastMap<u16, Object>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    Function(SymbolId),
    Routine(u16),
}

/// A function in a kernel's code.
pub struct Part<'o> {
    pub callee: Callee,
    pub object: &'o Object,
    pub start: u32,
}

impl Part<'_> {
    pub fn name(&self, program: &Program) -> String {
        match self.callee {
            Callee::Function(id) => heddle_target_ptx::identifier(&program.symbols[id].name).into_owned(),
            Callee::Routine(number) => Routine::from_number(number).name(),
        }
    }

    pub fn bytes(&self) -> u32 {
        self.object.words.len() as u32 * INSTRUCTION_BYTES
    }
}

pub struct Kernel<'o> {
    pub id: SymbolId,
    /// The kernel itself is the first.
    pub parts: Vec<Part<'o>>,
    pub features: Features,
    pub shared: SharedLayout,
    pub resources: KernelResources,
    places: FastMap<Callee, usize>,
}

/// What an object calls. Through a pointer, that may be any function whose address is taken.
fn callees<'c>(object: &'c Object, data: &'c Data) -> impl Iterator<Item = Callee> + 'c {
    let direct = object.fixups.iter().filter_map(|fixup| match fixup.link {
        Link::Function(id) => Some(Callee::Function(id)),
        Link::Routine(number) => Some(Callee::Routine(number)),
        _ => None,
    });
    direct
        .chain(data.function_table.iter().filter(|_| object.features.calls_indirectly).map(|&id| Callee::Function(id)))
}

impl<'o> Kernel<'o> {
    pub fn gather(program: &Program, id: SymbolId, objects: &'o Objects, data: &Data) -> Result<Self> {
        let own = Part { callee: Callee::Function(id), object: objects.functions[id].object, start: 0 };
        let mut places = FastMap::from_iter([(own.callee, 0)]);
        let mut end = own.bytes();
        let mut parts = vec![own];
        let mut next = 0;
        while let Some(object) = parts.get(next).map(|part| part.object) {
            next += 1;
            for callee in callees(object, data) {
                if *places.entry(callee).or_insert(parts.len()) == parts.len() {
                    let object = match callee {
                        Callee::Function(id) => objects.functions[id].object,
                        Callee::Routine(number) => &objects.routines[&number],
                    };
                    parts.push(Part { callee, object, start: end });
                    end = end
                        .checked_add(parts[parts.len() - 1].bytes())
                        .filter(|&end| end <= i32::MAX as u32)
                        .ok_or_else(|| Error::limit("the kernel has more than 2 GiB of code"))?;
                }
            }
        }

        let functions = parts
            .iter()
            .filter_map(|part| if let Callee::Function(id) = part.callee { Some(objects.functions[id]) } else { None });
        let shared =
            data.lay_out_shared(program, functions.flat_map(|function| function.emitted.references.iter().copied()))?;
        let mut features = Features::default();
        let mut resources =
            KernelResources { shared_bytes: shared.size - abi::SHARED_START, ..KernelResources::default() };
        for Part { object, .. } in &parts {
            features.barriers = features.barriers.max(object.features.barriers);
            features.launches_dependents |= object.features.launches_dependents;
            features.instruction_set = features.instruction_set.max(object.features.instruction_set);
            features.uses_reserved_shared |= object.features.uses_reserved_shared;
            features.uses_wmma |= object.features.uses_wmma;
            features.calls_indirectly |= object.features.calls_indirectly;
            resources.registers = resources.registers.max(object.registers);
            resources.spills += object.spills;
            resources.reloads += object.reloads;
        }
        let mut kernel = Self { id, parts, features, shared, resources, places };
        kernel.resources.stack_bytes = kernel.stack_bytes(data);
        if kernel.resources.stack_bytes.is_some_and(|bytes| bytes > abi::STACK_BYTES) {
            return Err(Error::limit(format!("the kernel's stack is larger than {} bytes", abi::STACK_BYTES)));
        }
        Ok(kernel)
    }

    /// The deepest that the stack gets, unless recursion or `alloca` leaves that open.
    fn stack_bytes(&self, data: &Data) -> Option<u32> {
        #[derive(Clone, Copy)]
        enum Depth {
            Unknown,
            Open,
            Known(u32),
        }
        let mut depths = vec![Depth::Unknown; self.parts.len()];
        depths[0] = Depth::Open;
        // Each open function, its remaining callees, and the deepest of the others.
        let mut path = vec![(0, callees(self.parts[0].object, data), 0)];
        loop {
            let (part, rest, deepest) = path.last_mut()?;
            let depth = match rest.next().map(|callee| self.places[&callee]).map(|next| (next, depths[next])) {
                Some((_, Depth::Open)) => return None,
                Some((_, Depth::Known(depth))) => depth,
                Some((next, Depth::Unknown)) => {
                    depths[next] = Depth::Open;
                    path.push((next, callees(self.parts[next].object, data), 0));
                    continue;
                }
                None => {
                    let Object { frame, call_bytes, .. } = self.parts[*part].object;
                    let padding = if frame.has_pointer() { frame.alignment } else { 0 };
                    let depth = (frame.bytes + call_bytes).saturating_add(padding).saturating_add(*deepest);
                    depths[*part] = Depth::Known(depth);
                    path.pop();
                    if frame.is_dynamic || path.is_empty() {
                        return (!frame.is_dynamic).then_some(depth);
                    }
                    depth
                }
            };
            let (_, _, deepest) = path.last_mut()?;
            *deepest = depth.max(*deepest);
        }
    }

    /// Where a function starts, if the kernel has it.
    pub fn start_of(&self, callee: Callee) -> Option<u32> {
        self.places.get(&callee).map(|&place| self.parts[place].start)
    }

    pub fn code_bytes(&self) -> u32 {
        let end = self.parts.last().map_or(0, |part| part.start + part.bytes());
        (end + INSTRUCTION_BYTES + CODE_ALIGNMENT).next_multiple_of(CODE_ALIGNMENT)
    }

    /// `slots` has the offset in bank 4 of each address that is there.
    pub fn code(&self, data: &Data, slots: &SecondaryMap<SymbolId, u32>) -> Vec<u8> {
        let mut words = Vec::with_capacity((self.code_bytes() / INSTRUCTION_BYTES) as usize);
        for part in &self.parts {
            let first = words.len();
            words.extend_from_slice(&part.object.words);
            for fixup in &part.object.fixups {
                let number = match fixup.link {
                    Link::Address(id, offset) => {
                        data.address_of(id).unwrap_or_else(|| self.shared.address_of(id)) as i64 + i64::from(offset)
                    }
                    Link::Slot(id) => slots[id].into(),
                    Link::Function(id) => self.start_of(Callee::Function(id)).unwrap_or(0).into(),
                    Link::Routine(number) => self.start_of(Callee::Routine(number)).unwrap_or(0).into(),
                    Link::Label(offset) => (part.start + offset).into(),
                    Link::KernelStart => 0,
                };
                let origin =
                    if fixup.slot == Slot::Target { part.start + (fixup.index + 1) * INSTRUCTION_BYTES } else { 0 };
                words[first + fixup.index as usize] |= number_in(fixup.slot, number - i64::from(origin));
            }
        }
        let [endless_loop, nothing] = padding();
        words.push(endless_loop);
        words.resize((self.code_bytes() / INSTRUCTION_BYTES) as usize, nothing);
        words.iter().map(|word| word.to_le_bytes()).collect::<Vec<_>>().into_flattened()
    }

    /// The offsets in the code of the instructions that each object lists.
    pub fn offsets(&self, list: fn(&Object) -> &[u32]) -> Vec<u32> {
        self.parts
            .iter()
            .flat_map(|part| list(part.object).iter().map(|index| part.start + index * INSTRUCTION_BYTES))
            .collect()
    }
}
