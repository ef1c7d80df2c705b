//! Metadata nodes in text. A node's handle is the offset at which it is written.

use heddle_components::prelude::*;

use super::cursor::Cursor;
use super::index::Index;
use crate::model::metadata::{Described, Node, NodeId, Nodes, Operand, SourceLocation};
use crate::model::names::Names;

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
    location: SourceLocation,
    file: Option<NodeId>,
    name: String,
    linkage_name: Option<String>,
    directory: String,
}

impl TextNodes<'_> {
    /// The node that is named or written at the cursor.
    #[inline(always)]
    pub fn reference(&self, cursor: &mut Cursor) -> Result<NodeId> {
        let start = cursor.at;
        let digits = if cursor.peek() == b'!' { cursor.digits_at(start + 1) } else { None };
        let Some((number, end)) = digits else {
            cursor.skip_node()?;
            return Ok(NodeId(start as u32));
        };
        cursor.seek(end);
        match self.index.nodes.get(number as usize).or_else(|| self.index.far_nodes.get(&number)) {
            Some(&offset) if offset != 0 => Ok(NodeId(offset)),
            _ => Err(cursor.error_at(start, format!("the metadata !{number} is not defined"))),
        }
    }

    /// A cursor on what follows the node's `!`.
    pub(super) fn open(&self, id: NodeId) -> Result<Cursor<'_>> {
        let mut cursor = Cursor::new(self.text, id.0 as usize);
        cursor.eat_word(b"distinct");
        cursor.expect(b'!')?;
        Ok(cursor)
    }

    /// The operands that follow the `{` of a tuple.
    fn operands(&self, cursor: &mut Cursor) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        while !cursor.eat(b'}') {
            if !operands.is_empty() {
                cursor.expect(b',')?;
            }
            operands.push(self.operand(cursor)?);
        }
        Ok(operands)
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
        name.entry(self.names).map(Operand::Global)
    }

    fn fields(&self, cursor: &mut Cursor) -> Result<Fields> {
        let mut fields = Fields::default();
        cursor.expect(b'(')?;
        while !cursor.eat(b')') {
            let label = cursor.word();
            cursor.expect(b':')?;
            match label {
                _ if cursor.eat_word(b"null") => {}
                b"line" => fields.location.line = cursor.number()? as u32,
                b"column" => fields.location.column = cursor.number()? as u32,
                b"scope" => fields.location.scope = Some(self.reference(cursor)?),
                b"inlinedAt" => fields.location.inlined_at = Some(self.reference(cursor)?),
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
            _ => cursor.skip_word_or_mark(),
        }
    }
}

impl Nodes for TextNodes<'_> {
    fn describe(&self, id: NodeId) -> Result<Described> {
        self.description(id)
    }

    fn node(&self, id: NodeId) -> Result<Node> {
        let mut cursor = self.open(id)?;
        if cursor.eat(b'{') {
            return self.operands(&mut cursor).map(Node::Tuple);
        }
        Ok(match cursor.word() {
            b"DILocation" => Node::Location(self.fields(&mut cursor)?.location),
            b"DISubprogram" => {
                let Fields { file, name, linkage_name, .. } = self.fields(&mut cursor)?;
                Node::Subprogram { file, name: linkage_name.unwrap_or(name) }
            }
            b"DILexicalBlock" | b"DILexicalBlockFile" => {
                let Fields { file, location, .. } = self.fields(&mut cursor)?;
                Node::LexicalBlock { file, parent: location.scope }
            }
            b"DIFile" => {
                let Fields { directory, name, .. } = self.fields(&mut cursor)?;
                Node::File { directory, name }
            }
            _ => Node::Other,
        })
    }
}
