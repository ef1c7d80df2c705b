//! Metadata nodes as both readers present them, and what Heddle takes from them. Nodes are parsed on demand.

use heddle_components::debug::Description;
use heddle_components::limits;
use heddle_components::prelude::*;

use super::attributes::range_bound;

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
}

#[derive(Clone, Copy, Default)]
pub struct SourcePlace {
    pub line: u32,
    pub column: u32,
    pub scope: Option<NodeId>,
    pub inlined_at: Option<NodeId>,
}

pub enum Node {
    Tuple(Vec<Operand>),
    Location(SourcePlace),
    Subprogram { file: Option<NodeId>, name: String },
    LexicalBlock { file: Option<NodeId>, parent: Option<NodeId> },
    File { directory: String, name: String },
    Other,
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
pub fn links(nodes: &dyn Nodes, list: Option<NodeId>) -> Result<Vec<Option<NodeId>>> {
    let Some(Node::Tuple(members)) = list.map(|list| nodes.node(list)).transpose()? else { return Ok(Vec::new()) };
    Ok(members.iter().map(|member| if let Operand::Node(node) = *member { Some(node) } else { None }).collect())
}

pub trait Nodes {
    fn node(&self, id: NodeId) -> Result<Node>;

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

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Question {
    AccessType,
    TypeNode,
    Bound,
    LoopProperty,
    Scope,
    File,
}

/// What one thread has worked out about the nodes of one module.
#[derive(Default)]
pub struct Answers {
    module: FastMap<u64, (u32, u32)>,
    function: FastMap<u64, (u32, u32)>,
}

impl Answers {
    pub fn start_function(&mut self) {
        if !self.function.is_empty() {
            self.function = FastMap::default();
        }
    }
}

pub struct Interpreter<'a> {
    pub program: &'a Program,
    pub nodes: &'a dyn Nodes,
    pub answers: &'a mut Answers,
}

pub fn too_deep() -> Error {
    Error::limit(format!("a type, constant or metadata node is nested more than {} levels deep", limits::NESTING))
}

impl Interpreter<'_> {
    #[inline]
    fn cached(
        &mut self,
        id: NodeId,
        question: Question,
        answer: impl FnOnce(&mut Self, Node) -> Result<(u32, u32)>,
    ) -> Result<(u32, u32)> {
        let key = u64::from(id.0) << 8 | question as u64;
        if let Some(&known) = self.answers.module.get(&key).or_else(|| self.answers.function.get(&key)) {
            return Ok(known);
        }
        let answer = answer(self, self.nodes.node(id)?)?;
        if self.nodes.is_local(id) { &mut self.answers.function } else { &mut self.answers.module }.insert(key, answer);
        Ok(answer)
    }

    /// The scalar type of a `!tbaa` tag.
    #[inline]
    pub fn access_type(&mut self, tag: NodeId) -> Result<TbaaId> {
        let answer = self.cached(tag, Question::AccessType, |this, node| match node {
            Node::Tuple(operands) => match operands[..] {
                [Operand::Node(_), Operand::Node(access), ..] => Ok((this.type_node(access, 0)?, 0)),
                _ => Ok((this.type_node(tag, 0)?, 0)),
            },
            _ => Ok((0, 0)),
        });
        Ok(TbaaId(answer?.0))
    }

    /// 0, which says nothing, for a tree in another form than the usual one.
    fn type_node(&mut self, id: NodeId, depth: u32) -> Result<u32> {
        if depth > limits::NESTING {
            return Err(too_deep());
        }
        let answer = self.cached(id, Question::TypeNode, |this, node| {
            let Node::Tuple(operands) = node else { return Ok((0, 0)) };
            let (name, parent) = match &operands[..] {
                [Operand::Text(name)] => (name, 0),
                [Operand::Text(name), Operand::Node(parent)] | [Operand::Text(name), Operand::Node(parent), _] => {
                    match this.type_node(*parent, depth + 1)? {
                        0 => return Ok((0, 0)),
                        parent => (name, parent),
                    }
                }
                _ => return Ok((0, 0)),
            };
            Ok((this.program.tbaa.intern(TbaaNode { name: name.as_str().into(), parent: TbaaId(parent) }).0, 0))
        });
        Ok(answer?.0)
    }

    /// What a `!range` keeps a number below, or 0.
    pub fn bound(&mut self, range: NodeId) -> Result<u32> {
        let answer = self.cached(range, Question::Bound, |_, node| {
            let Node::Tuple(operands) = node else { return Ok((0, 0)) };
            let bound = |[low, high]: &[Operand; 2]| Some(range_bound(low.int()?, high.int()?)).filter(|&it| it != 0);
            Ok((operands.as_chunks().0.iter().try_fold(0, |most, pair| Some(bound(pair)?.max(most))).unwrap_or(0), 0))
        });
        Ok(answer?.0)
    }

    pub fn loop_hints(&mut self, id: NodeId) -> Result<LoopHints> {
        type Apply = fn(&mut LoopHints, u32);
        const PROPERTIES: [(&str, Apply); 7] = [
            ("llvm.loop.mustprogress", |hints, _| hints.must_progress = true),
            ("llvm.loop.unroll.disable", |hints, _| hints.unroll = Unroll::Disable),
            ("llvm.loop.unroll.enable", |hints, _| {
                if hints.unroll == Unroll::Unstated {
                    hints.unroll = Unroll::Enable;
                }
            }),
            ("llvm.loop.unroll.full", |hints, _| hints.unroll = Unroll::Full),
            ("llvm.loop.unroll.count", |hints, count| match count {
                0 => {}
                1 => hints.unroll = Unroll::Disable,
                _ => hints.unroll = Unroll::Count(count.try_into().unwrap_or(u16::MAX)),
            }),
            ("llvm.loop.unroll.runtime.disable", |hints, _| hints.no_runtime_unroll = true),
            ("llvm.loop.licm_versioning.disable", |hints, _| hints.no_versioning = true),
        ];
        let mut hints = LoopHints::default();
        let Node::Tuple(operands) = self.nodes.node(id)? else { return Ok(hints) };
        for operand in operands.iter().skip(1) {
            let Operand::Node(property) = *operand else { continue };
            let (which, number) = self.cached(property, Question::LoopProperty, |_, node| {
                let Node::Tuple(operands) = node else { return Ok((u32::MAX, 0)) };
                let [Operand::Text(name), rest @ ..] = &operands[..] else { return Ok((u32::MAX, 0)) };
                let which = PROPERTIES.iter().position(|property| property.0 == name).map_or(u32::MAX, |at| at as u32);
                Ok((which, rest.first().and_then(Operand::int).unwrap_or(0) as u32))
            })?;
            if let Some((_, apply)) = PROPERTIES.get(which as usize) {
                apply(&mut hints, number);
            }
        }
        Ok(hints)
    }

    /// The file and the function of a scope.
    pub fn scope(&mut self, id: NodeId) -> Result<(Str, Str)> {
        let answer = self.cached(id, Question::Scope, |this, mut node| {
            // rustc opens a block for every `let`, so the chain is walked without recursion.
            let mut innermost_file = None;
            for _ in 0..1 << 16 {
                match node {
                    Node::Subprogram { file, name } => {
                        let file = innermost_file.or(file).map_or(Ok(0), |file| this.file(file))?;
                        return Ok((file, this.program.strings.intern(name.into()).0));
                    }
                    Node::LexicalBlock { file, parent: Some(parent) } => {
                        innermost_file = innermost_file.or(file);
                        let key = u64::from(parent.0) << 8 | Question::Scope as u64;
                        let known = this.answers.module.get(&key).or_else(|| this.answers.function.get(&key));
                        if let Some(&(file, function)) = known {
                            return Ok((innermost_file.map_or(Ok(file), |file| this.file(file))?, function));
                        }
                        node = this.nodes.node(parent)?;
                    }
                    _ => return Ok((0, 0)),
                }
            }
            Err(Error::invalid("a debug scope lies inside itself"))
        });
        answer.map(|(file, function)| (Str(file), Str(function)))
    }

    pub fn file(&mut self, id: NodeId) -> Result<u32> {
        let answer = self.cached(id, Question::File, |this, node| {
            let Node::File { directory, name } = node else { return Ok((0, 0)) };
            let absolute = name.starts_with(['/', '\\']) || name.as_bytes().get(1) == Some(&b':');
            let path = match absolute || directory.is_empty() {
                true => name,
                false => format!("{}/{name}", directory.trim_end_matches('/')),
            };
            Ok((this.program.strings.intern(path.into()).0, 0))
        });
        Ok(answer?.0)
    }
}
