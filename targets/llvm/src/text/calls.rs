//! The syntax of `call` and `invoke`.

use heddle_components::prelude::*;

use super::body::BodyReader;
use super::cursor::Cursor;
use crate::build::{Assembly, CallSite, Callee, is_ignored};
use crate::model::attributes::{FunctionAttributes, FunctionFlags};
use crate::model::metadata::Operand;
use crate::model::opcodes::{binary_op, cast_op};

impl BodyReader<'_> {
    pub(super) fn call(&mut self) -> Result<Value> {
        if self.lifetime_marker()? {
            return Ok(Value::NONE);
        }
        let flags = self.parser.flags() & Flags::FAST;
        let result = self.parser.result()?;
        let fixed = if self.parser.peek() == b'(' { self.parser.fixed_parameters()? } else { None };
        let name = self.parser.at;
        let Some(callee) = self.callee()? else {
            self.debug_record(name)?;
            self.call_attributes()?;
            return Ok(Value::NONE);
        };
        self.arguments()?;
        let function_flags = self.call_attributes()?;
        let mut site = CallSite { result, arguments: &mut self.buffers.arguments, fixed, flags, function_flags };
        self.builder.call(callee, &mut site)
    }

    /// Takes in the call if it marks a lifetime just as clang writes that, which half of its calls do.
    #[inline(always)]
    fn lifetime_marker(&mut self) -> Result<bool> {
        let op = if self.parser.eat_exactly(b"void @llvm.lifetime.start.p0(ptr %") {
            Op::LifetimeStart
        } else if self.parser.eat_exactly(b"void @llvm.lifetime.end.p0(ptr %") {
            Op::LifetimeEnd
        } else {
            return Ok(false);
        };
        self.parser.at -= "%".len();
        let object = self.local_value(Type::PTR)?;
        self.parser.expect(b')')?;
        self.call_attributes()?;
        self.builder.mark_lifetime(op, object);
        Ok(true)
    }

    /// Nothing unwinds on a GPU, so this is a call and a branch.
    pub(super) fn invoke(&mut self) -> Result<Value> {
        let result = self.call()?;
        self.parser.expect_word(b"to")?;
        let normal = self.target()?;
        self.parser.expect_word(b"unwind")?;
        self.target()?;
        self.builder.terminate(Inst::br(normal));
        Ok(result)
    }

    /// `None` for an intrinsic whose calls are skipped.
    #[inline(always)]
    fn callee(&mut self) -> Result<Option<Callee>> {
        let parser = &mut self.parser;
        if parser.peek() != b'@' {
            if parser.eat_word(b"asm") {
                return Ok(Some(Callee::Assembly(parser.assembly()?)));
            }
            return Ok(Some(Callee::Pointer(self.value(Type::PTR)?)));
        }
        let start = parser.at;
        let name = parser.name()?;
        if is_ignored(&name) {
            return Ok(None);
        }
        match parser.input.contents().names.find(&name) {
            Some(entry) => Ok(Some(Callee::Entry(entry))),
            None if name.starts_with(b"llvm.") => Ok(Some(Callee::Undeclared(String::from_utf8_lossy(&name).into()))),
            None => Err(parser.undeclared(start)),
        }
    }

    /// Reads the list at the cursor into the buffers.
    #[inline(always)]
    fn arguments(&mut self) -> Result<()> {
        self.parser.expect(b'(')?;
        self.buffers.arguments.clear();
        if self.parser.eat(b')') {
            return Ok(());
        }
        loop {
            if self.parser.peek() == b'm' && self.parser.eat_word(b"metadata") {
                self.metadata_argument()?;
            } else {
                let param = self.parser.param()?;
                let value = self.value(param.ty)?;
                self.buffers.arguments.push(value, param);
            }
            if self.parser.eat(b')') {
                return Ok(());
            }
            self.parser.expect(b',')?;
        }
    }

    /// What follows `metadata` among the arguments of a call.
    #[cold]
    fn metadata_argument(&mut self) -> Result<()> {
        if let Operand::Text(word) = self.nodes.operand(&mut self.parser)? {
            self.buffers.arguments.words.push(word);
        }
        Ok(())
    }

    /// What follows the arguments. Operand bundles hold only hints, and are skipped.
    #[inline(always)]
    fn call_attributes(&mut self) -> Result<FunctionFlags> {
        let parser = &mut self.parser;
        let mut flags = FunctionFlags::empty();
        loop {
            match parser.peek() {
                b'#' if parser.byte(parser.at + 1).is_ascii_digit() => {
                    if let Some(group) = parser.group()? {
                        flags |= group.flags;
                    }
                }
                b'[' => parser.skip_group()?,
                b'a'..=b'z' | b'"' if parser.is_call_attribute() => {
                    let mut attributes = FunctionAttributes::default();
                    parser.function_attribute(&mut attributes)?;
                    flags |= attributes.flags;
                }
                _ => return Ok(flags),
            }
        }
    }
}

impl Cursor<'_> {
    /// What follows `asm`.
    fn assembly(&mut self) -> Result<Assembly> {
        let volatile = self.eat_word(b"sideeffect");
        while matches!(self.peek_word(), b"alignstack" | b"inteldialect" | b"unwind") {
            self.word();
        }
        let text = self.string()?.into();
        self.expect(b',')?;
        Ok(Assembly { text, constraints: self.string()?.into(), volatile })
    }

    /// Whether the word or string after a call's arguments still belongs to the call. An unknown word does, unless
    /// it starts a line, where it is more likely a misspelt instruction.
    fn is_call_attribute(&self) -> bool {
        let word = self.peek_word();
        if starts_statement(word) || self.is_label() {
            return false;
        }
        word.is_empty() || is_usual_call_attribute(word) || !self.starts_line()
    }

    /// Of the function type whose parameters are at the cursor: how many come before `...`, if it is variadic.
    fn fixed_parameters(&mut self) -> Result<Option<usize>> {
        let mut inside = *self;
        self.skip_group()?;
        inside.advance(1);
        let mut commas = 0;
        while inside.at < self.at {
            match inside.peek() {
                b'.' if inside.is_word(b"...") => return Ok(Some(commas)),
                b'(' | b'[' | b'{' | b'<' => inside.skip_group()?,
                b'%' => _ = inside.name()?,
                b',' => {
                    commas += 1;
                    inside.advance(1);
                }
                _ => inside.skip_word_or_mark(),
            }
        }
        Ok(None)
    }
}

/// Whether an instruction, or the rest of an `invoke`, starts with this word.
fn starts_statement(word: &[u8]) -> bool {
    #[rustfmt::skip]
    let is_listed = matches!(
        word,
        b"store" | b"call" | b"br" | b"ret" | b"tail" | b"switch" | b"unreachable" | b"fence" | b"musttail" | b"notail"
            | b"load" | b"atomicrmw" | b"cmpxchg" | b"invoke" | b"to" | b"resume" | b"alloca" | b"getelementptr"
            | b"icmp" | b"fcmp" | b"select" | b"fneg" | b"freeze" | b"va_arg" | b"extractvalue" | b"insertvalue"
            | b"extractelement" | b"insertelement" | b"shufflevector" | b"indirectbr" | b"callbr" | b"uselistorder"
            | b"catchret" | b"cleanupret"
    );
    is_listed || binary_op(word).is_some() || cast_op(word).is_some()
}

/// The function attributes that front ends put on calls.
#[rustfmt::skip]
fn is_usual_call_attribute(word: &[u8]) -> bool {
    matches!(
        word,
        b"alwaysinline" | b"argmemonly" | b"builtin" | b"cold" | b"convergent" | b"hot" | b"inaccessiblememonly"
            | b"inaccessiblemem_or_argmemonly" | b"inlinehint" | b"memory" | b"minsize" | b"mustprogress"
            | b"nobuiltin" | b"nocallback" | b"noduplicate" | b"nofree" | b"noinline" | b"nomerge" | b"norecurse"
            | b"noreturn" | b"nosync" | b"nounwind" | b"optnone" | b"optsize" | b"readnone" | b"readonly"
            | b"returns_twice" | b"speculatable" | b"strictfp" | b"willreturn" | b"writeonly" | b"allocsize"
    )
}
