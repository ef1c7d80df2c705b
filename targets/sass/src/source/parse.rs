//! Parses PTX text: inline assembly, bundles, expansions and routines.
//!
//! `#N` stands for operand N of the instruction that the text is for, and `#N.K` for element K of that operand.

use heddle_components::machine::{Class, DataType};
use heddle_components::prelude::{Error, FastMap, Result, Sreg};

use super::{LABEL, Reader, Statement, Term, Terms, not_covered, opposite};

/// Parsed text. Its terms are in `Source::terms`.
#[derive(Default)]
pub struct Text {
    pub statements: Vec<Statement>,
    pub labels: u32,
    /// Those that it declares and that end with it. All its uses share them.
    pub registers: Vec<u32>,
    /// Whether it has a label or a guard.
    pub branches: bool,
    /// Whether it names a register that earlier text declared.
    pub has_outer_names: bool,
}

/// The registers that text has declared. A scope can stay open from one piece of assembly to the next.
#[derive(Default)]
pub struct Scopes {
    declared: Vec<Declared>,
    /// For each open brace, how many names came before it.
    braces: Vec<usize>,
    /// The innermost declaration of each name.
    visible: FastMap<String, usize>,
}

struct Declared {
    name: String,
    register: u32,
    hides: Option<usize>,
}

impl Scopes {
    pub fn clear(&mut self) {
        self.declared.clear();
        self.braces.clear();
        self.visible.clear();
    }

    /// Text that leaves this as it was has closed what it opened.
    pub fn summary(&self) -> (usize, usize) {
        (self.declared.len(), self.braces.len())
    }

    fn declare(&mut self, name: String, register: u32) {
        let hides = self.visible.insert(name.clone(), self.declared.len());
        self.declared.push(Declared { name, register, hides });
    }
}

pub struct Joined {
    pub text: Vec<u8>,
    /// Whether it serves for any operands.
    pub is_general: bool,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

/// Puts a hole between the pieces of assembly, or the operand itself where that is a number inside a word.
pub fn join(pieces: &[Vec<u8>], operands: &[Term]) -> Joined {
    let mut joined = Joined { text: pieces[0].clone(), is_general: true };
    for (index, (piece, operand)) in pieces[1..].iter().zip(operands).enumerate() {
        let ends_word = joined.text.last().is_some_and(|&byte| is_in_word(byte) || byte == b':' || byte == b'-');
        let spelled = match operand {
            Term::Integer(number) if ends_word || piece.first().is_some_and(|&byte| is_in_word(byte)) => {
                joined.is_general = false;
                number.to_string()
            }
            _ => format!("#{index} "),
        };
        joined.text.extend_from_slice(spelled.as_bytes());
        joined.text.extend_from_slice(piece);
    }
    joined
}

/// The most registers that one `.reg` of the form `name<N>` may declare.
const MOST_NUMBERED: i64 = 1 << 16;

struct Parser<'p> {
    reader: &'p mut Reader,
    rest: &'p [u8],
    /// Where the statement at hand starts.
    statement: &'p [u8],
    text: Text,
    /// Each label with its number, and whether it has been placed.
    labels: FastMap<&'p str, (u32, bool)>,
    first_register: u32,
}

impl Reader {
    /// Returns a row of `texts`.
    pub(super) fn parse(&mut self, text: &[u8]) -> Result<u32> {
        let first_register = self.source.classes.len() as u32;
        let labels = FastMap::default();
        let mut parser =
            Parser { reader: self, rest: text, statement: text, text: Text::default(), labels, first_register };
        while parser.peek().is_some() {
            parser.item()?;
        }
        let unplaced = parser.labels.iter().filter(|(_, (_, is_placed))| !is_placed).map(|(name, _)| name).min();
        if let Some(name) = unplaced {
            return Err(not_covered(format_args!("a branch to `{name}`, which is outside its piece of assembly")));
        }
        let text = Text { labels: parser.labels.len() as u32, ..parser.text };
        self.texts.push(text);
        Ok(self.texts.len() as u32 - 1)
    }
}

impl<'p> Parser<'p> {
    /// Skips white space and comments.
    fn peek(&mut self) -> Option<u8> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let end: &[u8] = match self.rest {
                [b'/', b'/', ..] => b"\n",
                [b'/', b'*', ..] => b"*/",
                _ => return self.rest.first().copied(),
            };
            let found = self.rest[2..].windows(end.len()).position(|window| window == end);
            self.rest = found.map_or(&[][..], |at| &self.rest[2 + at + end.len()..]);
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.take(byte) { Ok(()) } else { Err(self.refuse()) }
    }

    fn refuse(&self) -> Error {
        let statement = self.statement.split(|&byte| byte == b';').next().unwrap_or_default();
        let shown = String::from_utf8_lossy(&statement[..statement.len().min(100)]).replace('#', "$");
        not_covered(format_args!("the assembly `{}`", shown.split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    /// A name, a number or a mnemonic.
    fn word(&mut self) -> Result<&'p str> {
        self.peek();
        let mut length = 0;
        loop {
            length += match self.rest[length..] {
                [b':', b':', ..] => 2,
                [byte, ..] if is_in_word(byte) => 1,
                _ => break,
            };
        }
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        str::from_utf8(word).ok().filter(|word| !word.is_empty()).ok_or_else(|| self.refuse())
    }

    fn item(&mut self) -> Result<()> {
        self.statement = self.rest;
        if self.take(b'{') {
            self.reader.scopes.braces.push(self.reader.scopes.declared.len());
        } else if self.take(b'}') {
            self.close_scope();
        } else if self.take(b'@') {
            self.text.branches = true;
            let guard = self.operand()?;
            let mnemonic = self.word()?;
            self.instruction(guard, mnemonic)?;
        } else if !self.take(b';') {
            match self.word()? {
                ".pragma" => self.rest = &self.rest[self.rest.iter().take_while(|&&byte| byte != b';').count()..],
                ".reg" => {
                    let ty = self.word()?;
                    self.declare(ty)?;
                }
                word if word.starts_with(".reg.") => self.declare(&word[".reg".len()..])?,
                word if word.starts_with('.') => return Err(self.refuse()),
                word if self.take(b':') => self.place_label(word)?,
                word => self.instruction(Term::Missing, word)?,
            }
        }
        Ok(())
    }

    fn close_scope(&mut self) {
        let scopes = &mut self.reader.scopes;
        let start = scopes.braces.pop().unwrap_or(scopes.declared.len());
        for Declared { name, register, hides } in scopes.declared.drain(start..).rev() {
            if register >= self.first_register {
                self.text.registers.push(register);
            }
            match hides {
                Some(outer) => scopes.visible.insert(name, outer),
                None => scopes.visible.remove(&name),
            };
        }
    }

    fn declare(&mut self, ty: &str) -> Result<()> {
        use DataType::*;
        let class = match ty.strip_prefix('.').and_then(|word| DataType::from_word(word.as_bytes())) {
            Some(Pred) => Class::Pred,
            Some(B8 | U8 | S8 | B16 | U16 | S16 | F16 | Bf16) => Class::B16,
            Some(B32 | U32 | S32 | F32 | F16x2 | Bf16x2) => Class::B32,
            Some(B64 | U64 | S64 | F64) => Class::B64,
            Some(B128) => Class::B128,
            _ => return Err(self.refuse()),
        };
        loop {
            let name = self.word()?;
            let mut names = vec![name.to_owned()];
            if self.take(b'<') {
                let Term::Integer(count @ 0..=MOST_NUMBERED) = self.operand()? else { return Err(self.refuse()) };
                self.expect(b'>')?;
                names = (0..count).map(|number| format!("{name}{number}")).collect();
            }
            for name in names {
                let register = self.reader.source.new_register(class);
                self.reader.scopes.declare(name, register);
            }
            if !self.take(b',') {
                return self.expect(b';');
            }
        }
    }

    fn label(&mut self, name: &'p str) -> &mut (u32, bool) {
        let next = self.labels.len() as u32;
        self.labels.entry(name).or_insert((next, false))
    }

    fn place_label(&mut self, name: &'p str) -> Result<()> {
        self.text.branches = true;
        let (number, is_placed) = self.label(name);
        let label = Term::OwnLabel(*number);
        if std::mem::replace(is_placed, true) {
            return Err(self.refuse());
        }
        self.push(LABEL, Term::Missing, &[label]);
        Ok(())
    }

    fn instruction(&mut self, guard: Term, mnemonic: &str) -> Result<()> {
        let name = mnemonic.split('.').next().unwrap_or_default();
        if matches!(name, "call" | "brx") || (name == "ret" && !self.reader.is_routine) {
            return Err(self.refuse());
        }
        let form = self.reader.form_named(mnemonic)?;
        let mut terms = Terms::new();
        if name == "bra" {
            let target = self.word()?;
            terms.push(Term::OwnLabel(self.label(target).0));
        } else if self.peek() != Some(b';') {
            terms = self.list(Self::group)?;
        }
        self.expect(b';')?;
        self.push(form, guard, &terms);
        Ok(())
    }

    fn push(&mut self, form: u32, guard: Term, terms: &[Term]) {
        let start = self.reader.source.add_terms(terms);
        self.text.statements.push(Statement { form, guard, terms: start..start + terms.len() as u32, location: 0 });
    }

    fn list(&mut self, member: fn(&mut Self) -> Result<Term>) -> Result<Terms> {
        let mut terms = Terms::new();
        loop {
            terms.push(member(self)?);
            if !self.take(b',') {
                return Ok(terms);
            }
        }
    }

    /// An operand, which may be a vector, an address or a pair.
    fn group(&mut self) -> Result<Term> {
        if self.take(b'{') {
            let members = self.list(Self::operand)?;
            self.expect(b'}')?;
            return Ok(Term::Vector(self.reader.source.add_terms(&members), members.len() as u32));
        }
        if self.take(b'[') {
            let mut addends = Terms::new();
            addends.push(self.operand()?);
            while self.take(b'+') || self.peek() == Some(b'-') {
                addends.push(self.operand()?);
            }
            self.expect(b']')?;
            return Ok(Term::Sum(self.reader.source.add_terms(&addends), addends.len() as u32));
        }
        let first = self.operand()?;
        if !self.take(b'|') {
            return Ok(first);
        }
        let second = self.operand()?;
        Ok(Term::Pair(self.reader.source.add_terms(&[first, second])))
    }

    fn operand(&mut self) -> Result<Term> {
        let is_opposite = self.take(b'!');
        let is_negative = self.take(b'-');
        let term = if self.take(b'#') { self.hole() } else { self.name_or_number() };
        Ok(match term.ok_or_else(|| self.refuse())? {
            Term::Hole(index, None) if is_opposite => Term::NotHole(index),
            term if is_opposite => opposite(term),
            term if !is_negative => term,
            Term::Integer(number) => Term::Integer(number.wrapping_neg()),
            Term::Float64(bits) => Term::Float64(bits ^ 1 << 63),
            _ => return Err(self.refuse()),
        })
    }

    fn hole(&mut self) -> Option<Term> {
        let word = self.word().ok()?;
        Some(match word.split_once('.') {
            Some((index, element)) => Term::Hole(index.parse().ok()?, Some(element.parse().ok()?)),
            None => Term::Hole(word.parse().ok()?, None),
        })
    }

    fn name_or_number(&mut self) -> Option<Term> {
        let word = self.word().ok()?;
        if word.starts_with(|letter: char| letter.is_ascii_digit()) {
            return number(word);
        }
        let scopes = &self.reader.scopes;
        if let Some(&declared) = scopes.visible.get(word) {
            let register = scopes.declared[declared].register;
            self.text.has_outer_names |= register < self.first_register;
            return Some(Term::Register(register));
        }
        if let Some(name) = word.strip_prefix('%') {
            return Some(
                Sreg::from_word(name.as_bytes()).map_or_else(|| self.reader.special_register(name), Term::Sreg),
            );
        }
        match word {
            "_" => Some(Term::Sink),
            "WARP_SZ" => Some(Term::Sreg(Sreg::WarpSize)),
            "result" if self.reader.is_routine => Some(Term::Result),
            _ if self.reader.is_routine => word.strip_prefix("parameter")?.parse().ok().map(Term::Parameter),
            _ => None,
        }
    }
}

fn number(word: &str) -> Option<Term> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(|bits| Term::Integer(bits as i64))
    };
    match word.split_at_checked(2).unwrap_or((word, "")) {
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        ("0f" | "0F", digits) => u32::from_str_radix(digits, 16).ok().map(Term::Float32),
        ("0d" | "0D", digits) => u64::from_str_radix(digits, 16).ok().map(Term::Float64),
        _ if word.contains(['.', 'e', 'E']) => word.parse().ok().map(|value: f64| Term::Float64(value.to_bits())),
        _ => integer(word, if word.starts_with('0') { 8 } else { 10 }),
    }
}
