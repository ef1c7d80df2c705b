//! Parameters, results and calls.
//!
//! Arguments go in registers, word after word, as far as those reach. The rest, and a result that does not fit, lie
//! in an area of the caller's frame, whose address then takes the last of the registers.

use heddle_components::machine::{DataType, Operation, ParamLayout};
use heddle_components::prelude::Error;
use smallvec::SmallVec;

use super::words::immediate;
use super::{Selector, Value, value_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::abi::{self, ARGUMENT_WORDS, driver};
use crate::source::{Term, not_covered};

const ZERO: Operand = Operand::ZERO;
/// `__assertfail` takes the most.
const DRIVER_WORDS: usize = 12;

#[derive(Clone, Copy)]
enum Place {
    /// The first of its words.
    Registers(usize),
    /// Its offset in the area.
    Area(u32),
}

/// Where the arguments and the result of a call go.
#[derive(Default)]
struct Convention {
    arguments: SmallVec<[Place; 8]>,
    result: Option<Place>,
    /// Counting the area's address.
    argument_words: usize,
    result_words: usize,
    area_bytes: u32,
}

impl Convention {
    fn new(parameters: &[ParamLayout], result: Option<ParamLayout>, room: usize) -> Self {
        let in_registers = Self::within(parameters, result, room);
        if in_registers.area_bytes == 0 {
            in_registers
        } else {
            Self { argument_words: room, ..Self::within(parameters, result, room - 1) }
        }
    }

    fn within(parameters: &[ParamLayout], result: Option<ParamLayout>, room: usize) -> Self {
        let mut area = Frame::default();
        let mut place = |layout: ParamLayout, used: &mut usize, room: usize| {
            let first = used.next_multiple_of(if layout.align >= 3 { 2 } else { 1 });
            let end = first.saturating_add(layout.size.div_ceil(4) as usize);
            if end > room {
                return Place::Area(
                    area.reserve(layout.size.min(u32::MAX.into()) as u32, abi::STACK_ALIGNMENT.min(1 << layout.align)),
                );
            }
            *used = end;
            Place::Registers(first)
        };
        let mut convention = Self::default();
        convention.arguments =
            parameters.iter().map(|&layout| place(layout, &mut convention.argument_words, room)).collect();
        convention.result = result.map(|layout| place(layout, &mut convention.result_words, ARGUMENT_WORDS));
        Self { area_bytes: area.bytes, ..convention }
    }
}

/// One side of a call.
#[derive(Default)]
struct Passing {
    convention: Convention,
    arguments: [Operand; DRIVER_WORDS],
    result: [Operand; ARGUMENT_WORDS],
    area: Operand,
}

#[derive(Default)]
pub struct Calls {
    /// Of the function itself.
    own: Passing,
    /// Of the call being made.
    made: Passing,
    /// The offset of each of a kernel's parameters in bank 0, or of the copy of a function's in its frame.
    parameter_offsets: Vec<u32>,
    /// The variables that hold the function's result on its way to the block that returns.
    result_variables: SmallVec<[Operand; ARGUMENT_WORDS]>,
    /// The offset and the size of the area that calls share.
    area: (u32, u32),
}

/// The offset of each of a kernel's parameters in constant bank 0, and then the end of the last.
pub fn kernel_parameter_offsets(parameters: &[ParamLayout]) -> Vec<u64> {
    let mut end = u64::from(driver::PARAMETERS);
    let mut offsets = Vec::with_capacity(parameters.len() + 1);
    for layout in parameters {
        offsets.push(end.next_multiple_of(1 << layout.align));
        end = end.next_multiple_of(1 << layout.align).saturating_add(layout.size.min(u32::MAX.into()));
    }
    offsets.push(end);
    offsets
}

impl Selector<'_> {
    pub(super) fn receive_parameters(&mut self) {
        let parameters = self.heading.parameters;
        if self.b.code.is_kernel {
            let offsets = kernel_parameter_offsets(parameters);
            if offsets[parameters.len()] - u64::from(driver::PARAMETERS) > abi::PARAMETER_BYTES {
                self.fail(Error::limit(format!(
                    "a kernel's parameters can take at most {} bytes",
                    abi::PARAMETER_BYTES
                )));
            }
            self.calls.parameter_offsets = offsets.into_iter().map(|offset| offset as u32).collect();
            return;
        }
        let convention = Convention::new(parameters, self.heading.result, ARGUMENT_WORDS);
        let mut own = Passing { result: [ZERO; ARGUMENT_WORDS], ..Passing::default() };
        let mut receive = Inst::plain(Op::Receive, &[]);
        receive.results = self.new_vectors(&mut own.arguments[..convention.argument_words]);
        self.b.push(receive);
        own.area = own.arguments[ARGUMENT_WORDS - 1];
        self.calls.result_variables =
            (0..convention.result_words).map(|_| self.b.new_variable(Kind::Register)).collect();
        self.calls.parameter_offsets = vec![NONE; parameters.len()];
        self.calls.own = Passing { convention, ..own };
    }

    /// Fills `words` with new registers, and returns them as up to two vectors.
    fn new_vectors(&mut self, words: &mut [Operand]) -> [Operand; 2] {
        let mut vectors = [Operand::ABSENT; 2];
        for (vector, words) in vectors.iter_mut().zip(words.chunks_mut(4)) {
            *vector = self.b.new_registers(words.len());
            for (index, word) in words.iter_mut().enumerate() {
                *word = vector.word(index);
            }
        }
        vectors
    }

    fn vectors_of(&mut self, words: &[Operand]) -> SmallVec<[Operand; 4]> {
        // A few words need not be side by side, since they are moved anyway.
        if words.len() <= 3 {
            words.into()
        } else {
            words.chunks(4).map(|words| self.b.register_vector(words)).collect()
        }
    }

    /// In bank 0 for a kernel. A function's is in local memory, to which it is copied if it came in registers.
    pub(super) fn address_of_parameter(&mut self, index: u32) -> Operand {
        let index = index as usize;
        if self.b.code.is_kernel {
            return immediate(self.calls.parameter_offsets[index]);
        }
        let first = match self.calls.own.convention.arguments[index] {
            Place::Area(offset) => return self.b.add(self.calls.own.area, immediate(offset)),
            Place::Registers(first) => first,
        };
        let words = self.heading.parameters[index].size.div_ceil(4) as usize;
        if self.calls.parameter_offsets[index] == NONE {
            self.calls.parameter_offsets[index] = self.b.code.frame.reserve(4 * words as u32, abi::STACK_ALIGNMENT);
        }
        let (frame, offset) = (self.b.code.frame.base(), self.calls.parameter_offsets[index]);
        for word in 0..words {
            self.b.store_local(
                frame,
                offset as i32 + 4 * word as i32,
                4,
                value_of(&[self.calls.own.arguments[first + word]]),
            );
        }
        self.b.add(frame, immediate(offset))
    }

    /// The side of a call that an address operand names, whether it is in the result, its place, and the offset in it.
    fn passed(&mut self, index: usize) -> Option<(&mut Passing, bool, Place, i32)> {
        let Term::Address(base, offset) = self.term(index) else { return None };
        let Calls { own, made, .. } = &mut self.calls;
        let (side, argument) = match self.source.terms[base as usize] {
            Term::Parameter(index) if !self.b.code.is_kernel => (own, Some(index)),
            Term::Result => (own, None),
            Term::Argument(index) => (made, Some(index)),
            Term::Returned => (made, None),
            _ => return None,
        };
        let place =
            argument.map_or(side.convention.result, |index| side.convention.arguments.get(index as usize).copied())?;
        Some((side, argument.is_none(), place, offset))
    }

    /// `ld.param` of a function's parameter or of a call's result, by its name.
    pub(super) fn load_passed(&mut self, bytes: u32, is_signed: bool) -> Option<Value> {
        let (side, is_result, place, offset) = self.passed(1)?;
        let first = match place {
            Place::Registers(first) => first,
            Place::Area(start) => {
                let area = side.area;
                return Some(self.b.load_local(area, offset.wrapping_add(start as i32), bytes, is_signed));
            }
        };
        let words: &[Operand] = if is_result { &side.result } else { &side.arguments };
        // What lies outside the variable reads as zero.
        let word = |index: usize| {
            words
                .get(first.wrapping_add((offset >> 2) as usize).wrapping_add(index))
                .copied()
                .filter(|word| word.is_present())
        };
        let mut value: Value =
            std::array::from_fn(|index| word(index).filter(|_| 4 * index < bytes as usize).unwrap_or(ZERO));
        value[0] = self.b.shift_right(value[0], immediate(8 * (offset as u32 % 4)), false);
        Some(value)
    }

    /// `st.param`.
    pub(super) fn store_passed(&mut self, bytes: u32, value: Value) {
        let Some((side, is_result, place, offset)) = self.passed(0) else { return self.refuse_operands() };
        let first = match place {
            Place::Registers(first) => first + offset as usize / 4,
            Place::Area(start) => {
                let area = side.area;
                return self.b.store_local(area, offset + start as i32, bytes, value);
            }
        };
        // Parts are stored in order, so those below this one are there and those above it are not.
        let mut value = value;
        if offset % 4 != 0 {
            let below = if is_result { side.result[first] } else { side.arguments[first] };
            value[0] = self.b.join_bytes(below, offset as u32 % 4, value[0], bytes);
        }
        let Some((side, ..)) = self.passed(0) else { return };
        let words: &mut [Operand] = if is_result { &mut side.result } else { &mut side.arguments };
        let count = bytes.div_ceil(4) as usize;
        words[first..][..count].copy_from_slice(&value[..count]);
    }

    /// On the way to the block that returns.
    pub(super) fn set_result(&mut self) {
        for (&variable, word) in self.calls.result_variables.iter().zip(&mut self.calls.own.result) {
            self.b.push(Inst::copy(variable, std::mem::replace(word, ZERO)));
        }
    }

    /// All paths return through one block, so that the lanes have met again by then.
    pub(super) fn add_return_block(&mut self) {
        if !self.b.code.is_kernel {
            let result = self.vectors_of(&self.calls.result_variables.clone());
            self.b.end_block(Inst::plain(Op::Return, &result), [NONE; 2]);
        }
    }

    /// Looks ahead to the call, for all that it passes.
    pub(super) fn begin_call(&mut self) {
        let mut parameters = SmallVec::<[ParamLayout; 8]>::new();
        let mut result = None;
        let mut room = ARGUMENT_WORDS;
        for statement in &self.source.statements[self.index..] {
            match (self.source.forms[statement.form as usize].operation, self.source.terms_of(statement)) {
                (Operation::DeclareParameter, &[Term::Returned, Term::Layout(row)]) => {
                    result = Some(self.source.layouts[row as usize])
                }
                (Operation::DeclareParameter, &[_, Term::Layout(row)]) => {
                    parameters.push(self.source.layouts[row as usize])
                }
                (Operation::Call, terms) => {
                    if let Term::Symbol(row) = terms[usize::from(result.is_some())]
                        && !self.heading.program.symbols[self.source.symbols[row as usize].0].defined
                    {
                        room = DRIVER_WORDS;
                    }
                    break;
                }
                _ => {}
            }
        }
        let convention = Convention::new(&parameters, result, room);
        let mut made = Passing { arguments: [ZERO; DRIVER_WORDS], ..Passing::default() };
        if convention.area_bytes != 0 {
            if convention.area_bytes > self.calls.area.1 {
                self.calls.area =
                    (self.b.code.frame.reserve(convention.area_bytes, abi::STACK_ALIGNMENT), convention.area_bytes);
            }
            made.area = self.b.add(self.b.code.frame.base(), immediate(self.calls.area.0));
            made.arguments[room - 1] = made.area;
        }
        self.calls.made = Passing { convention, ..made };
    }

    pub(super) fn select_call(&mut self) {
        let Convention { argument_words, result_words, result, .. } = self.calls.made.convention;
        let target = match self.term(usize::from(result.is_some())) {
            Term::Symbol(row) => {
                let id = self.source.symbols[row as usize].0;
                let symbol = &self.heading.program.symbols[id];
                if !symbol.defined && !abi::DRIVER_FUNCTIONS.contains(&&*symbol.name) {
                    self.fail(not_covered(format_args!(
                        "relocatable code, which the call of the undefined @{} needs",
                        symbol.name
                    )));
                }
                self.b.code.link(if symbol.defined { Link::Function(id) } else { Link::Slot(id) })
            }
            pointer => {
                self.b.code.features.calls_indirectly = true;
                let [address, ..] = self.read(pointer, DataType::U64);
                self.b.copy_of(address)
            }
        };
        self.b.code.features.calls = true;
        let arguments = self.calls.made.arguments;
        let mut call = Inst::plain(Op::Call, &self.vectors_of(&arguments[..argument_words]));
        call.sources[3] = target;
        let mut words = [Operand::ABSENT; ARGUMENT_WORDS];
        call.results = self.new_vectors(&mut words[..result_words]);
        self.calls.made.result = words;
        self.b.push(call);
    }
}
