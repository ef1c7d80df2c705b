//! Random statements: assignments, branches, loops that always end, and calls.

use super::{Counter, REGION, Type, Writer, put, value};

#[derive(Clone, Copy)]
pub enum Statement {
    Assignment,
    Store,
    Update,
    Neighbours,
    BlockOperation,
    Atomic,
    ChooseRegion,
    ScopedArray,
    Branch,
    Switch,
    CountedLoop,
    Leave,
    CallHelper,
    Exchange,
    Assumption,
    Guarded,
    Crowd,
}

/// How often each kind of statement is written. Each module leaves some out and favours others.
pub const WEIGHTS: &[(Statement, u32)] = &[
    (Statement::Assignment, 8),
    (Statement::Store, 6),
    (Statement::Update, 3),
    (Statement::Neighbours, 2),
    (Statement::BlockOperation, 2),
    (Statement::Atomic, 1),
    (Statement::ChooseRegion, 2),
    (Statement::ScopedArray, 1),
    (Statement::Branch, 4),
    (Statement::Switch, 1),
    (Statement::CountedLoop, 6),
    (Statement::Leave, 2),
    (Statement::CallHelper, 2),
    (Statement::Exchange, 3),
    (Statement::Assumption, 1),
    (Statement::Guarded, 2),
    (Statement::Crowd, 6),
];
/// Loops stop nesting where their body would run more often than this.
const MOST_TRIPS: usize = 48;

/// What a loop's trip count depends on.
#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Constant,
    /// An argument of the kernel.
    Uniform,
    /// Any expression, which may differ between threads.
    Divergent,
}

impl Writer {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        if !self.themes.is_empty() && self.chance(10) {
            return self.themed_statement();
        }
        match self.choose_statement() {
            Statement::Store => self.store(),
            Statement::Update => self.update(),
            Statement::Neighbours => self.neighbours(),
            Statement::BlockOperation => self.block_operation(),
            Statement::Atomic => self.atomic(),
            Statement::ChooseRegion => self.choose_region(),
            Statement::ScopedArray => self.scoped_array(),
            Statement::Branch => self.branch(),
            Statement::Switch => self.switch(),
            Statement::CountedLoop if self.scope.trips * 2 <= MOST_TRIPS => self.counted_loop(),
            Statement::Leave if !self.scope.exits.is_empty() => self.leave(),
            Statement::CallHelper if !self.helpers.is_empty() => self.call_helper(),
            Statement::Exchange if self.scope.is_uniform => self.exchange(),
            Statement::Assumption => self.assumption(),
            Statement::Guarded => self.guarded(),
            Statement::Crowd => self.crowd(),
            _ => self.assignment(),
        }
    }

    fn choose_statement(&mut self) -> Statement {
        let total: u32 = self.weights.iter().map(|(_, weight)| weight).sum();
        let mut left = self.random.u32(..=total);
        for &(statement, weight) in &self.weights {
            if left < weight {
                return statement;
            }
            left -= weight;
        }
        Statement::Assignment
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
        let (ty, slot) = self.pick(&self.variables.clone());
        let depth = self.random.u32(..4);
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
        let chosen = self.expression(ty, 1);
        let count = self.random.usize(2..5);
        let chosen = value!(self, "{} {ty} {chosen}, 7", self.pick(&["and", "srem"]));
        let labels: Vec<_> = (0..=count).map(|_| self.name("case")).collect();
        let numbers: Vec<_> = (-3..9).filter(|_| self.chance(2)).collect();
        let cases: String =
            numbers.iter().map(|number| format!("{ty} {number}, label %{} ", self.pick(&labels))).collect();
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
        let test = self.condition();
        let exit = self.pick(&self.scope.exits.clone());
        let next = self.name("stay");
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
        let bits = self.pick(&[8, 16, 32, 32, 32, 64, 64]);
        let most = self.pick(&[2, 3, 4, 7, 8, 11, 19]);
        let ty = Type::int(bits);
        let most = most.min(MOST_TRIPS / self.scope.trips);
        let bound = match self.random.u32(..3) {
            0 => Bound::Constant,
            1 => Bound::Uniform,
            _ => Bound::Divergent,
        };
        let step = self.pick(&[1, 1, 1, 2, 3]);
        let limit = match bound {
            Bound::Constant => self.pick(&[0, 1, most, most, most, most - 1]).to_string(),
            _ => {
                let source = if bound == Bound::Uniform { "%n".to_owned() } else { self.expression(Type::I32, 1) };
                let limit = value!(self, "urem i32 {source}, {}", most + 1);
                self.resize(&limit, 32, bits)
            }
        };
        let tests_first = self.chance(2);
        let descends = self.chance(4);
        let wraps = self.chance(6);
        // Only a test for equality survives wrapping, and it must not be stepped over.
        let (step, tests_first) = if wraps { (1, true) } else { (step, tests_first) };
        let base = if wraps { self.pick(&[-2, (1i128 << (bits - 1)) - 2]) } else { self.pick(&[0, 0, 0, 3, -4]) };
        let is_unsigned = base >= if descends { step } else { 0 } && self.chance(2);
        let far = value!(self, "add {ty} {limit}, {base}");
        let near = base.to_string();
        let (first, end) = if descends { (far, near) } else { (near, far) };
        let is_exact = wraps || (step == 1 && tests_first && self.chance(3));
        let includes_end = !is_exact && self.chance(4);
        let condition = if is_exact {
            "ne".to_owned()
        } else {
            let sign = if is_unsigned { 'u' } else { 's' };
            let direction = if descends { 'g' } else { 'l' };
            format!("{sign}{direction}{}", if includes_end { 'e' } else { 't' })
        };

        let [head, body, middle, latch, exit] =
            ["head", "body", "middle", "latch", "exit"].map(|prefix| self.name(prefix));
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
        let stays_uniform = self.scope.is_uniform && bound != Bound::Divergent && !has_second_entry && self.chance(2);
        for next in if has_second_entry { vec![&middle, &latch] } else { vec![&latch] } {
            self.nested(|writer| {
                writer.scope.is_uniform = stays_uniform;
                writer.scope.trips *= most;
                if !stays_uniform {
                    writer.scope.exits.extend([latch.clone(), exit.clone()]);
                }
                let counter = value!(writer, "load {ty}, ptr {slot}");
                let index = value!(writer, "sub {} {ty} {counter}, {base}", if wraps { "" } else { "nsw" });
                let wide = writer.pick(&[32, 64]);
                let index = writer.resize(&index, bits, wide);
                writer.scope.counters.push(Counter { ty: Type::int(wide), name: index, most });
                writer.scope.values.push((ty, counter));
                writer.block();
            });
            self.go_on_at(next);
        }
        let counter = value!(self, "load {ty}, ptr {slot}");
        let flag = if wraps || self.chance(3) { "" } else { "nsw" };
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
