//! The DWARF sections that describe functions and their variables. `docs/debugging.md` says what they hold.

mod sections;
mod spans;
mod types;

use heddle_components::debug::{DebugFlags, DebugId, Description, tag};
use heddle_components::prelude::*;

use crate::emitted::{Declared, Emitted, ScopeLabel, Scopes};
use crate::text::identifier;
use sections::{Datum, Sections, at};
use spans::Span;

/// The address class of local memory.
const LOCAL: u64 = 6;

/// An entry that is written once, and referred to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    Type(DebugId),
    ReferenceTo(DebugId),
    Inlined(DebugId),
    /// It lies inside its variant part.
    Discriminator,
}

type Attributes<'a> = Vec<(u16, Datum<'a>)>;

/// A source scope, and the call through which its function was inlined.
type Instance = (DebugId, Loc);

struct Writer<'a> {
    program: &'a Program,
    nothing: &'a Description,
    file_number: &'a mut dyn FnMut(Str) -> usize,
    sections: Sections,
    /// In the order of first mention.
    shared: Vec<Shared>,
    numbers: FastMap<Shared, usize>,
}

/// The sections for the functions that have scopes, which form one unit.
pub fn write(
    program: &Program,
    functions: &[(SymbolId, &Emitted)],
    frames: &[usize],
    file_number: &mut dyn FnMut(Str) -> usize,
) -> Vec<u8> {
    let (nothing, shared, numbers) = Default::default();
    let mut writer = Writer { program, nothing: &nothing, file_number, sections: Sections::new(), shared, numbers };
    let described = functions.iter().zip(frames).filter_map(|(&(symbol, emitted), &frame)| {
        let scopes = emitted.scopes.as_deref()?;
        Some((symbol, scopes, frame, writer.outermost(scopes)))
    });
    let described: Vec<_> = described.collect();
    let unit = writer.node(writer.node(described.first().map_or(DebugId(0), |function| function.3)).parent);
    let mut attributes = vec![(at::PRODUCER, Datum::Text(&unit.name))];
    attributes.extend(unit.number.map(|language| (at::LANGUAGE, Datum::Number(language as u64))));
    attributes.extend([(at::NAME, Datum::Text(&program.strings[unit.file])), (at::LINE_TABLE, Datum::LineTable)]);
    writer.sections.entry(tag::UNIT, true, &attributes);
    described.into_iter().for_each(|(symbol, scopes, frame, source)| writer.function(symbol, scopes, frame, source));
    writer.shared_entries();
    writer.sections.close();
    let mut text = Vec::new();
    writer.sections.print(&mut text);
    text
}

impl<'a> Writer<'a> {
    fn node(&self, id: DebugId) -> &'a Description {
        self.program.debug[id].description.get().unwrap_or(self.nothing)
    }

    fn refer_to(&mut self, shared: Shared) -> Datum<'a> {
        Datum::Entry(*self.numbers.entry(shared).or_insert_with(|| {
            self.shared.push(shared);
            self.shared.len() - 1
        }))
    }

    /// The instance that directly holds another.
    fn parent(&self, scopes: &Scopes, (scope, call): Instance) -> Option<Instance> {
        match self.node(scope) {
            Description { tag: tag::BLOCK, parent, .. } => Some((*parent, call)),
            _ => (call.0 != 0).then(|| instance_at(scopes, call)),
        }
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
                    None if instance.0.0 != 0 => return instance.0,
                    None => break,
                }
            }
        }
        DebugId::default()
    }

    /// A name and a place in the source, as far as the node has them.
    fn declaration(&mut self, node: &'a Description) -> Attributes<'a> {
        let mut attributes = Attributes::new();
        attributes.extend((!node.name.is_empty()).then_some((at::NAME, Datum::Text(&node.name))));
        if node.file.0 != 0 && node.line != 0 {
            let file = Datum::Number((self.file_number)(node.file) as u64);
            attributes.extend([(at::FILE, file), (at::LINE, Datum::Number(node.line.into()))]);
        }
        if node.tag != tag::FUNCTION && node.flags.contains(DebugFlags::ARTIFICIAL) {
            attributes.push((at::ARTIFICIAL, Datum::Flag));
        }
        attributes
    }

    /// ptxas finds a function's code by the first name in its entry, and crashes where no function has that name.
    fn function_attributes<'n>(&mut self, node: &'a Description, linkage_name: &'n str) -> Attributes<'n>
    where
        'a: 'n,
    {
        let mut attributes = Attributes::new();
        attributes.extend((!linkage_name.is_empty()).then_some((at::LINKAGE_NAME, Datum::Text(linkage_name))));
        attributes.extend(self.declaration(node));
        attributes.extend(self.type_attribute(self.node(node.ty).elements.first().copied().unwrap_or_default()));
        attributes.extend((!node.flags.contains(DebugFlags::LOCAL)).then_some((at::EXTERNAL, Datum::Flag)));
        attributes
    }

    fn function(&mut self, symbol: SymbolId, scopes: &Scopes, frame: usize, source: DebugId) {
        let (variables, root) = (self.variables_by_scope(scopes), (source, Loc(0)));
        let has_entry = |it: Instance| self.node(it.0).tag == tag::FUNCTION || variables.contains_key(&it);
        let runs = scopes.runs.iter().map(|&loc| instance_at(scopes, loc));
        let spans = spans::find(root, runs, |it| self.parent(scopes, it), has_entry);
        let (name, mut open) = (identifier(&self.program.symbols[symbol].name), 0);
        for (index, &Span { instance, depth, labels: [low, high] }) in spans.iter().enumerate() {
            (depth..open).for_each(|_| self.sections.close());
            let (node, code) = (self.node(instance.0), |label| Datum::Code(ScopeLabel(symbol, label)));
            let mut attributes = vec![(at::LOW_PC, code(low)), (at::HIGH_PC, code(high))];
            let kind = if depth == 0 {
                attributes.push((at::FRAME_BASE, Datum::FrameBase));
                attributes.extend(self.function_attributes(node, &name));
                tag::FUNCTION
            } else if node.tag == tag::FUNCTION {
                attributes.push((at::ORIGIN, self.refer_to(Shared::Inlined(instance.0))));
                if let Some(call) = scopes.locations.get(instance.1.index()).filter(|call| call.file.0 != 0) {
                    let file = Datum::Number((self.file_number)(call.file) as u64);
                    attributes.extend([(at::CALL_FILE, file), (at::CALL_LINE, Datum::Number(call.line.into()))]);
                }
                tag::INLINED_CALL
            } else {
                tag::BLOCK
            };
            let own = variables.get(&instance).map_or(&[][..], Vec::as_slice);
            let has_children = !own.is_empty() || spans.get(index + 1).is_some_and(|next| next.depth > depth);
            self.sections.entry(kind, has_children, &attributes);
            own.iter().for_each(|&variable| self.variable(variable, frame));
            open = depth + usize::from(has_children);
        }
        (0..open).for_each(|_| self.sections.close());
    }

    /// Each variable once, with the parameters first. One that is said to be in two places gets none.
    fn variables_by_scope(&self, scopes: &Scopes) -> FastMap<Instance, Vec<Declared>> {
        let (mut lists, mut seen) = (FastMap::<_, Vec<Declared>>::default(), FastMap::default());
        for &declared in &scopes.variables {
            let list = lists.entry((self.node(declared.variable).parent, declared.call)).or_default();
            let index = *seen.entry((declared.variable, declared.call)).or_insert(list.len());
            match list.get_mut(index) {
                None => list.push(declared),
                Some(first) if (first.offset, first.indirect) == (declared.offset, declared.indirect) => {}
                Some(first) => (first.offset, first.indirect) = (None, false),
            }
        }
        let position = |it: &Declared| self.node(it.variable).number.filter(|&position| position > 0);
        lists.values_mut().for_each(|list| list.sort_by_key(|it| position(it).unwrap_or(i64::MAX)));
        lists
    }

    fn variable(&mut self, declared: Declared, frame: usize) {
        let (node, mut attributes) = (self.node(declared.variable), Attributes::new());
        if let Some(offset) = declared.offset {
            attributes.extend([(at::ADDRESS_CLASS, Datum::Number(LOCAL)), (at::LOCATION, Datum::Stack(frame, offset))]);
        }
        attributes.extend(self.declaration(node));
        match declared.indirect {
            true => attributes.push((at::TYPE, self.refer_to(Shared::ReferenceTo(node.ty)))),
            false => attributes.extend(self.type_attribute(node.ty)),
        }
        let is_parameter = node.number.is_some_and(|position| position > 0);
        self.sections.entry(if is_parameter { tag::PARAMETER } else { tag::VARIABLE }, false, &attributes);
    }
}

fn instance_at(scopes: &Scopes, loc: Loc) -> Instance {
    let location = &scopes.locations[loc.index()];
    (location.scope, location.inlined_at)
}
