//! What Heddle takes from metadata nodes. Each thread interprets a node once.

use heddle_components::limits;
use heddle_components::prelude::*;

use crate::model::attributes::range_bound;
use crate::model::metadata::{Node, NodeId, Nodes, Operand};
use crate::model::types::too_deep;

/// A longer chain of debug scopes is taken for a cycle.
const MAX_SCOPE_DEPTH: u32 = 1 << 16;
/// The node of the type-based alias tree that says nothing.
const UNKNOWN_TYPE: TbaaId = TbaaId(0);

/// The meanings of the nodes of one module.
#[derive(Default)]
pub struct MetadataCache {
    shared: Meanings,
    /// Of the nodes that belong to the function being read.
    local: Option<Box<Meanings>>,
}

#[derive(Default)]
struct Meanings {
    access_types: FastMap<NodeId, TbaaId>,
    type_nodes: FastMap<NodeId, TbaaId>,
    sole_fields: FastMap<NodeId, Field>,
    bounds: FastMap<NodeId, u32>,
    loop_properties: FastMap<NodeId, LoopProperty>,
    scopes: FastMap<NodeId, SourceScope>,
    files: FastMap<NodeId, Str>,
}

#[derive(Clone, Copy)]
struct Field {
    size: u64,
    ty: TbaaId,
}

impl MetadataCache {
    #[inline]
    pub fn start_function(&mut self) {
        self.local = None;
    }
}

/// The file and the function that a debug scope lies in.
#[derive(Clone, Copy, Default)]
pub struct SourceScope {
    pub file: Str,
    pub function: Str,
}

/// One member of an `!llvm.loop` list.
#[derive(Clone, Copy)]
enum LoopProperty {
    MustProgress,
    Unroll(Unroll),
    NoRuntimeUnroll,
    NoVersioning,
    Other,
}

impl LoopProperty {
    fn of(node: &Node) -> Self {
        let [Operand::Text(name), rest @ ..] = node.operands() else { return Self::Other };
        match name.as_str() {
            "llvm.loop.mustprogress" => Self::MustProgress,
            "llvm.loop.unroll.disable" => Self::Unroll(Unroll::Disable),
            "llvm.loop.unroll.enable" => Self::Unroll(Unroll::Enable),
            "llvm.loop.unroll.full" => Self::Unroll(Unroll::Full),
            "llvm.loop.unroll.count" => match rest.first().and_then(Operand::int).unwrap_or(0) as u32 {
                0 => Self::Other,
                1 => Self::Unroll(Unroll::Disable),
                count => Self::Unroll(Unroll::Count(count.try_into().unwrap_or(u16::MAX))),
            },
            "llvm.loop.unroll.runtime.disable" => Self::NoRuntimeUnroll,
            "llvm.loop.licm_versioning.disable" => Self::NoVersioning,
            _ => Self::Other,
        }
    }
}

pub struct Interpreter<'a> {
    pub program: &'a Program,
    pub nodes: &'a dyn Nodes,
    pub cache: &'a mut MetadataCache,
}

impl Interpreter<'_> {
    #[inline]
    fn lookup<T: Copy>(&mut self, id: NodeId, table: impl Fn(&mut Meanings) -> &mut FastMap<NodeId, T>) -> Option<T> {
        match table(&mut self.cache.shared).get(&id) {
            Some(&meaning) => Some(meaning),
            None => table(self.cache.local.as_mut()?).get(&id).copied(),
        }
    }

    /// The meaning of a node in `table`, where `interpret` puts it on first use.
    #[inline]
    fn cached<T: Copy>(
        &mut self,
        id: NodeId,
        table: impl Fn(&mut Meanings) -> &mut FastMap<NodeId, T>,
        interpret: impl FnOnce(&mut Self, Node) -> Result<T>,
    ) -> Result<T> {
        if let Some(meaning) = self.lookup(id, &table) {
            return Ok(meaning);
        }
        let meaning = interpret(self, self.nodes.node(id)?)?;
        let meanings =
            if self.nodes.is_local(id) { self.cache.local.get_or_insert_default() } else { &mut self.cache.shared };
        table(meanings).insert(id, meaning);
        Ok(meaning)
    }

    /// The scalar type of a `!tbaa` tag.
    #[inline]
    pub fn access_type(&mut self, tag: NodeId) -> Result<TbaaId> {
        let interpret = |this: &mut Self, node: Node| match *node.operands() {
            [Operand::Node(_base), Operand::Node(access), ..] => this.type_node(access, 0),
            // In the oldest format, a tag is the type itself.
            _ => this.type_node(tag, 0),
        };
        self.cached(tag, |meanings| &mut meanings.access_types, interpret)
    }

    /// The type of the first field of a `!tbaa.struct`, if that field is all of the `length` bytes that are copied.
    pub fn sole_field(&mut self, list: NodeId, length: u64) -> Result<TbaaId> {
        let interpret = |this: &mut Self, node: Node| match *node.operands() {
            [Operand::Int(0), Operand::Int(size), Operand::Node(tag)] => {
                Ok(Field { size: size as u64, ty: this.access_type(tag)? })
            }
            _ => Ok(Field { size: 0, ty: UNKNOWN_TYPE }),
        };
        let field = self.cached(list, |meanings| &mut meanings.sole_fields, interpret)?;
        Ok(if field.size == length { field.ty } else { UNKNOWN_TYPE })
    }

    fn type_node(&mut self, id: NodeId, depth: u32) -> Result<TbaaId> {
        if depth > limits::NESTING {
            return Err(too_deep());
        }
        self.cached(id, |meanings| &mut meanings.type_nodes, |this, node| this.intern_type_node(&node, depth))
    }

    /// A tree in another form than the usual one says nothing.
    fn intern_type_node(&mut self, node: &Node, depth: u32) -> Result<TbaaId> {
        let [Operand::Text(name), rest @ ..] = node.operands() else { return Ok(UNKNOWN_TYPE) };
        let parent = match *rest {
            [] => UNKNOWN_TYPE,
            [Operand::Node(parent)] | [Operand::Node(parent), _] => match self.type_node(parent, depth + 1)? {
                UNKNOWN_TYPE => return Ok(UNKNOWN_TYPE),
                parent => parent,
            },
            _ => return Ok(UNKNOWN_TYPE),
        };
        Ok(self.program.tbaa.intern(TbaaNode { name: name.as_str().into(), parent }))
    }

    /// What a `!range` keeps a number below, or 0.
    pub fn bound(&mut self, range: NodeId) -> Result<u32> {
        self.cached(range, |meanings| &mut meanings.bounds, |_, node| Ok(bound_of_ranges(node.operands())))
    }

    pub fn loop_hints(&mut self, id: NodeId) -> Result<LoopHints> {
        let mut hints = LoopHints::default();
        let list = self.nodes.node(id)?;
        // The first operand is the list itself.
        for member in list.operands().iter().skip(1).filter_map(Operand::node) {
            match self.cached(
                member,
                |meanings| &mut meanings.loop_properties,
                |_, node| Ok(LoopProperty::of(&node)),
            )? {
                LoopProperty::MustProgress => hints.must_progress = true,
                LoopProperty::Unroll(Unroll::Enable) if hints.unroll != Unroll::Unstated => {}
                LoopProperty::Unroll(unroll) => hints.unroll = unroll,
                LoopProperty::NoRuntimeUnroll => hints.no_runtime_unroll = true,
                LoopProperty::NoVersioning => hints.no_versioning = true,
                LoopProperty::Other => {}
            }
        }
        Ok(hints)
    }

    pub fn scope(&mut self, id: NodeId) -> Result<SourceScope> {
        self.cached(id, |meanings| &mut meanings.scopes, Self::walk_scopes)
    }

    /// rustc opens a block for every `let`, so the chain is walked without recursion.
    fn walk_scopes(&mut self, mut node: Node) -> Result<SourceScope> {
        let mut innermost_file = None;
        for _ in 0..MAX_SCOPE_DEPTH {
            match node {
                Node::Subprogram { file, name } => {
                    let file = self.file(innermost_file.or(file))?;
                    return Ok(SourceScope { file, function: self.program.strings.intern(name.into()) });
                }
                Node::LexicalBlock { file, parent: Some(parent) } => {
                    innermost_file = innermost_file.or(file);
                    if let Some(mut scope) = self.lookup(parent, |meanings| &mut meanings.scopes) {
                        if innermost_file.is_some() {
                            scope.file = self.file(innermost_file)?;
                        }
                        return Ok(scope);
                    }
                    node = self.nodes.node(parent)?;
                }
                _ => return Ok(SourceScope::default()),
            }
        }
        Err(Error::invalid("a debug scope lies inside itself"))
    }

    /// The path of a `DIFile`; empty where there is none.
    pub fn file(&mut self, id: Option<NodeId>) -> Result<Str> {
        let Some(id) = id else { return Ok(Str::default()) };
        let interpret = |this: &mut Self, node| match node {
            Node::File { directory, name } => Ok(this.program.strings.intern(join_path(&directory, name).into())),
            _ => Ok(Str::default()),
        };
        self.cached(id, |meanings| &mut meanings.files, interpret)
    }
}

/// The highest bound of the half-open ranges whose ends are listed, or 0 if one of them has none.
fn bound_of_ranges(ends: &[Operand]) -> u32 {
    let mut highest = 0;
    for pair in ends.as_chunks().0 {
        let &[Operand::Int(low), Operand::Int(high)] = pair else { return 0 };
        match range_bound(low, high) {
            0 => return 0,
            bound => highest = highest.max(bound),
        }
    }
    highest
}

/// The path may come from another system than this one, so `std::path` will not do.
fn join_path(directory: &str, name: String) -> String {
    let has_drive = name.as_bytes().get(1) == Some(&b':');
    if name.starts_with(['/', '\\']) || has_drive || directory.is_empty() {
        return name;
    }
    format!("{}/{name}", directory.trim_end_matches('/'))
}
