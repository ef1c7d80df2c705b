//! Running one function: its control flow, its accesses to memory and its calls.

use std::collections::HashMap;

use super::access::Access;
use super::compute;
use super::float::Mode;
use super::memory::{Byte, Memory};
use super::parse::{Function, Instruction, Module, Operand, Source};
use super::types::Layout;
use super::value::{Scalar, Value};

/// What all threads share. Every error is undefined behaviour.
pub struct Machine<'m> {
    module: &'m Module<'m>,
    layout: &'m Layout,
    addresses: HashMap<&'m str, Value>,
    pub memory: Memory,
}

/// One thread's call of a function.
pub struct Frame<'m> {
    function: &'m Function<'m>,
    mode: Mode,
    thread: usize,
    values: Vec<Value>,
    next: usize,
    /// The label of the block that is running.
    block: Option<usize>,
    stack_objects: Vec<u64>,
}

pub enum Stop<'m> {
    Returned(Value),
    /// At a call that all threads make together, with its arguments. [`Frame::resume`] follows.
    Waiting(&'m Instruction<'m>, Vec<Value>),
}

impl Frame<'_> {
    pub fn resume(&mut self, result: Value) {
        if let Some(name) = self.function.body[self.next - 1].result {
            self.values[name] = result;
        }
    }
}

impl<'m> Machine<'m> {
    pub fn new(module: &'m Module<'m>) -> Self {
        let mut machine = Self { module, layout: &module.layout, addresses: HashMap::new(), memory: Memory::default() };
        for variable in &module.variables {
            let size = module.layout.stride(&variable.ty);
            let bytes = match &variable.bytes {
                Some(bytes) => bytes.iter().copied().map(Byte::new).collect(),
                None => vec![Byte::UNDEF; size as usize],
            };
            let address = machine.memory.allocate(bytes, variable.align);
            if variable.is_constant {
                machine.memory.declare_invariant(address, size).unwrap();
            }
            machine.addresses.insert(variable.name, vec![Scalar::new(address)]);
        }
        machine
    }

    pub fn enter(&mut self, name: &str, arguments: Vec<Value>, thread: usize) -> Result<Frame<'m>, String> {
        let function = &self.module.functions[name];
        let mode = Mode {
            flushes: function.header.has(r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#),
            is_unsafe: function.header.has(r#""unsafe-fp-math"="true""#),
        };
        let values = vec![Vec::new(); function.names];
        let mut frame = Frame { function, mode, thread, values, next: 0, block: None, stack_objects: Vec::new() };
        // The parameters are the first to be named.
        for (index, (parameter, mut value)) in function.header.operands.iter().zip(arguments).enumerate() {
            let align = parameter.attributes.align.unwrap_or(1);
            if let Some(ty) = &parameter.attributes.byval {
                let bytes = self.memory.read(value[0].defined("the address")?, self.layout.stride(ty), align)?.to_vec();
                value = self.stack_object(&mut frame, bytes, align);
            } else if let Some(length) = parameter.attributes.dereferenceable {
                self.memory.read(value[0].defined("the address")?, length, align)?;
            } else if align > 1 && !value[0].defined("the address")?.is_multiple_of(align) {
                value = vec![Scalar::poison()];
            }
            frame.values[index] = value;
        }
        Ok(frame)
    }

    pub fn run(&mut self, frame: &mut Frame<'m>) -> Result<Stop<'m>, String> {
        loop {
            let inst = &frame.function.body[frame.next];
            frame.next += 1;
            if let Some(stop) = self.step(frame, inst).map_err(|why| format!("{why}\n  at{}", inst.line))? {
                return Ok(stop);
            }
        }
    }

    fn step(&mut self, frame: &mut Frame<'m>, inst: &'m Instruction<'m>) -> Result<Option<Stop<'m>>, String> {
        if inst.opcode == "label" {
            self.enter_block(frame, inst.labels[0]);
            return Ok(None);
        }
        if inst.opcode == "alloca" {
            let address = self.alloca(frame, inst);
            frame.resume(address);
            return Ok(None);
        }
        let Self { addresses, memory, layout, .. } = self;
        let values: Vec<_> = inst.operands.iter().map(|operand| value_of(operand, &frame.values, addresses)).collect();
        let owned = || values.iter().map(|value| value.to_vec()).collect::<Vec<_>>();
        let mut access = Access { memory, layout, inst, values: &values };
        let result = match inst.opcode {
            "br" | "switch" => {
                frame.next = frame.function.starts[successor(inst, &values)?];
                return Ok(None);
            }
            "ret" => {
                frame.stack_objects.iter().for_each(|&address| memory.set_alive(address, false));
                return Ok(Some(Stop::Returned(values.concat())));
            }
            "getelementptr" => vec![access.element_pointer()],
            "load" => access.load(self.module)?,
            "store" => access.store()?,
            "atomicrmw" | "cmpxchg" => access.atomic()?,
            "call" => match inst.callee.strip_prefix("@llvm.").map(without_types) {
                None => {
                    let arguments = owned();
                    self.call(inst, arguments, frame.thread)?
                }
                Some("nvvm.read.ptx.sreg.tid.x") => vec![Scalar::new(frame.thread)],
                Some(name) if name.starts_with("nvvm.") => return Ok(Some(Stop::Waiting(inst, owned()))),
                Some("assume") if values[0][0].defined("the assumption")? == 1 => Vec::new(),
                Some("assume") => return Err("the assumption is false".to_owned()),
                Some(name @ ("lifetime.start" | "lifetime.end")) => {
                    memory.set_alive(values[0][0].defined("the address")?, name == "lifetime.start");
                    Vec::new()
                }
                Some(name @ ("memset" | "memcpy" | "memmove")) => access.block_operation(name)?,
                Some(name) => compute::intrinsic(name, inst, &values, frame.mode)?,
            },
            _ => compute::instruction(inst, &values, layout, frame.mode)?,
        };
        frame.resume(result);
        Ok(None)
    }

    /// All phis read their operands before any is set.
    fn enter_block(&self, frame: &mut Frame, label: usize) {
        let phis = frame.function.body[frame.next..].iter().take_while(|inst| inst.opcode == "phi");
        let incoming = |phi: &Instruction| {
            let edge = phi.labels.iter().position(|&from| Some(from) == frame.block).expect("a phi lacks an edge");
            (phi.result.unwrap(), value_of(&phi.operands[edge], &frame.values, &self.addresses).to_vec())
        };
        for (name, value) in phis.map(incoming).collect::<Vec<_>>() {
            frame.values[name] = value;
            frame.next += 1;
        }
        frame.block = Some(label);
    }

    fn stack_object(&mut self, frame: &mut Frame, bytes: Vec<Byte>, align: u64) -> Value {
        let address = self.memory.allocate(bytes, align);
        frame.stack_objects.push(address);
        vec![Scalar::new(address)]
    }

    /// An object that has a `lifetime.start` is dead until that runs.
    fn alloca(&mut self, frame: &mut Frame, inst: &Instruction) -> Value {
        let ty = &inst.types[0];
        let bytes = vec![Byte::UNDEF; self.layout.stride(ty) as usize];
        let address = self.stack_object(frame, bytes, inst.align.unwrap_or_else(|| self.layout.align(ty)));
        if frame.function.start_dead.contains(&inst.result.unwrap()) {
            self.memory.set_alive(*frame.stack_objects.last().unwrap(), false);
        }
        address
    }

    /// A call through another type passes the same bits. LLVM leaves that to the target.
    fn call(&mut self, inst: &Instruction, arguments: Vec<Value>, thread: usize) -> Result<Value, String> {
        let header = &self.module.functions[inst.callee].header;
        let types = inst.operands.iter().zip(&header.operands);
        let pass = |(value, (given, taken)): (&Value, (&Operand, &Operand))| {
            compute::reinterpret(self.layout, value, &given.ty, &taken.ty)
        };
        let arguments = arguments.iter().zip(types).map(pass).collect();
        let mut frame = self.enter(inst.callee, arguments, thread)?;
        match self.run(&mut frame)? {
            Stop::Returned(value) => Ok(compute::reinterpret(self.layout, &value, &header.types[0], &inst.types[0])),
            Stop::Waiting(..) => panic!("threads can meet only in the kernel itself"),
        }
    }
}

fn value_of<'v>(operand: &'v Operand, locals: &'v [Value], addresses: &'v HashMap<&str, Value>) -> &'v [Scalar] {
    match &operand.source {
        Source::Local(name) => &locals[*name],
        Source::Global(name) => &addresses[name],
        Source::Constant(value) => value,
    }
}

/// An intrinsic's name, up to a suffix such as `.v2i32` or `.p0`.
fn without_types(name: &str) -> &str {
    let is_type = |&(dot, _): &(usize, &str)| name.as_bytes().get(dot + 2).is_some_and(u8::is_ascii_digit);
    &name[..name.match_indices('.').find(is_type).map_or(name.len(), |(dot, _)| dot)]
}

fn successor(inst: &Instruction, values: &[&[Scalar]]) -> Result<usize, String> {
    let Some(chosen) = values.first() else { return Ok(inst.labels[0]) };
    let number = chosen[0].defined("the condition")?;
    if inst.opcode == "br" {
        return Ok(if number != 0 { inst.labels[0] } else { inst.labels[1] });
    }
    let (&default, case_labels) = inst.labels.split_first().unwrap();
    let case = values[1..].iter().position(|case| case == chosen);
    Ok(case.map_or(default, |case| case_labels[case]))
}
