//! Reads the LLVM IR text that the generator writes, which has one instruction on a line. Anything else is a panic.

use std::collections::HashMap;

use num_bigint::BigInt;

use super::float;
use super::types::{Layout, Type};
use super::value::{Scalar, Value};

pub struct Module<'t> {
    pub layout: Layout,
    pub variables: Vec<Variable<'t>>,
    pub functions: HashMap<&'t str, Function<'t>>,
    /// The constants in each metadata node.
    pub nodes: HashMap<&'t str, Value>,
}

pub struct Variable<'t> {
    pub name: &'t str,
    pub is_constant: bool,
    pub ty: Type,
    pub align: u64,
    /// `None` for `undef`.
    pub bytes: Option<Vec<u8>>,
}

pub struct Function<'t> {
    /// Its result type, its parameters as operands, and its attributes as words.
    pub header: Instruction<'t>,
    pub body: Vec<Instruction<'t>>,
    /// By a label's number, where its block starts in `body`.
    pub starts: Vec<usize>,
    /// How many values and labels it names.
    pub names: usize,
    /// The stack objects that have a `lifetime.start`.
    pub start_dead: Vec<usize>,
}

/// The parts of a line, sorted by what they are.
#[derive(Default)]
pub struct Instruction<'t> {
    pub line: &'t str,
    pub result: Option<usize>,
    pub opcode: &'t str,
    /// Flags, conditions and other keywords.
    pub words: Vec<&'t str>,
    /// The types that no operand follows, such as a load's, a cast's or a call's.
    pub types: Vec<Type>,
    pub callee: &'t str,
    pub operands: Vec<Operand<'t>>,
    pub labels: Vec<usize>,
    /// Those of `extractvalue` and `insertvalue`.
    pub indices: Vec<usize>,
    pub align: Option<u64>,
    /// Each attachment's kind and node.
    pub metadata: Vec<(&'t str, &'t str)>,
}

impl Instruction<'_> {
    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub fn node(&self, kind: &str) -> Option<&str> {
        self.metadata.iter().find(|(other, _)| *other == kind).map(|(_, node)| *node)
    }
}

pub struct Operand<'t> {
    pub ty: Type,
    pub source: Source<'t>,
    pub attributes: Attributes,
}

#[derive(Default)]
pub struct Attributes {
    pub align: Option<u64>,
    pub dereferenceable: Option<u64>,
    pub byval: Option<Type>,
}

pub enum Source<'t> {
    Local(usize),
    Global(&'t str),
    Constant(Value),
}

pub fn module(text: &str) -> Module<'_> {
    let layout = Layout::parse(Layout::NVPTX);
    let mut module = Module { layout, variables: Vec::new(), functions: HashMap::new(), nodes: HashMap::new() };
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(layout) = line.strip_prefix("target datalayout = ") {
            module.layout = Layout::parse(layout.trim_matches('"'));
        } else if line.starts_with('@') {
            module.variables.push(variable(line));
        } else if let Some((name, members)) = line.strip_suffix('}').and_then(|line| line.split_once(" = !{")) {
            let mut parser = Parser::default();
            parser.start(members);
            module.nodes.insert(name, parser.members());
        } else if line.starts_with("define ") {
            let function = function(line, lines.by_ref().take_while(|line| *line != "}"));
            module.functions.insert(function.header.callee, function);
        }
    }
    module
}

fn variable(line: &str) -> Variable<'_> {
    let mut parser = Parser::default();
    parser.start(line);
    let name = parser.next();
    while !matches!(parser.next(), "global" | "constant") {}
    let ty = parser.ty().unwrap();
    let byte = |digits: &str| u8::from_str_radix(digits, 16).unwrap();
    let bytes = parser.next().strip_prefix("c\"").map(|text| text.trim_end_matches('"').split('\\').skip(1).map(byte));
    while parser.next() != "align" {}
    let is_constant = line.contains(" constant ");
    Variable { name, is_constant, ty, align: parser.number(), bytes: bytes.map(Iterator::collect) }
}

fn function<'t>(header: &'t str, lines: impl Iterator<Item = &'t str>) -> Function<'t> {
    let mut parser = Parser::default();
    let header = parser.instruction(header.trim_end_matches('{'));
    let mut body = Vec::new();
    let mut starts = Vec::new();
    for line in lines {
        if let Some(label) = line.strip_suffix(':') {
            let label = parser.name(label);
            starts.resize(starts.len().max(label + 1), usize::MAX);
            starts[label] = body.len();
            body.push(Instruction { line, opcode: "label", labels: vec![label], ..Instruction::default() });
        } else {
            body.push(parser.instruction(line));
        }
    }
    let markers = body.iter().filter(|inst| inst.callee.starts_with("@llvm.lifetime.start"));
    let marked =
        markers.filter_map(|inst| if let Source::Local(name) = inst.operands[0].source { Some(name) } else { None });
    Function { start_dead: marked.collect(), header, body, starts, names: parser.names.len() }
}

#[derive(Default)]
struct Parser<'t> {
    /// What is left of the line, with the next one last.
    tokens: Vec<&'t str>,
    names: HashMap<&'t str, usize>,
}

impl<'t> Parser<'t> {
    fn start(&mut self, line: &'t str) {
        self.tokens.clear();
        let bytes = line.as_bytes();
        let mut start = 0;
        let mut is_quoted = false;
        for at in 0..=bytes.len() {
            let byte = if at < bytes.len() { bytes[at] } else { b' ' };
            is_quoted ^= byte == b'"';
            let is_bracket = matches!(byte, b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>');
            if !is_quoted && (is_bracket || byte == b' ' || byte == b',') {
                if start < at {
                    self.tokens.push(&line[start..at]);
                }
                if is_bracket {
                    self.tokens.push(&line[at..=at]);
                }
                start = at + 1;
            }
        }
        self.tokens.reverse();
    }

    fn peek(&self, ahead: usize) -> &'t str {
        if ahead < self.tokens.len() { self.tokens[self.tokens.len() - 1 - ahead] } else { "" }
    }

    fn next(&mut self) -> &'t str {
        self.tokens.pop().expect("the line ends too early")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn number(&mut self) -> u64 {
        self.next().parse().unwrap()
    }

    fn parenthesised<R>(&mut self, read: impl FnOnce(&mut Self) -> R) -> R {
        assert!(self.eat("("));
        let result = read(self);
        assert!(self.eat(")"));
        result
    }

    fn name(&mut self, name: &'t str) -> usize {
        let next = self.names.len();
        *self.names.entry(name.trim_start_matches('%')).or_insert(next)
    }

    fn instruction(&mut self, line: &'t str) -> Instruction<'t> {
        self.start(line);
        let mut inst = Instruction { line, ..Instruction::default() };
        if self.peek(1) == "=" {
            let result = self.next();
            inst.result = Some(self.name(result));
            self.next();
        }
        inst.opcode = self.next();
        while !self.tokens.is_empty() {
            if let Some(ty) = self.ty() {
                self.after_type(ty, &mut inst);
            } else if self.eat("label") {
                let label = self.next();
                inst.labels.push(self.name(label));
            } else if self.eat("align") {
                inst.align = Some(self.number());
            } else if self.peek(0).starts_with('!') {
                inst.metadata.push((self.next(), self.next()));
            } else if matches!(inst.opcode, "extractvalue" | "insertvalue") {
                inst.indices.push(self.number() as usize);
            } else if let Some(ty) = inst.operands.last().map(|last| last.ty.clone())
                && let Some(source) = self.source(&ty)
            {
                inst.operands.push(Operand { ty, source, attributes: Attributes::default() });
            } else {
                inst.words.push(self.next());
            }
        }
        inst
    }

    fn after_type(&mut self, ty: Type, inst: &mut Instruction<'t>) {
        if inst.opcode == "phi" {
            while self.eat("[") {
                let source = self.source(&ty).unwrap();
                inst.operands.push(Operand { ty: ty.clone(), source, attributes: Attributes::default() });
                let label = self.next();
                inst.labels.push(self.name(label));
                self.next();
            }
        } else if matches!(inst.opcode, "call" | "define") && inst.callee.is_empty() {
            inst.callee = self.next();
            inst.types.push(ty);
        } else if inst.opcode == "alloca" {
            inst.types.push(ty);
        } else {
            let attributes = self.attributes();
            match self.source(&ty) {
                Some(source) => inst.operands.push(Operand { ty, source, attributes }),
                None => inst.types.push(ty),
            }
        }
    }

    fn attributes(&mut self) -> Attributes {
        let mut attributes = Attributes::default();
        loop {
            if self.eat("align") {
                attributes.align = Some(self.number());
            } else if self.eat("dereferenceable") {
                attributes.dereferenceable = Some(self.parenthesised(Self::number));
            } else if self.eat("byval") {
                attributes.byval = self.parenthesised(Self::ty);
            } else if !self.eat("noalias") && !self.eat("readonly") {
                return attributes;
            }
        }
    }

    fn ty(&mut self) -> Option<Type> {
        let token = self.peek(0);
        if matches!(token, "[" | "<") && self.peek(2) == "x" {
            self.next();
            let count = self.number();
            self.next();
            let element = Box::new(self.ty()?);
            return Some(if self.next() == "]" { Type::Array(count, element) } else { Type::Vector(count, element) });
        }
        if self.eat("{") {
            let fields = std::iter::from_fn(|| self.ty()).collect();
            self.next();
            return Some(Type::Struct(fields));
        }
        let ty = match token {
            "void" => Type::Void,
            "half" => Type::Float(16),
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            "ptr" => Type::Pointer,
            _ => Type::Int(token.strip_prefix('i')?.parse().ok()?),
        };
        self.next();
        if self.eat("addrspace") {
            self.parenthesised(Self::number);
        }
        Some(ty)
    }

    fn source(&mut self, ty: &Type) -> Option<Source<'t>> {
        if self.peek(0).starts_with('%') {
            let name = self.next();
            return Some(Source::Local(self.name(name)));
        }
        if self.peek(0).starts_with('@') {
            return Some(Source::Global(self.next()));
        }
        if self.eat("addrspacecast") {
            return self.parenthesised(|parser| {
                let from = parser.ty()?;
                let source = parser.source(&from);
                assert!(parser.eat("to") && parser.ty().is_some());
                source
            });
        }
        self.constant(ty).map(Source::Constant)
    }

    fn constant(&mut self, ty: &Type) -> Option<Value> {
        let token = self.peek(0);
        if token == "<" && self.peek(2) != "x" {
            self.next();
            let lanes = self.members();
            self.next();
            return Some(lanes);
        }
        let hexadecimal = |prefix: &str| u64::from_str_radix(token.strip_prefix(prefix)?, 16).ok();
        let scalar = match token {
            "undef" => Scalar::undef(ty.width()),
            "poison" => Scalar::poison(),
            "zeroinitializer" | "null" | "false" => Scalar::default(),
            "true" => Scalar::new(1u8),
            _ if token.starts_with("0xH") => Scalar::new(hexadecimal("0xH")?),
            _ if token.starts_with("0x") => float::encode(f64::from_bits(hexadecimal("0x")?), ty.width()),
            _ => Scalar::wrapped(BigInt::from(token.parse::<i128>().ok()?), ty.width()),
        };
        self.next();
        Some(vec![scalar; ty.scalars()])
    }

    /// A list of constants, each with its type.
    fn members(&mut self) -> Value {
        let mut scalars = Vec::new();
        while let Some(ty) = self.ty() {
            scalars.extend(self.constant(&ty).unwrap());
        }
        scalars
    }
}
