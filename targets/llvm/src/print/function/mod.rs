//! A function's body. Parameters are `%p0` on, values `%v1` on and blocks `b0` on, in the order of printing.
//!
//! An operation that LLVM lacks takes several lines, or steps, whose results are named `%v1.0`, `%v1.1` and so on.

mod aggregates;
mod calls;
mod instructions;
mod memory;

use heddle_components::prelude::*;

use super::Printer;
use super::syntax::{linkage, when};

struct Writer<'a, 'p> {
    module: &'a mut Printer<'p>,
    body: &'a Body,
    signature: &'p Signature,
    /// By value: its name, or the constant that it is.
    names: Vec<String>,
    /// The instruction being written, and the right-hand sides of its lines so far.
    current: Value,
    steps: Vec<String>,
    /// How many edges lead from one block to another.
    edges: FastMap<(Block, Block), usize>,
    /// By `Loc`.
    locations: Vec<String>,
    /// By header.
    loop_nodes: FastMap<Block, String>,
    /// By value; empty unless it is to be written.
    pressure: &'a [u64],
    text: String,
}

pub(super) fn print(module: &mut Printer, symbol: SymbolId, body: &Body, pressure: &[u64]) -> String {
    let program = module.program;
    let Some(info) = program.function(symbol) else { return String::new() };
    let locations = module.metadata.locations(program, &program.symbols[symbol].name, &body.locations);
    let mut writer = Writer {
        module,
        body,
        signature: &program.signatures[info.signature],
        names: Vec::new(),
        current: Value::NONE,
        steps: Vec::new(),
        edges: FastMap::default(),
        locations: locations.nodes,
        loop_nodes: FastMap::default(),
        pressure,
        text: String::new(),
    };
    writer.name_values();
    writer.blocks();
    let params: Vec<_> = (0..info.params.len()).map(|index| writer.incoming_name(index)).collect();
    let header = writer.module.header(symbol, info, &params);
    format!(
        "define {}{header}{} {{\n{}}}\n",
        linkage(program.symbols[symbol].linkage),
        locations.attachment,
        writer.text
    )
}

fn is_lifetime_marker(inst: &Inst) -> bool {
    matches!(inst.op, Op::LifetimeStart | Op::LifetimeEnd)
}

impl Writer<'_, '_> {
    fn name_values(&mut self) {
        let body = self.body;
        for (index, inst) in body.insts.iter().enumerate() {
            let name = match inst.op {
                Op::Param => format!("%p{}", inst.imm),
                Op::Const => self.module.types.number(inst.ty, inst.bits()),
                Op::Zero => "zeroinitializer".to_owned(),
                Op::Global => self.module.address(inst.symbol(), inst.ty),
                _ => aggregates::wide_constant(body, Value::new(index)).unwrap_or_else(|| "undef".to_owned()),
            };
            self.names.push(name);
        }
        let in_blocks = (0..body.blocks.len()).flat_map(|block| body.values_of(Block::new(block)));
        let mut number = 0;
        for &value in self.allocas().iter().chain(in_blocks) {
            if body[value].ty != Type::VOID && self.name(value) == "undef" {
                number += 1;
                self.names[value.index()] = format!("%v{number}");
            }
        }
    }

    fn allocas(&self) -> Vec<Value> {
        (0..self.body.insts.len()).map(Value::new).filter(|&value| self.body[value].op == Op::Alloca).collect()
    }

    /// A parameter whose pointer has been narrowed comes in under another name, and is cast to its own.
    fn is_narrowed(&self, param: usize) -> bool {
        self.body[Value::param(param)].ty != self.signature.params[param].ty
    }

    fn incoming_name(&self, param: usize) -> String {
        format!("%p{param}{}", when(self.is_narrowed(param), ".in"))
    }

    fn blocks(&mut self) {
        let body = self.body;
        let blocks = (0..body.blocks.len()).map(Block::new).filter(|&block| !body.values_of(block).is_empty());
        for block in blocks.clone() {
            let terminator = body.values_of(block).last().copied().unwrap_or_default();
            for &target in body[terminator].blocks(&body.pool) {
                *self.edges.entry((block, target)).or_default() += 1;
            }
        }
        let keeps_markers = self.can_write_lifetime_markers();
        for block in blocks {
            self.text += &format!("{}b{}:\n", when(block != Block::ENTRY, "\n"), block.0);
            if block == Block::ENTRY {
                self.prologue();
            }
            for &value in body.values_of(block) {
                let inst = &body[value];
                let is_inline_constant = inst.op == Op::Pack && !self.name(value).starts_with('%');
                if is_inline_constant || inst.op == Op::Declare || (is_lifetime_marker(inst) && !keeps_markers) {
                    continue;
                }
                self.current = value;
                self.instruction(inst, block);
                if inst.op.is_terminator() {
                    self.attach_loop_hints(inst, block);
                }
                self.flush();
            }
        }
    }

    /// LLVM allows them only on an alloca itself, and leaving out just some would change the meaning of the rest.
    fn can_write_lifetime_markers(&self) -> bool {
        self.body.insts.iter().filter(|inst| is_lifetime_marker(inst)).all(|marker| {
            let object = &self.body[marker.args[0]];
            object.op == Op::Alloca && object.ty == self.module.types.pointer(object.ty.space())
        })
    }

    /// The values that are in no block in Heddle, but must be in LLVM.
    fn prologue(&mut self) {
        for (index, param) in self.signature.params.iter().enumerate() {
            if self.is_narrowed(index) {
                let from = self.ty(param.ty);
                let to = self.ty(self.body[Value::param(index)].ty);
                self.text += &format!("  %p{index} = addrspacecast {from} {} to {to}\n", self.incoming_name(index));
            }
        }
        for value in self.allocas() {
            self.current = value;
            self.alloca(&format!("[{} x i8]", self.body[value].imm), &self.body[value]);
            self.flush();
        }
    }

    /// Heddle keeps a loop's hints on its header, and LLVM on each branch back to it.
    fn attach_loop_hints(&mut self, terminator: &Inst, block: Block) {
        let hints = |header: Block| self.body.blocks[header.index()].hints;
        let targets = terminator.blocks(&self.body.pool).iter().copied();
        let innermost = targets.filter(|&target| target <= block && hints(target) != LoopHints::default()).max();
        if let Some(header) = innermost
            && let Some(step) = self.steps.last_mut()
        {
            let node = self.loop_nodes.entry(header).or_insert_with(|| self.module.metadata.loop_hints(hints(header)));
            *step += &format!(", !llvm.loop {node}");
        }
    }

    /// Adds a line to the current instruction, and gives the name by which later lines can use it.
    fn step(&mut self, text: String) -> String {
        self.steps.push(text);
        self.step_name(self.steps.len() - 1)
    }

    fn step_name(&self, index: usize) -> String {
        match &self.names[self.current.index()] {
            name if name.starts_with('%') => format!("{name}.{index}"),
            _ => format!("%t{}.{index}", self.text.len()),
        }
    }

    /// Writes the steps of the current instruction. The last one gives its result.
    fn flush(&mut self) {
        let suffix = self.line_suffix();
        let steps = std::mem::take(&mut self.steps);
        let Some((last, earlier)) = steps.split_last() else { return };
        let mut lines = String::new();
        for (index, step) in earlier.iter().enumerate() {
            lines += &format!("  {} = {step}{suffix}\n", self.step_name(index));
        }
        if self.body[self.current].ty == Type::VOID {
            lines += &format!("  {last}{suffix}\n");
        } else {
            lines += &format!("  {} = {last}{suffix}\n", self.name(self.current));
        }
        self.text += &lines;
    }

    /// The location and the register pressure of the current instruction.
    fn line_suffix(&self) -> String {
        let op = self.body[self.current].op;
        let loc = self.body.loc(self.current);
        let mut suffix = String::new();
        // LLVM demands a location on every call in a function that has any.
        if (loc != Loc(0) || op == Op::Call)
            && let Some(node) = self.locations.get(loc.index())
        {
            suffix += &format!(", !dbg {node}");
        }
        if !op.is_floating()
            && let Some(live) = self.pressure.get(self.current.index())
        {
            suffix += &format!(" ; live {live}");
        }
        suffix
    }

    fn ty(&self, ty: Type) -> String {
        self.module.types.spell(ty)
    }

    fn name(&self, value: Value) -> &str {
        &self.names[value.index()]
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", self.ty(self.body[value].ty), self.name(value))
    }

    fn typed_list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(value)).collect::<Vec<_>>().join(", ")
    }
}
