//! A printed function as the allocator sees it: blocks of statements, each with the registers that it names.

use std::ops::Range;

use heddle_components::id;
use heddle_components::prelude::*;

use crate::emit::{Listing, Mention};
use crate::kind::{Class, Register};

id!(
    /// A register that is not a predicate, and so a live range.
    Variable
);

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// Where its name is in the text.
    pub at: u32,
    pub length: u8,
    pub variable: Variable,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads its operands, and then writes its results.
    Plain,
    /// It may write a result before it has read every operand.
    Early,
    /// The same, and its results arrive later, so they must not be stored in between.
    Asynchronous,
    /// From its second operand to its first.
    Copy,
    /// It sets one register to something that never changes.
    Constant,
    /// Such a statement, repeated where its result is needed.
    Recompute,
    /// Such a statement, left out.
    Dropped,
    /// To or from this offset in the spill area.
    Spill(u32),
    Reload(u32),
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub role: Role,
    /// The index in the original code of the statement that this is, repeats or serves.
    pub origin: u32,
    pub text: Range<u32>,
    pub operands: Range<u32>,
}

impl Statement {
    #[inline]
    pub fn writes_early(&self) -> bool {
        matches!(self.role, Role::Early | Role::Asynchronous)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub statements: Vec<Statement>,
    pub operands: Vec<Operand>,
    /// The statements of each block. The first is the entry.
    pub blocks: Vec<Range<usize>>,
    pub predecessors: Lists<Block, Block>,
    /// How many backward edges, to different blocks, span each block.
    pub depths: Vec<u32>,
    pub classes: Table<Variable, Class>,
    /// Of each variable that carries a spilled one for a while, which that is; of any other, itself.
    pub owners: Table<Variable, Variable>,
    pub spill_bytes: u32,
}

impl Code {
    #[inline]
    pub fn operands_of(&self, statement: &Statement) -> &[Operand] {
        &self.operands[statement.operands.start as usize..statement.operands.end as usize]
    }

    /// What a statement writes, or else what it reads, with repeats.
    #[inline]
    pub fn named(&self, statement: &Statement, written: bool) -> impl Iterator<Item = Variable> {
        self.operands_of(statement)
            .iter()
            .filter(move |operand| operand.writes == written)
            .map(|operand| operand.variable)
    }

    pub fn variable_count(&self) -> usize {
        self.classes.0.len()
    }

    /// How many 32-bit units a variable takes.
    #[inline]
    pub fn width(&self, variable: Variable) -> u32 {
        self.classes[variable].bits().div_ceil(32)
    }

    pub fn add_variable(&mut self, class: Class, owner: Option<Variable>) -> Variable {
        let variable = Variable::new(self.variable_count());
        self.classes.0.push(class);
        self.owners.0.push(owner.unwrap_or(variable));
        variable
    }

    pub fn set_edges(&mut self, edges: &[(Block, Block)]) {
        self.predecessors.fill(self.blocks.len(), edges);
        let mut steps = vec![0i32; self.blocks.len() + 1];
        for header in 0..self.blocks.len() {
            if let Some(latch) = self.predecessors.of(Block::new(header)).iter().max().filter(|it| it.index() >= header)
            {
                steps[header] += 1;
                steps[latch.index() + 1] -= 1;
            }
        }
        let running = |depth: &mut i32, step: &i32| {
            *depth += step;
            Some(*depth as u32)
        };
        self.depths = steps.iter().scan(0, running).collect();
    }

    /// Reads back what `emit` printed. Its own instructions have one to a line, with the result first; the registers
    /// of intrinsics and assembly are in the listing.
    pub fn read(text: &[u8], listing: &Listing) -> Self {
        let mut reader = Reader {
            text,
            code: Code::default(),
            variables: Vec::new(),
            labels: FastMap::default(),
            jumps: Vec::new(),
        };
        reader.code.blocks.push(0..0);
        let (mut at, end, mut verbatim) = (listing.body, text.len() - "}\n".len(), listing.verbatim.iter().peekable());
        let mut edges = Vec::new();
        let (mut falls_through, mut has_jumped) = (true, false);
        while at < end {
            let line = &text[at..at + memchr::memchr(b'\n', &text[at..end]).map_or(end - at, |length| length + 1)];
            let is_label = line.starts_with(b"$") && line.ends_with(b":\n");
            if is_label || has_jumped {
                let (next, start) = (Block::new(reader.code.blocks.len()), reader.code.statements.len());
                edges.extend(falls_through.then_some((next, Block(next.0 - 1))));
                reader.labels.extend(is_label.then(|| (&line[..line.len() - 2], next)));
                reader.code.blocks.push(start..start);
                (falls_through, has_jumped) = (true, false);
            }
            let (first, start) = (reader.code.operands.len(), at);
            let role = if let Some(piece) = verbatim.next_if(|piece| piece.text.start + listing.body == at) {
                at = piece.text.end + listing.body;
                listing.mentions[piece.mentions.clone()]
                    .iter()
                    .for_each(|mention| reader.mention(mention, listing.body));
                let has = |word: &str| memchr::memmem::find(&text[start..at], word.as_bytes()).is_some();
                match () {
                    _ if has("wgmma.mma_async") || has("tcgen05.ld") => Role::Asynchronous,
                    _ if piece.is_asm => Role::Early,
                    _ => Role::Plain,
                }
            } else if line.starts_with(b"\t{ ") {
                at = reader.scope(at);
                Role::Early
            } else {
                at += line.len();
                (has_jumped, falls_through) = reader.jump(line);
                reader.instruction(start, line)
            };
            reader.finish_statement(role, start..at, first);
        }
        edges.extend(reader.jumps.iter().filter_map(|&(label, from)| Some((*reader.labels.get(label)?, from))));
        reader.code.set_edges(&edges);
        reader.code
    }
}

struct Reader<'t> {
    text: &'t [u8],
    code: Code,
    /// By `Register::index`.
    variables: Vec<Option<Variable>>,
    labels: FastMap<&'t [u8], Block>,
    jumps: Vec<(&'t [u8], Block)>,
}

impl<'t> Reader<'t> {
    fn operand(&mut self, at: usize, register: Register, writes: bool) {
        if register.class() != Class::Pred {
            self.variables.resize(self.variables.len().max(register.index() + 1), None);
            let variable =
                *self.variables[register.index()].get_or_insert_with(|| self.code.add_variable(register.class(), None));
            let length = Register::prefix(register.class()).1 as u8 + register.number().max(1).ilog10() as u8 + 1;
            self.code.operands.push(Operand { at: at as u32, length, variable, writes });
        }
    }

    /// A register that a statement uses without naming it has no length in the text.
    fn mention(&mut self, mention: &Mention, body: usize) {
        let count = self.code.operands.len();
        self.operand(mention.at.unwrap_or(0) + body, mention.register, mention.writes);
        if let Some(operand) = self.code.operands.get_mut(count).filter(|_| mention.at.is_none()) {
            operand.length = 0;
        }
    }

    fn finish_statement(&mut self, role: Role, text: Range<usize>, first: usize) {
        let (origin, operands) = (self.code.statements.len() as u32, first as u32..self.code.operands.len() as u32);
        self.code.statements.push(Statement { role, origin, text: text.start as u32..text.end as u32, operands });
        self.code.blocks.last_mut().into_iter().for_each(|block| block.end += 1);
    }

    /// Notes where a line jumps to. Returns whether it ends its block, and whether control can go on after it.
    fn jump(&mut self, line: &'t [u8]) -> (bool, bool) {
        let is_guarded = line.starts_with(b"\t@");
        let is_table = line.starts_with(b"$") && !line.ends_with(b":\n");
        if is_guarded || is_table || line.starts_with(b"\tbra") {
            let labels = line[1..].split(|byte| b" ,;".contains(byte)).filter(|word| word.starts_with(b"$"));
            let block = Block::new(self.code.blocks.len() - 1);
            self.jumps.extend(labels.map(|label| (label, block)));
        }
        let leaves = [&b"\tbra"[..], b"\tbrx", b"\tret;", b"\texit;"].iter().any(|start| line.starts_with(start));
        (leaves || is_guarded, !leaves)
    }

    /// Adds the registers of one line.
    fn instruction(&mut self, start: usize, line: &[u8]) -> Role {
        let starts = |word: &str| line[1..].starts_with(word.as_bytes());
        let mut writes = !(starts("st.") || starts("brx") || starts("call"));
        let (first, mut depth, mut special) = (self.code.operands.len(), 0, false);
        for (index, &byte) in line.iter().enumerate() {
            match byte {
                b'{' if line[index + 1] == b'%' => depth += 1,
                b'}' => depth = 0,
                b',' if depth == 0 => writes = false,
                b'%' => match Register::parse(&line[index..]) {
                    Some(register) => {
                        special |= register.class() == Class::Pred;
                        self.operand(start + index, register, writes);
                    }
                    None => special |= !line.starts_with(b"\tmov"),
                },
                _ => {}
            }
        }
        let is_whole = !special && !line.contains(&b'{');
        match &self.code.operands[first..] {
            [_, _] if is_whole && starts("mov.") => Role::Copy,
            [_] if is_whole && starts("mov.") => Role::Constant,
            [_] if starts("ld.param") && memchr::memmem::find(line, b"[$retval").is_none() => Role::Constant,
            _ => Role::Plain,
        }
    }

    /// Adds the registers of a pattern that has labels of its own. Returns where it ends.
    fn scope(&mut self, mut at: usize) -> usize {
        let first = self.code.operands.len();
        for line in self.text[at..].split_inclusive(|&byte| byte == b'\n') {
            self.instruction(at, line);
            at += line.len();
            if line == b"\t}\n" {
                break;
            }
        }
        // What it has written, it does not take from outside. Its result comes last, whatever register that shares.
        let operands = &mut self.code.operands[first..];
        for index in 0..operands.len() {
            let variable = operands[index].variable;
            operands[index].writes |=
                operands[..index].iter().any(|earlier| earlier.variable == variable && earlier.writes);
        }
        at
    }
}
