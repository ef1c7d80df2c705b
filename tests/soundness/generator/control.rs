//! Random statements: assignments, branches, loops that always end, and calls.

use super::{REGION, Type, Writer, put, value};

pub const STATEMENTS: usize = 17;
/// How often each arm of `statement` is taken. Each module leaves some out and favours others.
pub const WEIGHTS: [u32; STATEMENTS] = [8, 6, 3, 2, 2, 1, 2, 1, 4, 1, 6, 2, 2, 3, 1, 2, 6];
/// Loops stop nesting where their body would run more often than this.
const MOST_TRIPS: usize = 48;

impl Writer {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        if !self.themes.is_empty() && self.chance(10) {
            return self.themed_statement();
        }
        let mut left = self.random.u32(..=self.weights.iter().sum::<u32>());
        let kind = self.weights.iter().position(|&weight| left.checked_sub(weight).map(|rest| left = rest).is_none());
        match kind.unwrap_or(0) {
            1 => self.store(),
            2 => self.update(),
            3 => self.neighbours(),
            4 => self.block_operation(),
            5 => self.atomic(),
            6 => self.choose_region(),
            7 => self.scoped_array(),
            8 => self.branch(),
            9 => self.switch(),
            10 if self.scope.trips * 2 <= MOST_TRIPS => self.counted_loop(),
            11 if !self.scope.exits.is_empty() => self.leave(),
            12 if !self.helpers.is_empty() => self.call_helper(),
            13 if self.scope.is_uniform => self.exchange(),
            14 => self.assumption(),
            15 => self.guarded(),
            16 => self.crowd(),
            _ => self.assignment(),
        }
    }

    pub(super) fn block(&mut self) {
        self.nested(|writer| {
            // A value from just before the block, which may have no other use.
            if let Some((ty, recent)) = writer.scope.values.last().cloned().filter(|_| writer.chance(3)) {
                writer.observe(ty, recent);
            }
            for _ in 0..writer.random.usize(1..=writer.budget.clamp(1, 4)) {
                if writer.budget > 0 { writer.statement() } else { writer.assignment() }
            }
        });
    }

    fn assignment(&mut self) {
        let ((ty, slot), depth) = (self.pick(&self.variables.clone()), self.random.u32(..4));
        let new = self.expression(ty, depth);
        put!(self, "store {ty} {new}, ptr {slot}");
        if self.chance(2) {
            self.observe(ty, new);
        }
    }

    /// Mixes a value into the checksum, so that a wrong one reaches the output.
    pub(super) fn observe(&mut self, ty: Type, x: String) {
        let bits = self.low_bits(ty, x);
        let old = value!(self, "load i32, ptr %checksum");
        let shifted = value!(self, "mul i32 {old}, 33");
        let new = value!(self, "xor i32 {shifted}, {bits}");
        put!(self, "store i32 {new}, ptr %checksum");
    }

    /// Lets later code use a value, and often sends it to the output too.
    pub(super) fn keep(&mut self, ty: Type, kept: String) {
        if self.chance(2) {
            self.observe(ty, kept.clone());
        } else if let Some((_, slot)) = self.variables.iter().find(|(of, _)| *of == ty).cloned() {
            put!(self, "store {ty} {kept}, ptr {slot}");
        }
        self.scope.values.push((ty, kept));
    }

    fn branch(&mut self) {
        let is_uniform = self.chance(4);
        let known = self.scope.values.len();
        let test =
            if is_uniform { value!(self, "icmp ugt i32 %n, {}", self.random.u32(..12)) } else { self.condition() };
        if self.chance(2) {
            self.scope.values.truncate(known);
        }
        let [then, otherwise, join] = ["then", "else", "join"].map(|prefix| self.name(prefix));
        let arms = if self.chance(2) { vec![&then, &otherwise] } else { vec![&then] };
        put!(self, "br i1 {test}, label %{then}, label %{}", arms.get(1).unwrap_or(&&join));
        for arm in arms {
            self.start(arm);
            self.nested(|writer| {
                writer.scope.is_uniform &= is_uniform;
                writer.block();
            });
            put!(self, "br label %{join}");
        }
        self.start(&join);
    }

    pub(super) fn if_else(&mut self, test: &str, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let [first, second, join] = ["then", "else", "join"].map(|prefix| self.name(prefix));
        put!(self, "br i1 {test}, label %{first}, label %{second}");
        self.start(&first);
        self.nested(then);
        put!(self, "br label %{join}");
        self.start(&second);
        self.nested(otherwise);
        self.go_on_at(&join);
    }

    /// One of two values, by a select or by a phi.
    pub(super) fn merge(&mut self, ty: &str, test: &str, then: &str, otherwise: &str) -> String {
        if self.chance(2) {
            return value!(self, "select i1 {test}, {ty} {then}, {ty} {otherwise}");
        }
        let [first, second] = ["from", "from"].map(|prefix| self.name(prefix));
        self.if_else(test, |writer| writer.go_on_at(&first), |writer| writer.go_on_at(&second));
        value!(self, "phi {ty} [ {then}, %{first} ], [ {otherwise}, %{second} ]")
    }

    fn switch(&mut self) {
        let ty = Type::int(self.pick(&[5, 8, 16, 32, 32, 64]));
        let (chosen, count) = (self.expression(ty, 1), self.random.usize(2..5));
        let chosen = value!(self, "{} {ty} {chosen}, 7", self.pick(&["and", "srem"]));
        let labels: Vec<_> = (0..=count).map(|_| self.name("case")).collect();
        let numbers: Vec<_> = (-3..9).filter(|_| self.chance(2)).collect();
        let cases: String = numbers.iter().map(|it| format!("{ty} {it}, label %{} ", self.pick(&labels))).collect();
        put!(self, "switch {ty} {chosen}, label %{} [ {cases}]", self.pick(&labels));
        for index in 0..count {
            self.start(&labels[index]);
            self.nested(|writer| {
                writer.scope.is_uniform = false;
                writer.block();
            });
            put!(self, "br label %{}", labels[if self.chance(3) { index + 1 } else { count }]);
        }
        self.start(&labels[count]);
    }

    /// `continue`, `break` or `return`, from any depth.
    fn leave(&mut self) {
        let (test, exit, next) = (self.condition(), self.pick(&self.scope.exits.clone()), self.name("stay"));
        put!(self, "br i1 {test}, label %{exit}, label %{next}");
        self.start(&next);
    }

    fn assumption(&mut self) {
        self.declarations.insert("void @llvm.assume(i1)".to_owned());
        let holds = value!(self, "icmp {} i32 %n, 40", self.pick(&["ult", "slt", "ne"]));
        put!(self, "call void @llvm.assume(i1 {holds})");
    }

    fn call_helper(&mut self) {
        let (name, ty) = self.pick(&self.helpers.clone());
        let [a, b, copied] = [true, true, false].map(|to_write| self.region(to_write).pointer);
        let count = if self.chance(2) { "%n".to_owned() } else { self.random.u32(..9).to_string() };
        let x = self.expression(ty, 1);
        let copy = format!("ptr byval([{REGION} x i8]) align 4 {copied}");
        let result = value!(self, "call {ty} @{name}(ptr {a}, ptr {b}, {copy}, i32 {count}, {ty} {x})");
        self.keep(ty, result);
    }

    /// The counter goes from `base` to `base + limit`, or back. Near the end of its type, it may wrap.
    fn counted_loop(&mut self) {
        let (bits, most) = (self.pick(&[8, 16, 32, 32, 32, 64, 64]), self.pick(&[2, 3, 4, 7, 8, 11, 19]));
        let (ty, most) = (Type::int(bits), most.min(MOST_TRIPS / self.scope.trips));
        let (kind, step) = (self.random.u32(..3), self.pick(&[1, 1, 1, 2, 3]));
        let limit = match kind {
            0 => self.pick(&[0, 1, most, most, most, most - 1]).to_string(),
            _ => {
                let source = if kind == 1 { "%n".to_owned() } else { self.expression(Type::I32, 1) };
                let limit = value!(self, "urem i32 {source}, {}", most + 1);
                self.resize(&limit, 32, bits)
            }
        };
        let (tests_first, descends, wraps) = (self.chance(2), self.chance(4), self.chance(6));
        // Only a test for equality survives wrapping, and it must not be stepped over.
        let (step, tests_first) = if wraps { (1, true) } else { (step, tests_first) };
        let base = if wraps { self.pick(&[-2, (1i128 << (bits - 1)) - 2]) } else { self.pick(&[0, 0, 0, 3, -4]) };
        let is_unsigned = base >= if descends { step } else { 0 } && self.chance(2);
        let (far, near) = (value!(self, "add {ty} {limit}, {base}"), base.to_string());
        let (first, end) = if descends { (far, near) } else { (near, far) };
        let is_exact = wraps || (step == 1 && tests_first && self.chance(3));
        let includes_end = !is_exact && self.chance(4);
        let condition = match is_exact {
            true => "ne".to_owned(),
            false => {
                let (sign, direction) = (if is_unsigned { 'u' } else { 's' }, if descends { 'g' } else { 'l' });
                format!("{sign}{direction}{}", if includes_end { 'e' } else { 't' })
            }
        };

        let [head, body, middle, latch, exit] = ["head", "body", "middle", "latch", "exit"].map(|it| self.name(it));
        let slot = self.slot(&ty.to_string());
        put!(self, "store {ty} {first}, ptr {slot}");
        let test = |writer: &mut Self, onward: &str| {
            let counter = value!(writer, "load {ty}, ptr {slot}");
            let goes_on = value!(writer, "icmp {condition} {ty} {counter}, {end}");
            put!(writer, "br i1 {goes_on}, label %{onward}, label %{exit}");
        };
        let has_second_entry = !tests_first && self.chance(8);
        if has_second_entry {
            let skips = self.condition();
            put!(self, "br i1 {skips}, label %{middle}, label %{head}");
            self.start(&head);
        } else {
            self.go_on_at(&head);
        }
        if tests_first {
            test(self, &body);
            self.start(&body);
        }
        let stays_uniform = self.scope.is_uniform && kind != 2 && !has_second_entry && self.chance(2);
        for next in if has_second_entry { vec![&middle, &latch] } else { vec![&latch] } {
            self.nested(|writer| {
                writer.scope.is_uniform = stays_uniform;
                writer.scope.trips *= most;
                writer.scope.exits.extend([latch.clone(), exit.clone()].into_iter().filter(|_| !stays_uniform));
                let counter = value!(writer, "load {ty}, ptr {slot}");
                let index = value!(writer, "sub {} {ty} {counter}, {base}", if wraps { "" } else { "nsw" });
                let wide = writer.pick(&[32, 64]);
                let index = writer.resize(&index, bits, wide);
                writer.scope.counters.push((Type::int(wide), index, most));
                writer.scope.values.push((ty, counter));
                writer.block();
            });
            self.go_on_at(next);
        }
        let (counter, flag) = (value!(self, "load {ty}, ptr {slot}"), if wraps || self.chance(3) { "" } else { "nsw" });
        let next = value!(self, "add {flag} {ty} {counter}, {}", if descends { -step } else { step });
        put!(self, "store {ty} {next}, ptr {slot}");
        if tests_first {
            put!(self, "br label %{head}")
        } else {
            test(self, &head)
        }
        self.start(&exit);
        let last = value!(self, "load {ty}, ptr {slot}");
        self.scope.values.push((ty, last));
    }

    /// Of a small number that is not negative.
    pub(super) fn resize(&mut self, x: &str, from: u32, to: u32) -> String {
        let cast = if from > to { "trunc" } else { self.pick(&["zext", "sext"]) };
        if from == to { x.to_owned() } else { value!(self, "{cast} i{from} {x} to i{to}") }
    }
}
