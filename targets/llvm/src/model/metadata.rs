//! Metadata nodes as both readers present them. Nodes are parsed on demand.

use heddle_components::debug::Description;
use heddle_components::prelude::*;

/// A reader's handle for a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

pub enum Operand {
    Node(NodeId),
    Text(String),
    Int(i64),
    /// An entry of the module.
    Global(u32),
    Other,
}

impl Operand {
    pub fn int(&self) -> Option<i64> {
        if let Self::Int(number) = *self { Some(number) } else { None }
    }

    pub fn node(&self) -> Option<NodeId> {
        if let Self::Node(node) = *self { Some(node) } else { None }
    }
}

#[derive(Clone, Copy, Default)]
pub struct SourceLocation {
    pub line: u32,
    pub column: u32,
    pub scope: Option<NodeId>,
    pub inlined_at: Option<NodeId>,
}

pub enum Node {
    Tuple(Vec<Operand>),
    Location(SourceLocation),
    Subprogram { file: Option<NodeId>, name: String },
    LexicalBlock { file: Option<NodeId>, parent: Option<NodeId> },
    File { directory: String, name: String },
    Other,
}

impl Node {
    /// Of a tuple; none for any other node.
    pub fn operands(&self) -> &[Operand] {
        if let Self::Tuple(operands) = self { operands } else { &[] }
    }
}

/// A node of a type, a scope or a variable.
pub type Described = Description<Option<NodeId>, Option<NodeId>>;

/// The `DIExpression`s that are told apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expression {
    Empty,
    Dereference,
    Other,
}

/// The members of a list, with none for each that is no node.
pub fn member_nodes(nodes: &dyn Nodes, list: Option<NodeId>) -> Result<Vec<Option<NodeId>>> {
    let Some(list) = list else { return Ok(Vec::new()) };
    Ok(nodes.node(list)?.operands().iter().map(Operand::node).collect())
}

/// A reader's access to the nodes of its module.
pub trait Nodes {
    fn node(&self, id: NodeId) -> Result<Node>;

    /// All that debug information needs of a type, a scope or a variable.
    fn describe(&self, id: NodeId) -> Result<Described>;

    /// Whether the handle means this node only within the function being read.
    fn is_local(&self, _: NodeId) -> bool {
        false
    }
}

/// The kinds of attachment that are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    Debug,
    Tbaa,
    TbaaStruct,
    Range,
    Loop,
    Invariant,
    Nontemporal,
    AliasScope,
    NoAlias,
    CallAlign,
}

impl Attachment {
    #[inline]
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"tbaa" => Self::Tbaa,
            b"dbg" => Self::Debug,
            b"tbaa.struct" => Self::TbaaStruct,
            b"range" => Self::Range,
            b"llvm.loop" => Self::Loop,
            b"invariant.load" => Self::Invariant,
            b"nontemporal" => Self::Nontemporal,
            b"alias.scope" => Self::AliasScope,
            b"noalias" => Self::NoAlias,
            b"callalign" => Self::CallAlign,
            _ => return None,
        })
    }
}
