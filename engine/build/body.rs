//! A function that is being built: its blocks of text, its parameters, and calls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{Arguments, Write};
use std::panic::Location;

use super::module::{Function, Module, Signature};
use super::value::{Definition, Owner, Type, Value};
use crate::origin::comment;

/// The body of a kernel or a function. Its methods append operations to the current block.
#[derive(Debug)]
pub struct Body<'m> {
    pub(super) module: &'m Module,
    pub(super) owner: Owner,
    pub(super) signature: Signature,
    pub(super) is_kernel: bool,
    pub(super) state: RefCell<State>,
}

#[derive(Debug)]
pub(super) struct State {
    /// The first holds what must come before all else, and leads to the second.
    pub blocks: Vec<BlockText>,
    pub current: usize,
    pub max_threads: Option<u32>,
    /// By the number of the parameter.
    pub promises: BTreeMap<usize, Promise>,
    registers: usize,
}

/// What the caller says of a pointer parameter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Promise {
    pub is_noalias: bool,
    pub alignment: Option<u32>,
}

#[derive(Debug)]
pub(super) struct BlockText {
    pub text: String,
    pub ended: bool,
    pub has_predecessor: bool,
    made_at: &'static Location<'static>,
}

impl BlockText {
    #[track_caller]
    pub fn new(has_predecessor: bool) -> Self {
        Self { text: String::new(), ended: false, has_predecessor, made_at: Location::caller() }
    }

    pub fn is_dead(&self) -> bool {
        !self.has_predecessor && self.text.is_empty()
    }
}

impl Module {
    /// Adds a kernel, whose body `build` makes. It gives back what `build` does.
    #[track_caller]
    pub fn kernel<R>(&self, name: &str, parameters: &[Type], build: impl FnOnce(&Body<'_>) -> R) -> R {
        self.claim(name);
        Body::build(self, Signature::new(name, parameters, None), true, build)
    }

    /// Gives a declared function the body that `build` makes. It gives back what `build` does.
    #[track_caller]
    pub fn define<R>(&self, function: Function, build: impl FnOnce(&Body<'_>) -> R) -> R {
        Body::build(self, self.begin_definition(function), false, build)
    }
}

impl<'m> Body<'m> {
    #[track_caller]
    fn build<R>(module: &'m Module, signature: Signature, is_kernel: bool, build: impl FnOnce(&Self) -> R) -> R {
        let blocks = vec![BlockText::new(true), BlockText::new(true)];
        let registers = signature.parameters.len();
        let state = RefCell::new(State { blocks, current: 1, max_threads: None, promises: BTreeMap::new(), registers });
        let body = Self { module, owner: Owner::new(), signature, is_kernel, state };
        let result = build(&body);
        body.finish();
        result
    }

    #[track_caller]
    fn finish(self) {
        let State { blocks, current, max_threads, promises, .. } = self.state.into_inner();
        let kind = if self.is_kernel { "ptx_kernel" } else { "internal" };
        let bound = max_threads.map(|threads| format!("\"nvvm.maxntid\"=\"{threads}\" ")).unwrap_or_default();
        let parameter = |index| {
            let Promise { is_noalias, alignment } = promises.get(&index).copied().unwrap_or_default();
            let alignment = alignment.map(|bytes| format!("align {bytes} ")).unwrap_or_default();
            format!("{}{alignment}%v{index}", if is_noalias { "noalias " } else { "" })
        };
        let place = comment(Location::caller());
        let mut text = format!("define {kind} {} {bound}{{{place}\n", self.signature.spell(parameter));
        for (number, block) in blocks.iter().enumerate() {
            let ending = match block {
                _ if number == 0 => "  br label %b1\n",
                BlockText { ended: true, .. } => "",
                _ if block.is_dead() => "  unreachable\n",
                _ if number == current && self.signature.result.is_none() => "  ret void\n",
                _ => {
                    let message = format!("a block of `{}` ends in no jump, branch or return", self.signature.name);
                    return self.module.refuse_at(block.made_at, message);
                }
            };
            let _ = write!(text, "b{number}:\n{}{ending}", block.text);
        }
        self.module.parts.borrow_mut().text += &(text + "}\n");
    }

    /// A parameter, counted from 0.
    #[track_caller]
    pub fn parameter(&self, index: usize) -> Value {
        match self.signature.parameters.get(index) {
            Some(&ty) => Value { ty, definition: Definition::Register(self.owner, index) },
            None => self.refuse(format!("there is no parameter {index}")),
        }
    }

    /// Calls a function that gives a result.
    #[track_caller]
    pub fn call(&self, function: Function, arguments: &[Value]) -> Value {
        match self.module.signature(function) {
            Some(signature) if signature.result.is_some() => self.call_signature(&signature, arguments),
            _ => self.refuse("the function gives no result, so it needs `call_void`".to_owned()),
        }
    }

    /// Calls a function for its effects alone.
    #[track_caller]
    pub fn call_void(&self, function: Function, arguments: &[Value]) {
        if let Some(signature) = self.module.signature(function) {
            self.call_signature(&signature, arguments);
        }
    }

    /// Without a result, the value that it gives means nothing.
    #[track_caller]
    fn call_signature(&self, signature: &Signature, arguments: &[Value]) -> Value {
        let given: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
        if given != signature.parameters {
            return self.refuse(format!("`{}` takes {:?}, not {given:?}", signature.name, signature.parameters));
        }
        let call = signature.spell(|index| arguments[index].bare().to_string());
        match signature.result {
            Some(ty) => self.compute(ty, arguments, format_args!("call {call}")),
            None => {
                self.append(arguments, format_args!("call {call}"));
                Value::zero(Type::BOOL)
            }
        }
    }

    /// Calls `llvm.NAME`.
    #[track_caller]
    pub(super) fn intrinsic(&self, name: &str, arguments: &[Value], result: Option<Type>) -> Value {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
        let signature = Signature::new(&format!("llvm.{name}"), &parameters, result);
        self.module.add_declaration(&signature);
        self.call_signature(&signature, arguments)
    }

    /// Notes a misuse, and gives a value to go on with.
    #[track_caller]
    pub(super) fn refuse(&self, message: String) -> Value {
        self.module.refuse(format!("in `{}`: {message}", self.signature.name));
        Value::zero(Type::BOOL)
    }

    #[track_caller]
    pub(super) fn expect(&self, value: impl Into<Value>, ty: Type) -> Value {
        let value = value.into();
        if value.ty != ty {
            self.refuse(format!("a value of type {ty} is needed, not of {}", value.ty));
        }
        value
    }

    pub(super) fn register(&self, ty: Type) -> Value {
        let registers = &mut self.state.borrow_mut().registers;
        *registers += 1;
        Value { ty, definition: Definition::Register(self.owner, *registers - 1) }
    }

    /// Appends an instruction that has a result.
    #[track_caller]
    pub(super) fn compute(&self, ty: Type, operands: &[Value], instruction: Arguments<'_>) -> Value {
        let result = self.register(ty);
        self.append(operands, format_args!("{} = {instruction}", result.bare()));
        result
    }

    /// Appends an instruction. Its comment leads from an error in compiling back to the call.
    #[track_caller]
    pub(super) fn append(&self, operands: &[Value], instruction: Arguments<'_>) {
        if operands
            .iter()
            .any(|operand| matches!(operand.definition, Definition::Register(owner, _) if owner != self.owner))
        {
            self.refuse("a value belongs to another function".to_owned());
        }
        if self.has_ended() {
            self.refuse("the current block has ended; `switch_to` another".to_owned());
        }
        let state = &mut *self.state.borrow_mut();
        let text = &mut state.blocks[state.current].text;
        let _ = writeln!(text, "  {instruction}{}", comment(Location::caller()));
    }

    /// Puts an instruction where it runs once, before all others.
    #[track_caller]
    pub(super) fn prepend(&self, instruction: Arguments<'_>) {
        let _ = writeln!(self.state.borrow_mut().blocks[0].text, "  {instruction}{}", comment(Location::caller()));
    }

    pub(super) fn has_ended(&self) -> bool {
        let state = self.state.borrow();
        state.blocks[state.current].ended
    }
}
