//! The PTX version that a piece of assembly needs. `table.rs` has the data.

mod table;
mod tokens;

use heddle_components::prelude::*;

use tokens::Tokens;

/// The lowest PTX version that has all that `text` uses: instructions, directives or a part of either.
///
/// The table has every word of the versions that it knows, so another word is taken to be of the newest version that
/// has the target. In `text`, `%r1` and `%rd1` are known to be integer registers of 32 and 64 bits.
pub fn of_assembly(text: &str, target: Target) -> u16 {
    let mut finder = VersionFinder { tokens: Tokens { rest: text }, sm: target.sm, ..VersionFinder::default() };
    while let Some(token) = finder.tokens.next() {
        match token.as_bytes() {
            [b'.', ..] => finder.directive(token),
            [b'@'] => finder.skip_guard(),
            // A label.
            _ if finder.tokens.peek() == Some(":") => {}
            [b'a'..=b'z', ..] => finder.instruction(token),
            _ => finder.note_name(token),
        }
    }
    finder.version.min(target.greatest_ptx_version())
}

/// A way to write an instruction.
pub struct InstructionForm {
    version: u16,
    /// Terms that must all hold, with spaces between them. `a|b` holds where the instruction has either qualifier, in
    /// any place, `!a|b` where it has neither, and `a|b>c` where one of the two stands before `c`. `a*` is any
    /// qualifier that starts with `a`.
    qualifiers: &'static str,
    /// On the operands and the number of the target.
    condition: fn(&[OperandText], u16) -> bool,
}

impl InstructionForm {
    const fn when(self, condition: fn(&[OperandText], u16) -> bool) -> Self {
        Self { condition, ..self }
    }

    fn fits(&self, qualifiers: &[&str], operands: &[OperandText], sm: u16) -> bool {
        let find = |choices: &str, qualifiers: &[&str]| {
            let is_choice = |qualifier: &&str| {
                choices.split('|').any(|choice| match choice.strip_suffix('*') {
                    Some(start) => qualifier.starts_with(start),
                    None => *qualifier == choice,
                })
            };
            qualifiers.iter().position(is_choice)
        };
        let holds = |term: &str| match (term.strip_prefix('!'), term.split_once('>')) {
            (Some(absent), _) => find(absent, qualifiers).is_none(),
            (_, Some((first, second))) => {
                find(first, qualifiers).is_some_and(|at| find(second, &qualifiers[at + 1..]).is_some())
            }
            _ => find(term, qualifiers).is_some(),
        };
        self.qualifiers.split_ascii_whitespace().all(holds) && (self.condition)(operands, sm)
    }
}

/// The text of an operand.
pub struct OperandText<'t>(&'t str);

impl OperandText<'_> {
    fn is_number_or(&self, register: &str) -> bool {
        self.0 == register || self.0.starts_with(|first: char| first.is_ascii_digit())
    }
}

/// The version of a word that is not in the table.
const UNKNOWN: u16 = u16::MAX;

#[derive(Default)]
struct VersionFinder<'t> {
    tokens: Tokens<'t>,
    sm: u16,
    version: u16,
    /// Of the current instruction.
    qualifiers: Vec<&'t str>,
    operands: Vec<OperandText<'t>>,
}

impl VersionFinder<'_> {
    fn note(&mut self, version: u16) {
        self.version = self.version.max(version);
    }

    fn skip_guard(&mut self) {
        while self.tokens.next() == Some("!") {}
    }

    fn note_name(&mut self, name: &str) {
        for &(start, version) in table::NAMES {
            if name.as_bytes()[0] == start.as_bytes()[0] && name.starts_with(start) {
                self.note(version);
            }
        }
    }

    /// Reads up to a semicolon, to the brace that opens a body, or to the end of a line where that ends the directive.
    fn directive(&mut self, first: &str) {
        if matches!(first, ".loc" | ".file" | ".version" | ".target" | ".address_size") {
            let (line, after) = self.tokens.rest.split_once('\n').unwrap_or((self.tokens.rest, ""));
            self.tokens.rest = after;
            return Tokens { rest: line }.for_each(|token| self.note_name(token));
        }
        let mut next = Some(first);
        let mut is_initialiser = false;
        let mut is_function = false;
        while let Some(token) = next.filter(|&token| token != ";" && (token != "{" || is_initialiser)) {
            is_initialiser |= token == "=";
            is_function |= token == ".func";
            match token.strip_prefix('.') {
                // The end of a decimal number.
                Some(_) if is_initialiser => {}
                Some("attribute") if is_function => self.note(80),
                Some(word) => self.note(table::qualifier(word).unwrap_or(UNKNOWN)),
                // A parameter of no stated size.
                None if token == "[" && is_function && self.tokens.peek() == Some("]") => self.note(60),
                None if token == "generic" && is_initialiser => self.note(31),
                // A mask that picks one byte of an address.
                None if token.starts_with("0x") && self.tokens.peek() == Some("(") => self.note(73),
                None => self.note_name(token),
            }
            next = self.tokens.next();
        }
    }

    fn instruction(&mut self, opcode: &str) {
        self.qualifiers.clear();
        while let Some(word) = self.tokens.peek().and_then(|token| token.strip_prefix('.')) {
            self.tokens.next();
            self.qualifiers.push(word);
            self.note(table::qualifier(word).unwrap_or(UNKNOWN));
        }
        self.read_operands();
        let Some((version, forms)) = table::opcode(opcode) else { return self.note(UNKNOWN) };
        self.note(version);
        for form in forms {
            if form.version > self.version && form.fits(&self.qualifiers, &self.operands, self.sm) {
                self.version = form.version;
            }
        }
    }

    fn read_operands(&mut self) {
        self.operands.clear();
        self.tokens.skip_blanks();
        let mut start = self.tokens.rest;
        let mut length = 0;
        let mut depth = 0isize;
        while let Some(token) = self.tokens.next().filter(|&token| token != ";") {
            match token {
                "," if depth == 0 => {
                    self.operands.push(OperandText(&start[..length]));
                    self.tokens.skip_blanks();
                    start = self.tokens.rest;
                    length = 0;
                    continue;
                }
                "{" | "[" | "(" => depth += 1,
                "}" | "]" | ")" => depth -= 1,
                _ => self.note_name(token),
            }
            length = start.len() - self.tokens.rest.len();
        }
        self.operands.push(OperandText(&start[..length]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(target: &str, text: &str) -> u16 {
        of_assembly(text, target.parse().unwrap())
    }

    #[test]
    fn qualifiers_count_in_any_order_and_only_on_their_instruction() {
        for (text, expected) in [
            ("red.global.add.v4.f32 [a], {b, b, b, b};", 81),
            ("red.v4.f32.global.add [a], {b, b, b, b};", 81),
            ("red .global\n.v2 .f32 .add [a], {b, b};", 81),
            ("ld.global.v4.f32 {b, b, b, b}, [a]; red.global.add.f32 [a], b;", 0),
            ("ld.u64.global.v4 {b, b, b, b}, [a];", 88),
            ("mbarrier.try_wait.parity.shared.b64 p, [a], 0; ld.relaxed.gpu.u32 b, [a];", 78),
            ("mbarrier.arrive.relaxed.cta.shared.b64 s, [a];", 86),
            ("fence.mbarrier_init.release.cluster;", 80),
            ("fence.release.gpu;", 86),
            ("wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {a, b, c, d}, x, y, p;", 80),
            ("wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.s8 {a, b, c, d}, x, y, p;", 84),
        ] {
            assert_eq!(version("sm_100a", text), expected, "{text}");
        }
    }

    #[test]
    fn the_types_of_a_conversion_count_in_their_order() {
        assert_eq!(version("sm_80", "cvt.rn.bf16.f32 a, b;"), 70);
        assert_eq!(version("sm_80", "cvt.f32.bf16 a, b;"), 71);
        assert_eq!(version("sm_90", "cvt.rn.satfinite.e4m3x2.f32 a, b, c;"), 78);
        assert_eq!(version("sm_89", "cvt.rn.satfinite.e4m3x2.f32 a, b, c;"), 81);
    }

    #[test]
    fn operands_count() {
        for (text, expected) in [
            ("max.f32 a, b, c;", 0),
            ("max.f32 a, b, c, d;", 88),
            ("mbarrier.arrive.b64 s, [a];", 70),
            ("mbarrier.arrive.b64 /* unused */ _ , [a];", 71),
            ("mbarrier.arrive.b64 s, [a], 2;", 78),
            ("cp.async.ca.shared.global [a], [b], 4, %r1;", 70),
            ("cp.async.ca.shared.global [a], [b], 4, p;", 75),
            ("tex.2d.v4.f32.f32 {a, b, c, d}|p, [t, {x, y}];", 71),
            ("mov.u32 a, %cluster_ctaid.x;", 78),
        ] {
            assert_eq!(version("sm_100", text), expected, "{text}");
        }
    }

    #[test]
    fn labels_guards_comments_and_names_are_no_instructions() {
        let text = "{ .reg .pred elect; // stacksave\n again: @!elect bra.uni again; /* a; tcgen05.ld */ done: }";
        assert_eq!(version("sm_52", text), 0);
        assert_eq!(version("sm_70", "{ top: @ ! p nanosleep.u32 1; }"), 63);
    }

    #[test]
    fn directives_count() {
        assert_eq!(version("sm_70", ".reg .b128 wide;"), 83);
        assert_eq!(version("sm_70", ".global .f32 table[2] = {1.5, 2.};\n.func f() { activemask.b32 a; }"), 62);
        assert_eq!(version("sm_70", ".file 1 \"a.cu\"\nnanosleep.u32 1;"), 63);
        assert_eq!(version("sm_90", ".pragma \"enable_smem_spilling\";"), 90);
    }

    #[test]
    fn an_unknown_word_gets_the_newest_version_that_has_the_target() {
        assert_eq!(version("sm_90", "teleport.b32 a, b;"), 95);
        assert_eq!(version("sm_90", "ld.global.L7::eager.b32 a, [b];"), 95);
        assert_eq!(version("sm_70", "teleport.b32 a, b;"), 88);
    }
}
