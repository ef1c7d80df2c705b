//! Selection: turns PTX statements into sm_90 instructions on virtual registers of 32 bits.
//!
//! Each PTX register maps to the words that it holds, which may be immediates or constants, so a move costs nothing and
//! constants fold as they go. Every instruction writes new registers. A PTX register whose value depends on the path
//! taken is a *variable*: it has registers of its own, which are copied to at the end of each block that sets it.
//! So within a block nothing changes once it is written, and a rule may look through any instruction there.
//!
//! A value of under 32 bits has junk above it, and is extended where that matters. Operands may be of any kind here;
//! `operands` makes them fit the hardware.

mod builder;
mod calls;
mod convert;
mod division;
mod float;
mod integer;
mod matrix;
mod memory;
mod moves;
mod warp;
mod wide;
mod words;

use heddle_components::machine::{Class, DataType, Operation, ParamLayout};
use heddle_components::prelude::{Error, Program, Result};

use crate::code::*;
use crate::isa::Op;
use crate::source::{Flow, Form, Source, Statement, Term, Verb, not_covered};
use builder::Builder;
pub use calls::kernel_parameter_offsets;

/// The words of a value, the lowest first. A predicate is one word.
type Value = [Operand; 4];
type Pair = [Operand; 2];

/// What selection needs to know of a function besides its statements.
pub struct Heading<'h> {
    pub program: &'h Program,
    pub parameters: &'h [ParamLayout],
    pub result: Option<ParamLayout>,
    pub is_routine: bool,
    pub constants_are_global: bool,
}

/// Buffers that last from one function to the next.
#[derive(Default)]
pub struct SelectBuffers {
    flow: Flow,
    builder: builder::Buffers,
    registers: Vec<Held>,
    /// The variables that the block at hand has set.
    assigned: Vec<u32>,
    /// The index of each of the source's blocks among those that are reached.
    block_numbers: Vec<u32>,
    copies: Vec<(Operand, Operand)>,
}

/// What a PTX register holds.
#[derive(Clone, Copy)]
struct Held {
    value: Value,
    /// Of a variable: the block that `value` holds in, and the first of its own registers.
    assigned_in: u32,
    home: u32,
}

struct Selector<'s> {
    b: Builder<'s>,
    source: &'s Source,
    flow: &'s Flow,
    heading: &'s Heading<'s>,
    registers: &'s mut [Held],
    assigned: &'s mut Vec<u32>,
    copies: &'s mut Vec<(Operand, Operand)>,
    calls: calls::Calls,
    block: u32,
    /// The statement at hand.
    index: usize,
    form: &'s Form,
    terms: &'s [Term],
    failure: Option<Error>,
}

/// `code` must be clear, but for the frame that the function's own objects take.
pub fn select(source: &Source, heading: &Heading, code: &mut Code, buffers: &mut SelectBuffers) -> Result<()> {
    let SelectBuffers { flow, builder, registers, assigned, block_numbers, copies } = buffers;
    flow.compute(source);
    reset(registers, source.classes.len(), Held { value: [Operand::ZERO; 4], assigned_in: NONE, home: NONE });
    assigned.clear();
    block_numbers.clear();
    let mut count = 0;
    for block in 0..flow.blocks.len() {
        block_numbers.push(count);
        count += u32::from(flow.dominators.is_reached(block));
    }
    code.features.uses_wmma = source.uses_wmma;
    code.frame.is_dynamic =
        source.forms.iter().any(|form| matches!(form.operation, Operation::Alloca | Operation::StackRestore));

    let mut selector = Selector {
        b: Builder::new(code, builder),
        source,
        flow,
        heading,
        registers,
        assigned,
        copies,
        calls: calls::Calls::default(),
        block: 0,
        index: 0,
        form: &source.forms[0],
        terms: &[],
        failure: None,
    };
    selector.receive_parameters();
    for (index, block) in flow.blocks.iter().enumerate().filter(|&(index, _)| flow.dominators.is_reached(index)) {
        selector.block = index as u32;
        let next = block.next.map(|next| if next == NONE { NONE } else { block_numbers[next as usize] });
        selector.select_block(block.statements.clone(), next, count);
        if let Some(error) = selector.failure {
            return Err(error);
        }
    }
    selector.add_return_block();
    selector.b.finish();
    Ok(())
}

/// The width of a type in bits.
#[inline]
fn bits_of(ty: DataType) -> u32 {
    use DataType::*;
    match ty {
        B8 | U8 | S8 => 8,
        B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 16,
        B64 | U64 | S64 | F64 => 64,
        B128 => 128,
        _ => 32,
    }
}

#[inline]
fn words_of(ty: DataType) -> usize {
    bits_of(ty).div_ceil(32) as usize
}

#[inline]
fn is_signed(ty: DataType) -> bool {
    matches!(ty, DataType::S8 | DataType::S16 | DataType::S32 | DataType::S64)
}

#[inline]
fn is_float(ty: DataType) -> bool {
    use DataType::*;
    matches!(ty, F16 | F16x2 | Bf16 | Bf16x2 | Tf32 | F32 | F64 | E4m3x2 | E5m2x2)
}

#[inline]
fn value_of(words: &[Operand]) -> Value {
    let mut value = [Operand::ZERO; 4];
    value[..words.len()].copy_from_slice(words);
    value
}

#[inline]
fn pair_of(bits: u64) -> Pair {
    [Operand::immediate(bits as u32), Operand::immediate((bits >> 32) as u32)]
}

impl<'s> Selector<'s> {
    /// `return_block` is where a function other than a kernel goes to return.
    fn select_block(&mut self, statements: std::ops::Range<usize>, mut next: [u32; 2], return_block: u32) {
        let mut ending = Inst::plain(if next[0] == NONE { Op::Exit } else { Op::Jump }, &[]);
        let mut has_called = false;
        for index in statements {
            let statement = &self.source.statements[index];
            self.turn_to(index, statement);
            match self.form.operation {
                Operation::Branch if statement.guard != Term::Missing => {
                    ending = ending.guarded(self.predicate_of(statement.guard))
                }
                Operation::Branch => {}
                Operation::Return if !self.b.code.is_kernel => {
                    self.set_result();
                    ending.op = Op::Jump;
                    next[0] = return_block;
                }
                Operation::Return => {}
                Operation::Exit => ending.flags.set(InstFlags::DEAD_END, has_called),
                Operation::Trap => ending.op = Op::Bpt,
                operation => {
                    has_called |= operation == Operation::Call;
                    self.select_statement();
                }
            }
        }
        let guard = self.copy_to_variables(ending.guard());
        self.b.end_block(ending.guarded(guard), next);
    }

    #[inline]
    fn turn_to(&mut self, index: usize, statement: &'s Statement) {
        self.index = index;
        self.form = &self.source.forms[statement.form as usize];
        self.terms = self.source.terms_of(statement);
        self.b.location = statement.location;
    }

    #[inline]
    fn select_statement(&mut self) {
        use Operation::*;
        let form = self.form;
        match form.verb {
            Verb::Listed | Verb::Reduce => {}
            Verb::Undefined => return self.forget(),
            Verb::Logic => return self.three_way_logic(),
            Verb::WaitForGrids => return self.b.push(Inst::plain(Op::Acqbulk, &[])),
            Verb::LaunchDependents => {
                self.b.code.features.launches_dependents = true;
                return self.b.push(Inst::plain(Op::Preexit, &[]));
            }
            Verb::Hint if form.has_result => return self.give(&[Operand::ZERO; 2]),
            Verb::Hint => return,
            Verb::Expanded => return self.refuse(),
        }
        match form.operation {
            Mov => self.select_move(),
            Selp => self.select_choice(),
            Cvt => self.select_conversion(),
            Cvta => self.convert_address(),
            IsSpace => self.test_space(),
            Load | LoadUniform => self.select_load(),
            Store => self.select_store(),
            Atom => self.select_atomic(),
            Copy => self.select_copy(),
            Fence | Membar => self.select_fence(),
            Alloca | StackSave | StackRestore => self.move_stack(),
            Bar | Barrier | Shfl | Vote | Match | Redux | ActiveMask | Sleep => self.select_collective(),
            Mma | LoadMatrix | StoreMatrix | MoveMatrix => self.select_matrix(),
            BeginCall => self.begin_call(),
            DeclareParameter => {}
            Call => self.select_call(),
            Setp => self.select_comparison(),
            _ if form.ty() == DataType::Pred => self.predicate_logic(),
            _ if is_float(form.ty()) => self.select_float(),
            _ if bits_of(form.ty()) == 64 => self.select_wide(),
            _ => self.select_integer(),
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Refuses the statement at hand.
    #[cold]
    fn refuse(&mut self) {
        self.fail(not_covered(format_args!("`{}`", self.source.mnemonic(self.form))));
    }

    #[cold]
    fn refuse_operands(&mut self) {
        self.fail(not_covered(format_args!("these operands of `{}`", self.source.mnemonic(self.form))));
    }

    #[inline(always)]
    fn term(&self, index: usize) -> Term {
        self.terms.get(index).copied().unwrap_or_default()
    }

    /// The members of an operand that may be a vector.
    #[inline]
    fn members(&self, index: usize) -> &'s [Term] {
        self.terms.get(index).map_or(&[], |term| self.source.members(term))
    }

    #[inline(always)]
    fn class(&self, register: u32) -> Class {
        self.source.classes[register as usize]
    }

    #[inline(always)]
    fn held(&mut self, register: u32) -> Value {
        let held = &self.registers[register as usize];
        if held.assigned_in == self.block || !self.flow.registers[register as usize].is_variable {
            held.value
        } else {
            self.home_of(register)
        }
    }

    /// The registers of a variable.
    fn home_of(&mut self, register: u32) -> Value {
        let class = self.class(register);
        let words = class.bits().div_ceil(32) as usize;
        let kind = if class == Class::Pred { Kind::Predicate } else { Kind::Register };
        let held = &mut self.registers[register as usize];
        if held.home == NONE {
            held.home = self.b.new_variable(kind).value;
            for _ in 1..words {
                self.b.new_variable(kind);
            }
        }
        std::array::from_fn(
            |word| if word < words { Operand::new(kind, held.home + word as u32) } else { Operand::ZERO },
        )
    }

    /// A term that is no predicate, as a value of this type.
    #[inline(always)]
    fn read(&mut self, term: Term, ty: DataType) -> Value {
        match term {
            Term::Register(register) if self.class(register) != Class::Pred => self.held(register),
            _ => self.read_other(term, ty),
        }
    }

    #[inline(always)]
    fn word(&mut self, index: usize, ty: DataType) -> Operand {
        self.read(self.term(index), ty)[0]
    }

    #[inline(always)]
    fn pair(&mut self, index: usize, ty: DataType) -> Pair {
        let [low, high, ..] = self.read(self.term(index), ty);
        [low, high]
    }

    /// An operand of 32 bits or fewer, extended as its type says.
    #[inline]
    fn extended(&mut self, index: usize, ty: DataType) -> Operand {
        let word = self.word(index, ty);
        self.b.extend(word, bits_of(ty), is_signed(ty))
    }

    /// An operand that must be a constant.
    fn number(&mut self, index: usize) -> u32 {
        let number = self.word(index, DataType::U32).as_immediate();
        if number.is_none() {
            self.refuse_operands();
        }
        number.unwrap_or(0)
    }

    fn predicate_of(&mut self, term: Term) -> Operand {
        match term {
            Term::Register(register) | Term::Not(register) if self.class(register) == Class::Pred => {
                let held = self.held(register)[0];
                let held = if held.is_zero() { Operand::FALSE } else { held };
                held.negated_if(matches!(term, Term::Not(_)))
            }
            Term::Integer(number) => Operand::TRUE.negated_if(number & 1 == 0),
            _ => {
                self.refuse_operands();
                Operand::TRUE
            }
        }
    }

    #[inline]
    fn predicate(&mut self, index: usize) -> Operand {
        self.predicate_of(self.term(index))
    }

    /// Sets the statement's result, which has the statement's first type.
    #[inline(always)]
    fn give(&mut self, words: &[Operand]) {
        self.write(self.term(0), words, self.form.ty());
    }

    /// Sets a register to a value of this type, which is extended where the register is wider.
    #[inline(always)]
    fn write(&mut self, term: Term, words: &[Operand], ty: DataType) {
        let Term::Register(register) = term else {
            if term != Term::Sink {
                self.refuse_operands();
            }
            return;
        };
        let class = self.class(register);
        let mut value = value_of(words);
        if (class == Class::Pred) != matches!(value[0].kind, Kind::Predicate | Kind::True) {
            return self.refuse_operands();
        }
        if class.bits() > bits_of(ty) {
            value[0] = self.b.extend(value[0], bits_of(ty), is_signed(ty));
            if class == Class::B64 && words.len() == 1 && is_signed(ty) {
                value[1] = self.b.sign_of(value[0]);
            }
        }
        self.assign(register, value);
    }

    #[inline(always)]
    fn assign(&mut self, register: u32, mut value: Value) {
        let usage = self.flow.registers[register as usize];
        if usage.is_variable {
            if self.registers[register as usize].assigned_in != self.block {
                self.assigned.push(register);
                for word in self.home_of(register).into_iter().filter(|word| word.is_allocated()) {
                    self.b.outdate(word);
                }
            }
        } else if usage.crosses_blocks {
            // A variable may have changed by the time that another block reads this.
            for word in &mut value {
                if self.b.is_variable(*word) {
                    *word = self.b.copy_of(*word);
                }
            }
        }
        let held = &mut self.registers[register as usize];
        held.value = value;
        held.assigned_in = self.block;
    }

    /// Ends the life of a variable, so that a path that does not set it keeps nothing alive.
    fn forget(&mut self) {
        if let Term::Register(register) = self.term(0)
            && self.flow.registers[register as usize].is_variable
        {
            let kind = if self.class(register) == Class::Pred { Kind::Predicate } else { Kind::Register };
            let mut value = [Operand::ZERO; 4];
            for word in &mut value[..self.class(register).bits().div_ceil(32) as usize] {
                *word = self.b.undefined(kind);
            }
            self.assign(register, value);
        }
    }

    /// Sets all the variables that the block has assigned, as if at once. Returns what now holds `guard`.
    fn copy_to_variables(&mut self, guard: Operand) -> Operand {
        self.copies.clear();
        for at in 0..self.assigned.len() {
            let register = self.assigned[at];
            let words = self.home_of(register).into_iter().zip(self.registers[register as usize].value);
            self.copies.extend(words.filter(|&(home, word)| home.is_allocated() && home != word));
        }
        self.assigned.clear();
        self.b.copy_all(self.copies, guard)
    }
}
