//! Debug metadata in text beyond locations: the nodes of types, scopes and variables, and the records that use them.

use heddle_components::debug::{DebugFlags, tag};
use heddle_components::prelude::*;

use super::body::BodyReader;
use super::cursor::Cursor;
use super::metadata::{TextNodes, skip_item};
use crate::build::{Binding, DebugRecord};
use crate::model::metadata::{Described, Expression, NodeId, member_nodes};

const TAGS: &[(&str, u16)] = &[
    ("array_type", tag::ARRAY),
    ("class_type", tag::CLASS),
    ("enumeration_type", tag::ENUMERATION),
    ("member", tag::MEMBER),
    ("pointer_type", tag::POINTER),
    ("reference_type", tag::REFERENCE),
    ("structure_type", tag::STRUCTURE),
    ("typedef", tag::TYPEDEF),
    ("union_type", tag::UNION),
    ("inheritance", tag::INHERITANCE),
    ("base_type", tag::BASE),
    ("const_type", tag::CONST),
    ("variant_part", tag::VARIANT_PART),
    ("volatile_type", tag::VOLATILE),
    ("restrict_type", tag::RESTRICT),
    ("rvalue_reference_type", tag::RVALUE_REFERENCE),
    ("atomic_type", tag::ATOMIC),
];

/// DWARF's names for the encodings and the languages, in the order of their numbers from 1.
const ENCODINGS: &str = "address boolean complex_float float signed signed_char unsigned unsigned_char imaginary_float \
    packed_decimal numeric_string edited signed_fixed unsigned_fixed decimal_float UTF UCS ASCII";
const LANGUAGES: &str = "C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 \
    Fortran95 PLI ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust \
    C11 Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal - C_plus_plus_17 \
    C_plus_plus_20 C17 Fortran18";

const FLAGS: &[(&str, DebugFlags)] = &[
    ("DIFlagFwdDecl", DebugFlags::DECLARATION),
    ("DIFlagArtificial", DebugFlags::ARTIFICIAL),
    ("DIFlagStaticMember", DebugFlags::STATIC_MEMBER),
    ("DIFlagBitField", DebugFlags::BIT_FIELD),
    ("DISPFlagLocalToUnit", DebugFlags::LOCAL),
];

/// A number, or a word that is `prefix` and then one of `names`.
fn code(cursor: &mut Cursor, prefix: &str, names: &str) -> Option<i64> {
    cursor.signed_number().or_else(|| {
        let name = cursor.word().strip_prefix(prefix.as_bytes())?;
        names.split(' ').position(|known| known.as_bytes() == name).map(|at| at as i64 + 1)
    })
}

/// `DIFlagA | DIFlagB`.
fn flags(cursor: &mut Cursor) -> DebugFlags {
    let mut flags = DebugFlags::empty();
    loop {
        let word = cursor.word();
        if let Some(&(_, flag)) = FLAGS.iter().find(|(name, _)| name.as_bytes() == word) {
            flags |= flag;
        }
        if !cursor.eat(b'|') {
            return flags;
        }
    }
}

impl TextNodes<'_> {
    pub(super) fn description(&self, id: NodeId) -> Result<Described> {
        let mut cursor = self.open(id)?;
        let mut node = Described::default();
        node.tag = match cursor.word() {
            b"DICompileUnit" => tag::UNIT,
            b"DISubprogram" => tag::FUNCTION,
            b"DILexicalBlock" | b"DILexicalBlockFile" => tag::BLOCK,
            b"DILocalVariable" => tag::VARIABLE,
            b"DIBasicType" | b"DIDerivedType" | b"DICompositeType" => tag::BASE,
            b"DISubroutineType" => tag::FUNCTION_TYPE,
            b"DISubrange" => tag::SUBRANGE,
            b"DIEnumerator" => tag::ENUMERATOR,
            _ => return Ok(node),
        };
        cursor.expect(b'(')?;
        while !cursor.eat(b')') {
            let label = cursor.word();
            cursor.expect(b':')?;
            if !cursor.eat_word(b"null") {
                self.field(label, &mut cursor, &mut node)?;
            }
            skip_item(&mut cursor)?;
            cursor.eat(b',');
        }
        Ok(node)
    }

    fn field(&self, label: &[u8], cursor: &mut Cursor, node: &mut Described) -> Result<()> {
        match label {
            b"tag" => {
                let number = cursor.signed_number();
                let name = cursor.word().strip_prefix(b"DW_TAG_");
                let known =
                    TAGS.iter().find(|&&(word, tag)| name == Some(word.as_bytes()) || number == Some(tag.into()));
                node.tag = known.map_or(tag::UNSPECIFIED, |&(_, tag)| tag);
            }
            b"name" | b"producer" => node.name = cursor.string()?,
            b"linkageName" => node.linkage_name = cursor.string()?,
            b"file" => node.file = Some(self.reference(cursor)?),
            b"line" => node.line = cursor.number()? as u32,
            b"scope" if matches!(node.tag, tag::BLOCK | tag::VARIABLE) => node.parent = Some(self.reference(cursor)?),
            b"unit" | b"discriminator" if cursor.peek() == b'!' => node.parent = Some(self.reference(cursor)?),
            b"type" | b"baseType" => node.ty = Some(self.reference(cursor)?),
            b"elements" | b"types" => node.elements = member_nodes(self, Some(self.reference(cursor)?))?,
            b"size" => node.size = cursor.signed_number().unwrap_or(0) as u64,
            b"offset" => node.offset = cursor.signed_number().unwrap_or(0) as u64,
            b"arg" | b"count" | b"dwarfAddressSpace" => node.number = cursor.signed_number(),
            b"value" => {
                node.number = cursor.signed_number().or_else(|| cursor.number().ok().map(|unsigned| unsigned as i64))
            }
            b"extraData" if cursor.peek() == b'i' => node.number = self.operand(cursor)?.int(),
            b"encoding" => node.number = code(cursor, "DW_ATE_", ENCODINGS),
            b"language" => node.number = code(cursor, "DW_LANG_", LANGUAGES),
            b"emissionKind" => node.flags.set(DebugFlags::FULL, code(cursor, "", "FullDebug") == Some(1)),
            b"isLocal" => node.flags.set(DebugFlags::LOCAL, cursor.eat_word(b"true")),
            b"isUnsigned" => node.flags.set(DebugFlags::UNSIGNED, cursor.eat_word(b"true")),
            b"flags" | b"spFlags" if node.tag != tag::UNIT => node.flags |= flags(cursor),
            _ => {}
        }
        Ok(())
    }

    fn expression(&self, id: NodeId) -> Expression {
        let mut cursor = Cursor::new(self.text, id.0 as usize);
        if !(cursor.eat(b'!') && cursor.eat_word(b"DIExpression") && cursor.eat(b'(')) {
            return Expression::Other;
        }
        let expression = if cursor.eat_word(b"DW_OP_deref") { Expression::Dereference } else { Expression::Empty };
        if cursor.eat(b')') { expression } else { Expression::Other }
    }
}

impl BodyReader<'_> {
    /// The bracketed operands of `#dbg_KIND` or of a call of `llvm.dbg.KIND`, whose name starts at `name`.
    #[inline]
    pub(super) fn debug_record(&mut self, name: usize) -> Result<()> {
        if self.builder.keeps_variables { self.debug_operands(name) } else { self.parser.skip_group() }
    }

    #[cold]
    fn debug_operands(&mut self, name: usize) -> Result<()> {
        let name = Cursor::new(self.parser.text, name).name()?;
        let (Some(binding), b'(') = (Binding::named(&name), self.parser.peek()) else {
            return self.parser.skip_group();
        };
        let end = self.parser.group_end()?;
        self.parser.advance(1);
        self.parser.eat_word(b"metadata");
        let value = if self.parser.peek() == b'!' {
            self.parser.skip_node()?;
            Value::NONE
        } else {
            self.typed_value()?
        };
        let mut nodes = smallvec::SmallVec::<[NodeId; 3]>::new();
        while nodes.len() < 3 && self.parser.eat(b',') {
            self.parser.eat_word(b"metadata");
            match self.parser.peek() {
                b'!' => nodes.push(self.nodes.reference(&mut self.parser)?),
                // Up to LLVM 5, `llvm.dbg.value` had an offset here.
                _ => skip_item(&mut self.parser)?,
            }
        }
        let [variable, expression, ref location @ ..] = nodes[..] else {
            return Err(self.parser.expected("a variable and an expression"));
        };
        let record = DebugRecord { binding, expression: self.nodes.expression(expression), operand: value, variable };
        let marker = self.builder.add_debug_record(self.builder.body.order.len(), record, &self.nodes)?;
        if let &[location] = location {
            let loc = self.builder.location_of(location, &self.nodes)?;
            self.builder.set_location(marker, loc);
        }
        self.parser.seek(end);
        Ok(())
    }
}
