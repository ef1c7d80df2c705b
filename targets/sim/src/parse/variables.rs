//! Declarations of variables, parameters and registers, and initial values.

use std::ops::Range;

use super::Parser;
use super::lexer::{Literal, Result};
use super::names::{Name, Symbol};
use crate::FailureKind;
use crate::address::*;
use crate::program::Variable;
use crate::rounding::{Format, Rounding};
use crate::types::Type;

/// Of all the variables of a module.
const MAX_BYTES: u64 = 1 << 32;
/// That a module may declare, in all its functions.
const MAX_REGISTERS: u64 = 1 << 26;

pub struct Declaration<'t> {
    pub name: &'t str,
    pub alignment: u64,
    pub size: u64,
    /// The lengths of an array, where 0 is one that is left open.
    dimensions: Vec<u64>,
}

/// What stands before the names in a declaration.
struct Prefix {
    /// None for a texture, a surface or a sampler.
    ty: Option<Type>,
    vector: u64,
    alignment: Option<u64>,
}

impl Literal {
    /// Its bits, as a value of `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        let convert = |value: f64, format: Format| format.round(value.into(), Rounding::Nearest, false);
        match (self, ty.format()) {
            (Self::Integer(bits), _) => bits,
            (Self::Single(bits), None | Some(Format::F32)) => bits.into(),
            (Self::Single(bits), Some(format)) => convert(f32::from_bits(bits).into(), format),
            (Self::Double(value), None | Some(Format::F64)) if ty.bits != 32 => value.to_bits(),
            (Self::Double(value), format) => convert(value, format.unwrap_or(Format::F32)),
        }
    }
}

impl<'t> Parser<'t> {
    fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix { ty: None, vector: 1, alignment: None };
        let mut is_typed = false;
        let mut is_pointer = false;
        while let Some(directive) = self.lexer.directive() {
            match directive {
                "align" => match self.lexer.integer()? {
                    // After `.ptr`, it describes what is pointed to.
                    _ if is_pointer => {}
                    bytes if bytes.is_power_of_two() => prefix.alignment = Some(bytes),
                    _ => return Err(self.lexer.invalid("an alignment must be a power of two")),
                },
                "attribute" => self.lexer.skip_past(b')')?,
                "ptr" => is_pointer = true,
                "global" | "shared" | "const" | "local" if is_pointer => {}
                "v2" => prefix.vector = 2,
                "v4" => prefix.vector = 4,
                "texref" | "surfref" | "samplerref" => is_typed = true,
                _ => match Type::named(directive) {
                    Some(ty) => {
                        prefix.ty = Some(ty);
                        is_typed = true;
                    }
                    None => return Err(self.lexer.invalid(&format!("`.{directive}` is not a type"))),
                },
            }
        }
        if prefix.alignment > Some(LARGEST_ALIGNMENT) {
            return Err(self.limit("an alignment", LARGEST_ALIGNMENT));
        }
        if is_typed { Ok(prefix) } else { Err(self.lexer.expected("a type")) }
    }

    fn limit(&self, what: &str, bytes: u64) -> Box<crate::Failure> {
        self.lexer.failure(FailureKind::Limit, &format!("{what} is past the simulator's limit of {bytes} bytes"))
    }

    fn declaration(&mut self, prefix: &Prefix) -> Result<Declaration<'t>> {
        let name = self.lexer.name()?;
        let mut dimensions = Vec::new();
        while self.lexer.eat(b'[') {
            dimensions.push(if self.lexer.peek() == b']' { 0 } else { self.lexer.integer()? });
            self.lexer.expect(b']')?;
        }
        let element = prefix.ty.unwrap_or_default().bytes() as u64 * prefix.vector;
        if prefix.vector > 1 {
            dimensions.push(prefix.vector);
        }
        let size = dimensions.iter().fold(element / prefix.vector, |size, &length| size.saturating_mul(length));
        if size > MAX_BYTES {
            return Err(self.limit(name, MAX_BYTES));
        }
        Ok(Declaration { name, alignment: prefix.alignment.unwrap_or(element), size, dimensions })
    }

    pub(super) fn parameter(&mut self) -> Result<Declaration<'t>> {
        match self.lexer.directive() {
            Some("param") => self.prefix().and_then(|prefix| self.declaration(&prefix)),
            Some("reg") => Err(self.unsupported("parameters in registers")),
            _ => Err(self.lexer.expected("`.param`")),
        }
    }

    pub(super) fn registers(&mut self) -> Result<()> {
        let prefix = self.prefix()?;
        let bits = prefix.ty.filter(|_| prefix.vector == 1).map(|ty| ty.width() as u8);
        self.separated(|parser| {
            let name = parser.lexer.name()?;
            if parser.lexer.eat(b'<') {
                let count = parser.lexer.integer()?;
                parser.declared_registers = parser.declared_registers.saturating_add(count);
                if parser.declared_registers > MAX_REGISTERS {
                    let message = format!("the module declares more than {MAX_REGISTERS} registers");
                    return Err(parser.lexer.failure(FailureKind::Limit, &message));
                }
                parser.names.define_range(name, count, bits.ok_or_else(|| parser.unsupported("vector registers"))?);
                return parser.lexer.expect(b'>');
            }
            let meaning = bits.map_or(Name::Unsupported, |bits| Name::Register(parser.names.new_register(bits)));
            parser.names.define(name, meaning);
            Ok(())
        })?;
        self.lexer.expect(b';')
    }

    pub(super) fn variables(&mut self, space: Space) -> Result<()> {
        let prefix = self.prefix()?;
        let Some(ty) = prefix.ty else {
            let name = self.lexer.name()?;
            self.names.define(name, Name::Unsupported);
            return self.lexer.skip_past(b';');
        };
        self.separated(|parser| {
            let declaration = parser.declaration(&prefix)?;
            match space {
                Space::Local | Space::Frame => {
                    parser.place_in_frame(&declaration, space, space == Space::Local).map(drop)
                }
                _ => parser.variable(&declaration, space, ty),
            }
        })?;
        self.lexer.expect(b';')
    }

    /// Where it `is_addressable`, it is an object of the frame, with a gap before it.
    pub(super) fn place_in_frame(
        &mut self,
        of: &Declaration<'t>,
        space: Space,
        is_addressable: bool,
    ) -> Result<Range<u32>> {
        let mut start = self.body.frame_end.next_multiple_of(of.alignment);
        if is_addressable {
            // An odd multiple, so that it is aligned no further than it asks.
            start = (start + STACK_GAP).next_multiple_of(of.alignment) | of.alignment;
        }
        let end = start + of.size;
        let function = &mut self.body.function;
        if end > LARGEST_STACK {
            return Err(self.limit("the stack frame", LARGEST_STACK));
        }
        if is_addressable {
            function.objects.push(start as u32..end as u32);
        }
        function.frame_size = function.frame_size.max(end);
        function.frame_alignment = function.frame_alignment.max(2 * of.alignment);
        self.body.frame_end = end;
        self.names.define(of.name, Name::Symbol(Symbol { space, address: start, size: of.size }));
        Ok(start as u32..end as u32)
    }

    pub(super) fn check_slot(&self, name: &str, size: u64) -> Result<()> {
        if size > LARGEST_SLOT { Err(self.limit(name, LARGEST_SLOT)) } else { Ok(()) }
    }

    fn variable(&mut self, declaration: &Declaration<'t>, space: Space, ty: Type) -> Result<()> {
        let &Declaration { name, alignment, size, .. } = declaration;
        if space == Space::Shared && declaration.dimensions.first() == Some(&0) {
            let address = slot_start(DYNAMIC_SLOT, 0);
            self.names.define(name, Name::Symbol(Symbol { space, address, size }));
            return Ok(());
        }
        let is_global = space == Space::Global;
        let count = if is_global { self.program.globals.len() } else { self.program.slots.len() };
        let start = match self.names.get_here(name) {
            Some(Name::Symbol(declared))
                if declared.space == space && declared.address != slot_start(DYNAMIC_SLOT, 0) =>
            {
                declared.address
            }
            _ if is_global => region_start(count, alignment),
            _ if count < MAX_SLOTS => slot_start(count, alignment),
            _ => {
                let message = format!("the module has more than {MAX_SLOTS} shared and constant variables");
                return Err(self.lexer.failure(FailureKind::Limit, &message));
            }
        };
        self.names.define(name, Name::Symbol(Symbol { space, address: start, size }));
        let initial = if self.lexer.eat(b'=') { self.initialiser(declaration, ty)? } else { Vec::new() };
        let size = size.max(initial.len() as u64);
        self.variable_bytes += size;
        if self.variable_bytes > MAX_BYTES {
            return Err(self.limit("the size of the module's variables", MAX_BYTES));
        }
        if !is_global {
            self.check_slot(name, size)?;
        }
        let table = if is_global { &mut self.program.globals } else { &mut self.program.slots };
        let index = if is_global { start >> REGION_BITS } else { start >> SLOT_BITS } as usize;
        table.resize(table.len().max(index + 1), Variable::default());
        table[index] = Variable { name: name.to_owned(), space, start, size: size as usize, initial };
        Ok(())
    }

    fn initialiser(&mut self, declaration: &Declaration<'t>, ty: Type) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut depth = 0;
        let most = if declaration.size == 0 { MAX_BYTES } else { declaration.size };
        loop {
            while self.lexer.eat(b'{') {
                depth += 1;
            }
            if self.lexer.peek() != b'}' {
                bytes.extend(&u128::from(self.initial_value(ty)?).to_le_bytes()[..ty.bytes()]);
            }
            while depth > 0 && self.lexer.eat(b'}') {
                depth -= 1;
                if depth > 0 {
                    // An inner list that is short is filled with zeros.
                    let inner = declaration.dimensions.iter().skip(depth).take(8);
                    let row = inner.fold(ty.bytes() as u64, |size, &length| size.saturating_mul(length));
                    bytes.resize((bytes.len() as u64).next_multiple_of(row.clamp(1, most)).min(most + 1) as usize, 0);
                }
            }
            if bytes.len() as u64 > most {
                return Err(self.lexer.invalid(&format!("{} has too many initial values", declaration.name)));
            }
            if depth == 0 {
                return Ok(bytes);
            }
            self.lexer.expect(b',')?;
        }
    }

    fn initial_value(&mut self, ty: Type) -> Result<u64> {
        if !self.lexer.starts_literal() {
            return self.initial_address();
        }
        let value = self.lexer.literal()?.bits(ty);
        if !self.lexer.eat(b'(') {
            return Ok(value);
        }
        // A mask that picks one byte.
        let whole = if self.lexer.starts_literal() { self.lexer.integer()? } else { self.initial_address()? };
        self.lexer.expect(b')').map(|()| (whole & value).unbounded_shr(value.trailing_zeros()))
    }

    fn initial_address(&mut self) -> Result<u64> {
        let mut name = self.lexer.name()?;
        let is_generic = name == "generic" && self.lexer.eat(b'(');
        if is_generic {
            name = self.lexer.name()?;
            self.lexer.expect(b')')?;
        }
        let Some(Name::Symbol(symbol)) = self.names.get(name) else { return Err(self.undeclared(name)) };
        let window = if is_generic { symbol.space.window() } else { 0 };
        Ok((symbol.address + window).wrapping_add(self.lexer.offset()?))
    }
}
