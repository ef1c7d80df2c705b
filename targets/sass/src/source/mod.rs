//! The machine IR as one flat list of PTX statements, which selection reads.
//!
//! Inline assembly and bundles are parsed into the same statements. An instruction that the hardware lacks is replaced
//! by an expansion, which is PTX too. A guard on anything but a branch becomes a branch around the statement, and a
//! jump table becomes a search, so that selection sees only plain statements in blocks with two successors.

mod expansions;
mod flow;
mod form;
mod mma;
mod parse;
mod video;
mod wmma;

use std::ops::Range;

use heddle_components::machine::{
    Class, DataType, Grouping, Guard, LabelKind, MachineInst, MachineState, Mode, Opcode, Operand, Operation,
    ParamLayout, Spelling, VirtualRegister,
};
use heddle_components::prelude::{Error, FastMap, Result, Sreg, SymbolId};

use crate::code::{NONE, reset};
pub use flow::Flow;
pub use form::{Extras, Form, Verb};

/// An operand of a statement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Term {
    #[default]
    Missing,
    Register(u32),
    /// The opposite of a predicate.
    Not(u32),
    Integer(i64),
    Float32(u32),
    Float64(u64),
    /// A row of `Source::symbols`.
    Symbol(u32),
    Frame,
    Parameter(u32),
    Result,
    Argument(u32),
    Returned,
    /// A row of `Source::layouts`.
    Layout(u32),
    Label(u32),
    Sreg(Sreg),
    /// A row of `Source::special_registers`.
    Special(u32),
    Sink,
    /// The index of the base in `Source::terms`, and an offset.
    Address(u32, i32),
    /// The start and the length of a run of `Source::terms`.
    Vector(u32, u32),
    /// A result, and the predicate that follows it in `Source::terms`.
    Pair(u32),
    /// These stand only in parsed text: an operand of the instruction that the text is for, or an element of one; the
    /// opposite of such an operand; a label of the text's own; and an address as a run of terms to add up.
    Hole(u32, Option<u8>),
    NotHole(u32),
    OwnLabel(u32),
    Sum(u32, u32),
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// A row of `Source::forms`.
    pub form: u32,
    /// Of a branch.
    pub guard: Term,
    pub terms: Range<u32>,
    pub location: u32,
}

/// The hidden predicate that holds the carry of `add.cc` and its kin. The machine IR has no register of this number.
pub const CARRY: u32 = 0;

#[derive(Default)]
pub struct Source {
    pub statements: Vec<Statement>,
    pub terms: Vec<Term>,
    pub forms: Vec<Form>,
    /// Of each register.
    pub classes: Vec<Class>,
    pub symbols: Vec<(SymbolId, i64)>,
    pub layouts: Vec<ParamLayout>,
    pub special_registers: Vec<String>,
    pub labels: u32,
    pub uses_wmma: bool,
    /// The mnemonics of `forms`, end to end.
    mnemonics: String,
}

impl Source {
    #[inline(always)]
    pub fn terms_of(&self, statement: &Statement) -> &[Term] {
        &self.terms[statement.terms.start as usize..statement.terms.end as usize]
    }

    /// The members of a vector or a pair, or else the term alone.
    #[inline]
    pub fn members<'t>(&'t self, term: &'t Term) -> &'t [Term] {
        match *term {
            Term::Vector(start, length) => &self.terms[start as usize..][..length as usize],
            Term::Pair(start) => &self.terms[start as usize..][..2],
            _ => std::slice::from_ref(term),
        }
    }

    pub fn mnemonic(&self, form: &Form) -> &str {
        &self.mnemonics[form.mnemonic.clone()]
    }

    fn new_register(&mut self, class: Class) -> u32 {
        self.classes.push(class);
        self.classes.len() as u32 - 1
    }

    fn new_label(&mut self) -> u32 {
        self.labels += 1;
        self.labels - 1
    }

    fn add_terms(&mut self, terms: &[Term]) -> u32 {
        self.terms.extend_from_slice(terms);
        (self.terms.len() - terms.len()) as u32
    }
}

/// The error for what the back end does not cover.
pub fn not_covered(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("Heddle's assembler does not cover {what}"))
}

type Terms = smallvec::SmallVec<[Term; 8]>;

/// Makes a [`Source`]. Its buffers last from one function to the next.
#[derive(Default)]
pub struct Reader {
    pub source: Source,
    /// The form of each descriptor of the machine IR, once it has been met.
    descriptor_forms: Vec<u32>,
    named_forms: FastMap<String, u32>,
    /// Parsed text, by the descriptor of assembly.
    assemblies: FastMap<u32, u32>,
    texts: Vec<parse::Text>,
    scopes: parse::Scopes,
    extra_labels: FastMap<(LabelKind, u32), u32>,
    jump_table: Vec<Term>,
    location: u32,
    /// Whether the text is a routine's, which may name its parameters and use forms that PTX lacks.
    is_routine: bool,
}

/// The first rows of `Source::forms`.
const LABEL: u32 = 0;
const BRANCH: u32 = 1;
const UNDEFINED: u32 = 2;
const AT_LEAST: u32 = 3;

impl Reader {
    fn clear(&mut self) {
        let source = &mut self.source;
        source.statements.clear();
        source.terms.clear();
        source.forms.clear();
        source.classes.clear();
        source.symbols.clear();
        source.layouts.clear();
        source.special_registers.clear();
        source.mnemonics.clear();
        source.labels = 0;
        source.uses_wmma = false;
        self.named_forms.clear();
        self.assemblies.clear();
        self.texts.clear();
        self.scopes.clear();
        self.extra_labels.clear();
        self.location = 0;

        let compare = Opcode::typed(Operation::Setp, DataType::U32).with_mode(Mode::Ge);
        source.forms.extend([Operation::Label, Operation::Branch].map(|operation| Form::of(Opcode::new(operation))));
        source.forms.push(Form { verb: Verb::Undefined, has_result: true, ..Form::of(Opcode::default()) });
        source.forms.push(Form::of(compare));
    }

    /// Reads a routine, which is all text.
    pub fn read_routine(&mut self, text: &str) -> Result<()> {
        self.clear();
        self.is_routine = true;
        self.source.new_register(Class::Pred);
        let text = self.parse(text.as_bytes())?;
        self.instantiate(text, &[], &[])
    }

    pub fn read_function(
        &mut self,
        insts: &[MachineInst],
        registers: &[VirtualRegister],
        state: &MachineState,
    ) -> Result<()> {
        self.clear();
        self.is_routine = false;
        reset(&mut self.descriptor_forms, state.descriptors.0.len(), NONE);
        self.source.classes.extend(registers.iter().map(|register| register.class));
        self.source.symbols.extend_from_slice(&state.symbols.0);
        self.source.layouts.extend_from_slice(&state.layouts.0);

        for inst in insts {
            let descriptor = &state.descriptors[inst.opcode];
            let operands = state.operands_of(inst);
            match (descriptor.opcode.operation, &descriptor.spelling) {
                (_, Spelling::Text(pieces)) => self.read_assembly(inst.opcode.0, pieces, operands, state)?,
                (Operation::Location, _) => {
                    if let Some(Operand::Location(location)) = operands.first() {
                        self.location = location.0;
                    }
                }
                (Operation::NoUnroll | Operation::Prototype | Operation::EndCall, _) => {}
                (Operation::Label, _) if matches!(operands, [Operand::Label(LabelKind::Scope, _)]) => {}
                (Operation::JumpTable, _) => self.jump_table = self.terms_from(&operands[1..], state).into_vec(),
                (Operation::IndexedBranch, _) => {
                    let index = self.term_from(operands[0], state);
                    self.search_jump_table(index);
                }
                (_, spelling) => {
                    let index = inst.opcode.0 as usize;
                    if self.descriptor_forms[index] == NONE {
                        let mnemonic = match spelling {
                            Spelling::Mnemonic(bytes) => str::from_utf8(bytes.trim_ascii()).unwrap_or_default(),
                            _ => "",
                        };
                        self.descriptor_forms[index] = self.add_form(descriptor.opcode, mnemonic)?;
                    }
                    let terms = self.terms_from(operands, state);
                    self.add(self.descriptor_forms[index], guard_term(inst.guard), &terms)?;
                }
            }
        }
        Ok(())
    }

    fn add_form(&mut self, opcode: Opcode, mnemonic: &str) -> Result<u32> {
        let mut form = Form::classify(opcode, mnemonic)?;
        let mnemonics = &mut self.source.mnemonics;
        form.mnemonic = mnemonics.len()..mnemonics.len() + mnemonic.len();
        mnemonics.push_str(mnemonic);
        self.source.uses_wmma |= form.operation == Operation::Wmma;
        if let Some(text) = expansions::of(&form, mnemonic)? {
            // It must not see the names that the function's assembly has declared, nor leave any.
            let outer = std::mem::take(&mut self.scopes);
            form.expansion = Some(self.parse(text.as_bytes())?);
            self.scopes = outer;
        }
        self.source.forms.push(form);
        Ok(self.source.forms.len() as u32 - 1)
    }

    fn form_named(&mut self, mnemonic: &str) -> Result<u32> {
        if let Some(&form) = self.named_forms.get(mnemonic) {
            return Ok(form);
        }
        let form = self.add_form(heddle_target_ptx::parse_mnemonic(mnemonic), mnemonic)?;
        self.named_forms.insert(mnemonic.to_owned(), form);
        Ok(form)
    }

    /// One term for each operand that the instruction names.
    #[inline]
    fn terms_from(&mut self, mut operands: &[Operand], state: &MachineState) -> Terms {
        let mut terms = Terms::new();
        while let [operand, rest @ ..] = operands {
            operands = rest;
            terms.push(match *operand {
                Operand::Register(_, register) => Term::Register(register.0),
                Operand::Implicit => break,
                Operand::Address(offset) => {
                    operands = &rest[1..];
                    let base = self.term_from(rest[0], state);
                    Term::Address(self.source.add_terms(&[base]), offset)
                }
                Operand::Group(grouping, length) => {
                    let (members, rest) = rest.split_at(length as usize);
                    operands = rest;
                    let members = self.terms_from(members, state);
                    let start = self.source.add_terms(&members);
                    if grouping == Grouping::Pair {
                        Term::Pair(start)
                    } else {
                        Term::Vector(start, members.len() as u32)
                    }
                }
                other => self.term_from(other, state),
            });
        }
        terms
    }

    fn term_from(&mut self, operand: Operand, state: &MachineState) -> Term {
        match operand {
            Operand::Register(_, register) => Term::Register(register.0),
            Operand::Integer(number) => Term::Integer(number.into()),
            Operand::LongInteger(constant) => Term::Integer(state.constants[constant] as i64),
            Operand::Float32(bits) => Term::Float32(bits),
            Operand::Float64(constant) => Term::Float64(state.constants[constant]),
            Operand::Bits { bits, .. } => Term::Integer(bits.into()),
            Operand::Symbol(symbol) => Term::Symbol(symbol.0),
            Operand::Frame => Term::Frame,
            Operand::Parameter(index) => Term::Parameter(index),
            Operand::Result => Term::Result,
            Operand::Argument(index) => Term::Argument(index),
            Operand::Returned => Term::Returned,
            Operand::Layout(layout) => Term::Layout(layout.0),
            Operand::Label(kind, number) => {
                Term::Label(*self.extra_labels.entry((kind, number)).or_insert_with(|| self.source.new_label()))
            }
            Operand::Sreg(sreg) => Term::Sreg(sreg),
            Operand::SpecialRegister(id) => self.special_register(&state.special_registers[id]),
            Operand::Sink => Term::Sink,
            _ => Term::Missing,
        }
    }

    fn special_register(&mut self, name: &str) -> Term {
        self.source.special_registers.push(name.to_owned());
        Term::Special(self.source.special_registers.len() as u32 - 1)
    }

    fn read_assembly(
        &mut self,
        descriptor: u32,
        pieces: &[Vec<u8>],
        operands: &[Operand],
        state: &MachineState,
    ) -> Result<()> {
        let (named, implicit) = operands.split_at((pieces.len() - 1).min(operands.len()));
        let holes: Terms = named.iter().map(|&operand| self.term_from(operand, state)).collect();
        let text = match self.assemblies.get(&descriptor) {
            Some(&text) => text,
            None => {
                let joined = parse::join(pieces, &holes);
                let scopes_before = self.scopes.summary();
                let text = self.parse(&joined.text)?;
                if joined.is_general
                    && !self.texts[text as usize].has_outer_names
                    && self.scopes.summary() == scopes_before
                {
                    self.assemblies.insert(descriptor, text);
                }
                text
            }
        };
        // A result that some path leaves alone holds nothing there, unless it is an operand too.
        let mut fresh = Terms::new();
        if self.texts[text as usize].branches {
            let is_read = |register| {
                operands.iter().any(
                    |&operand| matches!(operand, Operand::Register(role, other) if other == register && !role.writes()),
                )
            };
            for &operand in named.iter().chain(implicit) {
                if let Operand::Register(_, register) = operand
                    && !is_read(register)
                    && !fresh.contains(&Term::Register(register.0))
                {
                    fresh.push(Term::Register(register.0));
                }
            }
        }
        self.instantiate(text, &holes, &fresh)
    }

    /// Adds the statements of parsed text. The `fresh` registers hold nothing ahead of it.
    fn instantiate(&mut self, text: u32, holes: &[Term], fresh: &[Term]) -> Result<()> {
        let first_label = self.source.labels;
        let text = text as usize;
        self.source.labels += self.texts[text].labels;
        if self.texts[text].branches {
            let own: Terms = self.texts[text].registers.iter().map(|&register| Term::Register(register)).collect();
            for &register in fresh.iter().chain(&own) {
                self.push(UNDEFINED, Term::Missing, &[register]);
            }
        }
        for at in 0..self.texts[text].statements.len() {
            let Statement { form, guard, terms, .. } = self.texts[text].statements[at].clone();
            let terms: Terms =
                terms.map(|term| self.fill(self.source.terms[term as usize], holes, first_label)).collect();
            let guard = self.fill(guard, holes, first_label);
            self.add(form, guard, &terms)?;
        }
        Ok(())
    }

    /// A term of parsed text, for one use of that text.
    fn fill(&mut self, term: Term, holes: &[Term], first_label: u32) -> Term {
        let hole = |index: u32| holes.get(index as usize).copied().unwrap_or_default();
        let mut fill_run = |start: u32, length: u32| -> Terms {
            (start..start + length).map(|at| self.fill(self.source.terms[at as usize], holes, first_label)).collect()
        };
        match term {
            Term::Hole(index, None) => hole(index),
            Term::Hole(index, Some(element)) => {
                self.source.members(&hole(index)).get(usize::from(element)).copied().unwrap_or_default()
            }
            Term::NotHole(index) => opposite(hole(index)),
            Term::OwnLabel(label) => Term::Label(first_label + label),
            Term::Vector(start, length) => {
                let members = fill_run(start, length);
                Term::Vector(self.source.add_terms(&members), length)
            }
            Term::Pair(start) => {
                let members = fill_run(start, 2);
                Term::Pair(self.source.add_terms(&members))
            }
            Term::Sum(start, length) => {
                let addends = fill_run(start, length);
                self.address_of(&addends)
            }
            other => other,
        }
    }

    /// The address that is the sum of a base and some integers.
    fn address_of(&mut self, addends: &[Term]) -> Term {
        let mut offset = 0i64;
        for addend in &addends[1..] {
            let Term::Integer(number) = *addend else { return Term::Missing };
            offset = offset.wrapping_add(number);
        }
        i32::try_from(offset)
            .map_or(Term::Missing, |offset| Term::Address(self.source.add_terms(&addends[..1]), offset))
    }

    #[inline]
    fn add(&mut self, form: u32, guard: Term, terms: &[Term]) -> Result<()> {
        let row = &self.source.forms[form as usize];
        if guard != Term::Missing && row.operation != Operation::Branch {
            let after = Term::Label(self.source.new_label());
            self.push(BRANCH, opposite(guard), &[after]);
            self.add(form, Term::Missing, terms)?;
            self.push(LABEL, Term::Missing, &[after]);
        } else if let Some(text) = row.expansion {
            self.instantiate(text, terms, &[])?;
        } else {
            self.push(form, guard, terms);
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, form: u32, guard: Term, terms: &[Term]) {
        let start = self.source.add_terms(terms);
        let terms = start..self.source.terms.len() as u32;
        self.source.statements.push(Statement { form, guard, terms, location: self.location });
    }

    /// Jumps to the entry of the last jump table that `index` picks.
    fn search_jump_table(&mut self, index: Term) {
        let mut runs: Vec<(i64, Term)> = (0..).zip(self.jump_table.drain(..)).collect();
        runs.dedup_by_key(|&mut (_, label)| label);
        self.search(index, &runs);
    }

    /// `runs` has the first index of each run of equal labels. The depth is the log of their number.
    fn search(&mut self, index: Term, runs: &[(i64, Term)]) {
        if let [(_, label)] = *runs {
            return self.push(BRANCH, Term::Missing, &[label]);
        }
        let (lower, upper) = runs.split_at(runs.len() / 2);
        let is_upper = Term::Register(self.source.new_register(Class::Pred));
        self.push(AT_LEAST, Term::Missing, &[is_upper, index, Term::Integer(upper[0].0)]);
        let upper_half = Term::Label(self.source.new_label());
        self.push(BRANCH, is_upper, &[upper_half]);
        self.search(index, lower);
        self.push(LABEL, Term::Missing, &[upper_half]);
        self.search(index, upper);
    }
}

fn guard_term(guard: Guard) -> Term {
    match guard {
        Guard::ALWAYS => Term::Missing,
        _ if guard.is_negated() => Term::Not(guard.predicate().0),
        _ => Term::Register(guard.predicate().0),
    }
}

fn opposite(predicate: Term) -> Term {
    match predicate {
        Term::Register(register) => Term::Not(register),
        Term::Not(register) => Term::Register(register),
        Term::Integer(number) => Term::Integer((number == 0).into()),
        _ => Term::Sink,
    }
}
