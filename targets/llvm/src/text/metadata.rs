//! Metadata nodes in text. A node's handle is the offset at which it is written.

use heddle_components::prelude::*;

use super::Index;
use super::cursor::Cursor;
use crate::metadata::{Described, Node, NodeId, Nodes, Operand, SourcePlace};
use crate::names::Names;

#[derive(Clone, Copy)]
pub struct TextNodes<'a> {
    pub text: &'a [u8],
    pub index: &'a Index,
    pub names: &'a Names,
}

impl Cursor<'_> {
    /// An integer that fits 64 bits with its sign, however it is written.
    fn metadata_integer(&mut self) -> Option<i64> {
        match self.peek_word() {
            b"true" => self.eat_word(b"true").then_some(1),
            b"false" => self.eat_word(b"false").then_some(0),
            word @ [b'u' | b's', b'0', b'x', ..] if word.len() < 19 => Some(self.integer_words(1)?[0] as i64),
            _ => self.signed_number(),
        }
    }

    /// Moves past `!7`, `!"text"`, `!{...}` or `!DIKind(...)`.
    pub fn skip_node(&mut self) -> Result<()> {
        self.eat_word(b"distinct");
        self.expect(b'!')?;
        match self.peek() {
            b'0'..=b'9' => self.number().map(drop),
            b'"' => self.raw_string().map(drop),
            _ => {
                self.word();
                if matches!(self.peek(), b'{' | b'(') { self.skip_group() } else { Err(self.expected("metadata")) }
            }
        }
    }
}

/// The fields of debug nodes that locations need.
#[derive(Default)]
struct Fields {
    place: SourcePlace,
    file: Option<NodeId>,
    name: String,
    linkage_name: Option<String>,
    directory: String,
}

impl TextNodes<'_> {
    /// The node that is named or written at the cursor.
    #[inline]
    pub fn reference(&self, cursor: &mut Cursor) -> Result<NodeId> {
        let start = cursor.at;
        let Some((number, end)) = cursor.digits_at(start + 1).filter(|_| cursor.peek() == b'!') else {
            return cursor.skip_node().map(|()| NodeId(start as u32));
        };
        cursor.seek(end);
        match self.index.nodes.get(number as usize).or_else(|| self.index.far_nodes.get(&number)) {
            Some(&offset @ 1..) => Ok(NodeId(offset)),
            _ => Err(cursor.error_at(start, format!("the metadata !{number} is not defined"))),
        }
    }

    /// The members of the named list at `at`.
    pub fn list(&self, at: usize) -> Result<Vec<NodeId>> {
        let Node::Tuple(members) = self.node(NodeId(at as u32))? else { return Ok(Vec::new()) };
        Ok(members.iter().filter_map(|it| if let Operand::Node(node) = *it { Some(node) } else { None }).collect())
    }

    pub(super) fn operand(&self, cursor: &mut Cursor) -> Result<Operand> {
        if cursor.rest().starts_with(b"!\"") {
            cursor.at += 1;
            return cursor.string().map(Operand::Text);
        }
        if cursor.peek() == b'!' || cursor.is_word(b"distinct") {
            return self.reference(cursor).map(Operand::Node);
        }
        if let [b'i', b'0'..=b'9', ..] = cursor.peek_word() {
            cursor.word();
            if let Some(number) = cursor.metadata_integer() {
                return Ok(Operand::Int(number));
            }
        }
        // Any other value matters only for the symbol in it, which may lie under casts.
        let start = cursor.at;
        skip_item(cursor)?;
        let mut name = Cursor { at: cursor.find(b'@', start, cursor.at)?, ..*cursor };
        if name.at >= cursor.at {
            return Ok(Operand::Other);
        }
        let at = name.at;
        self.names.find(&name.name()?).map(Operand::Global).ok_or_else(|| cursor.undeclared(at))
    }

    fn fields(&self, cursor: &mut Cursor) -> Result<Fields> {
        let mut fields = Fields::default();
        cursor.expect(b'(')?;
        while !cursor.eat(b')') {
            let label = cursor.word();
            cursor.expect(b':')?;
            match label {
                _ if cursor.eat_word(b"null") => {}
                b"line" => fields.place.line = cursor.number()? as u32,
                b"column" => fields.place.column = cursor.number()? as u32,
                b"scope" => fields.place.scope = Some(self.reference(cursor)?),
                b"inlinedAt" => fields.place.inlined_at = Some(self.reference(cursor)?),
                b"file" => fields.file = Some(self.reference(cursor)?),
                b"name" | b"filename" => fields.name = cursor.string()?,
                b"linkageName" => fields.linkage_name = Some(cursor.string()?).filter(|name| !name.is_empty()),
                b"directory" => fields.directory = cursor.string()?,
                _ => skip_item(cursor)?,
            }
            cursor.eat(b',');
        }
        Ok(fields)
    }
}

/// Moves to the comma or the bracket that ends one item of a list.
pub(super) fn skip_item(cursor: &mut Cursor) -> Result<()> {
    loop {
        match cursor.peek() {
            b',' | b'}' | b')' => return Ok(()),
            b'(' | b'[' | b'{' | b'<' => cursor.skip_group()?,
            b'"' => _ = cursor.raw_string()?,
            _ if cursor.at_end() => return Err(cursor.expected("the rest of a metadata node")),
            _ => cursor.advance(cursor.peek_word().len().max(1)),
        }
    }
}

impl Nodes for TextNodes<'_> {
    fn describe(&self, id: NodeId) -> Result<Described> {
        self.description(id)
    }

    fn node(&self, id: NodeId) -> Result<Node> {
        let mut cursor = Cursor::new(self.text, id.0 as usize);
        cursor.eat_word(b"distinct");
        cursor.expect(b'!')?;
        if cursor.eat(b'{') {
            let mut operands = Vec::new();
            while !cursor.eat(b'}') {
                if !operands.is_empty() {
                    cursor.expect(b',')?;
                }
                operands.push(self.operand(&mut cursor)?);
            }
            return Ok(Node::Tuple(operands));
        }
        let make: fn(Fields) -> Node = match cursor.word() {
            b"DILocation" => |it| Node::Location(it.place),
            b"DISubprogram" => |it| Node::Subprogram { file: it.file, name: it.linkage_name.unwrap_or(it.name) },
            b"DILexicalBlock" | b"DILexicalBlockFile" => {
                |it| Node::LexicalBlock { file: it.file, parent: it.place.scope }
            }
            b"DIFile" => |it| Node::File { directory: it.directory, name: it.name },
            _ => return Ok(Node::Other),
        };
        self.fields(&mut cursor).map(make)
    }
}
