//! The DWARF sections that describe functions and their variables. `docs/debugging.md` says what they hold.

mod sections;
mod spans;
mod types;

use gimli::constants::*;
use heddle_components::debug::{DebugFlags, DebugId, Description, tag};
use heddle_components::prelude::*;

use crate::emitted::{Declared, Emitted, ScopeLabel, Scopes};
use crate::text::identifier;
use sections::{Datum, DwarfAttribute, Sections};
use spans::{Instance, ScopeSpan};

/// PTX's address class for local memory.
const LOCAL: u64 = 6;

/// An entry that is written once, and referred to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SharedEntry {
    Type(DebugId),
    ReferenceTo(DebugId),
    Inlined(DebugId),
    /// It lies inside its variant part.
    Discriminator,
}

type Attributes<'a> = Vec<DwarfAttribute<'a>>;

/// A compiled function that has scopes.
struct DescribedFunction<'a> {
    symbol: SymbolId,
    scopes: &'a Scopes,
    /// The number of its frame.
    frame: usize,
    /// The source function that its code is of.
    source: DebugId,
}

struct DwarfWriter<'a> {
    program: &'a Program,
    /// Stands in for a node that has no description.
    nothing: &'a Description,
    file_number: &'a mut dyn FnMut(Str) -> usize,
    sections: Sections,
    /// In the order of first mention.
    shared: Vec<SharedEntry>,
    numbers: FastMap<SharedEntry, usize>,
}

/// The sections for the functions that have scopes, which form one unit. `frames` has a number for each function.
pub fn write(
    program: &Program,
    functions: &[(SymbolId, &Emitted)],
    frames: &[usize],
    file_number: &mut dyn FnMut(Str) -> usize,
) -> Vec<u8> {
    let mut writer = DwarfWriter {
        program,
        nothing: &Description::default(),
        file_number,
        sections: Sections::new(),
        shared: Vec::new(),
        numbers: FastMap::default(),
    };
    let mut described = Vec::new();
    for (&(symbol, emitted), &frame) in functions.iter().zip(frames) {
        if let Some(scopes) = emitted.scopes.as_deref() {
            described.push(DescribedFunction { symbol, scopes, frame, source: writer.outermost(scopes) });
        }
    }
    writer.open_unit(described.first().map_or(DebugId(0), |function| function.source));
    for function in &described {
        writer.function(function);
    }
    writer.shared_entries();
    writer.sections.close();
    let mut text = Vec::new();
    writer.sections.print(&mut text);
    text
}

impl<'a> DwarfWriter<'a> {
    fn node(&self, id: DebugId) -> &'a Description {
        self.program.debug[id].description.get().unwrap_or(self.nothing)
    }

    /// The unit is named after that of the first function.
    fn open_unit(&mut self, first_function: DebugId) {
        let unit = self.node(self.node(first_function).parent);
        let mut attributes = vec![(DW_AT_producer, Datum::Text(&unit.name))];
        if let Some(language) = unit.number {
            attributes.push((DW_AT_language, Datum::Number(language as u64)));
        }
        attributes.push((DW_AT_name, Datum::Text(&self.program.strings[unit.file])));
        attributes.push((DW_AT_stmt_list, Datum::LineTable));
        self.sections.entry(tag::UNIT, true, &attributes);
    }

    fn refer_to(&mut self, entry: SharedEntry) -> Datum<'a> {
        Datum::Entry(*self.numbers.entry(entry).or_insert_with(|| {
            self.shared.push(entry);
            self.shared.len() - 1
        }))
    }

    fn file(&mut self, name: Str) -> Datum<'a> {
        Datum::Number((self.file_number)(name) as u64)
    }

    /// The instance that directly holds another.
    fn parent(&self, scopes: &Scopes, instance: Instance) -> Option<Instance> {
        let node = self.node(instance.scope);
        if node.tag == tag::BLOCK {
            return Some(Instance { scope: node.parent, ..instance });
        }
        (instance.call.0 != 0).then(|| instance_at(scopes, instance.call))
    }

    /// The source function that the code is of.
    fn outermost(&self, scopes: &Scopes) -> DebugId {
        // No instance is visited twice, which also ends a cycle in damaged metadata.
        let mut visited = FastMap::default();
        for &loc in &scopes.runs {
            let mut instance = instance_at(scopes, loc);
            while visited.insert(instance, ()).is_none() {
                match self.parent(scopes, instance) {
                    Some(parent) => instance = parent,
                    None if instance.scope.0 != 0 => return instance.scope,
                    None => break,
                }
            }
        }
        DebugId::default()
    }

    /// A name and a place in the source, as far as the node has them.
    fn declaration(&mut self, node: &'a Description) -> Attributes<'a> {
        let mut attributes = Attributes::new();
        if !node.name.is_empty() {
            attributes.push((DW_AT_name, Datum::Text(&node.name)));
        }
        if node.file.0 != 0 && node.line != 0 {
            attributes.push((DW_AT_decl_file, self.file(node.file)));
            attributes.push((DW_AT_decl_line, Datum::Number(node.line.into())));
        }
        if node.tag != tag::FUNCTION && node.flags.contains(DebugFlags::ARTIFICIAL) {
            attributes.push((DW_AT_artificial, Datum::Flag));
        }
        attributes
    }

    /// ptxas finds a function's code by the first name in its entry, and crashes where no function has that name.
    fn function_attributes<'n>(&mut self, node: &'a Description, linkage_name: &'n str) -> Attributes<'n>
    where
        'a: 'n,
    {
        let mut attributes = Attributes::new();
        if !linkage_name.is_empty() {
            attributes.push((DW_AT_MIPS_linkage_name, Datum::Text(linkage_name)));
        }
        attributes.extend(self.declaration(node));
        let result = self.node(node.ty).elements.first().copied().unwrap_or_default();
        attributes.extend(self.type_attribute(result));
        if !node.flags.contains(DebugFlags::LOCAL) {
            attributes.push((DW_AT_external, Datum::Flag));
        }
        attributes
    }

    fn function(&mut self, function: &DescribedFunction) {
        let scopes = function.scopes;
        let variables = self.variables_by_scope(scopes);
        let has_entry =
            |instance: Instance| self.node(instance.scope).tag == tag::FUNCTION || variables.contains_key(&instance);
        let root = Instance { scope: function.source, call: Loc(0) };
        let runs = scopes.runs.iter().map(|&loc| instance_at(scopes, loc));
        let spans = spans::find(root, runs, |instance| self.parent(scopes, instance), has_entry);

        let mut open = 0;
        for (index, span) in spans.iter().enumerate() {
            self.close_entries(open - span.depth);
            let own = variables.get(&span.instance).map_or(&[][..], Vec::as_slice);
            let has_children = !own.is_empty() || spans.get(index + 1).is_some_and(|next| next.depth > span.depth);
            self.scope_entry(function, span, has_children);
            for &variable in own {
                self.variable(variable, function.frame);
            }
            open = if has_children { span.depth + 1 } else { span.depth };
        }
        self.close_entries(open);
    }

    fn close_entries(&mut self, count: usize) {
        for _ in 0..count {
            self.sections.close();
        }
    }

    /// Of the function itself, of an inlined call or of a block.
    fn scope_entry(&mut self, function: &DescribedFunction, span: &ScopeSpan, has_children: bool) {
        let Instance { scope, call } = span.instance;
        let node = self.node(scope);
        let name;
        let code = |label| Datum::Code(ScopeLabel(function.symbol, label));
        let mut attributes = vec![(DW_AT_low_pc, code(span.start_label)), (DW_AT_high_pc, code(span.end_label))];
        let tag = if span.depth == 0 {
            name = identifier(&self.program.symbols[function.symbol].name);
            attributes.push((DW_AT_frame_base, Datum::FrameBase));
            attributes.extend(self.function_attributes(node, &name));
            tag::FUNCTION
        } else if node.tag == tag::FUNCTION {
            attributes.push((DW_AT_abstract_origin, self.refer_to(SharedEntry::Inlined(scope))));
            if let Some(call) = function.scopes.locations.get(call.index()).filter(|call| call.file.0 != 0) {
                attributes.push((DW_AT_call_file, self.file(call.file)));
                attributes.push((DW_AT_call_line, Datum::Number(call.line.into())));
            }
            tag::INLINED_CALL
        } else {
            tag::BLOCK
        };
        self.sections.entry(tag, has_children, &attributes);
    }

    /// The place of a parameter among its function's, from 1.
    fn parameter_position(&self, declared: &Declared) -> Option<i64> {
        self.node(declared.variable).number.filter(|&position| position > 0)
    }

    /// Each variable once, with the parameters first. One that is said to be in two places gets none.
    fn variables_by_scope(&self, scopes: &Scopes) -> FastMap<Instance, Vec<Declared>> {
        let mut lists = FastMap::<_, Vec<Declared>>::default();
        let mut indices = FastMap::default();
        for &declared in &scopes.variables {
            let instance = Instance { scope: self.node(declared.variable).parent, call: declared.call };
            let list = lists.entry(instance).or_default();
            let index = *indices.entry((declared.variable, declared.call)).or_insert(list.len());
            let Some(first) = list.get_mut(index) else {
                list.push(declared);
                continue;
            };
            if first.offset != declared.offset || first.indirect != declared.indirect {
                first.offset = None;
                first.indirect = false;
            }
        }
        for list in lists.values_mut() {
            list.sort_by_key(|declared| self.parameter_position(declared).unwrap_or(i64::MAX));
        }
        lists
    }

    fn variable(&mut self, declared: Declared, frame: usize) {
        let node = self.node(declared.variable);
        let mut attributes = Attributes::new();
        if let Some(offset) = declared.offset {
            attributes.push((DW_AT_address_class, Datum::Number(LOCAL)));
            attributes.push((DW_AT_location, Datum::Stack { frame, offset }));
        }
        attributes.extend(self.declaration(node));
        if declared.indirect {
            attributes.push((DW_AT_type, self.refer_to(SharedEntry::ReferenceTo(node.ty))));
        } else {
            attributes.extend(self.type_attribute(node.ty));
        }
        let tag = if self.parameter_position(&declared).is_some() { tag::PARAMETER } else { tag::VARIABLE };
        self.sections.entry(tag, false, &attributes);
    }
}

fn instance_at(scopes: &Scopes, loc: Loc) -> Instance {
    let location = &scopes.locations[loc.index()];
    Instance { scope: location.scope, call: location.inlined_at }
}
