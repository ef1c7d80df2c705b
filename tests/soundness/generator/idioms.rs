//! The idioms of index arithmetic and control that single passes look for, and near misses of them.

use super::{REGION, Type, Writer, put, value};

const I32: Type = Type::I32;

impl Writer {
    pub(super) fn index_idiom(&mut self) {
        for _ in 0..3 {
            match self.random.usize(..6) {
                0 => self.spelled_remainder(),
                1 => self.padded_index(),
                2 => self.swizzled_access(),
                3 => self.tiny_array(),
                4 => self.bytes_of_words(),
                _ => self.midpoint(),
            }
        }
    }

    pub(super) fn control_idiom(&mut self) {
        for _ in 0..2 {
            match self.random.usize(..4) {
                0 => self.twin_stores(),
                1 => self.invariant_region(),
                2 => self.strided_loop(),
                _ => self.load_past_branch(),
            }
        }
    }

    /// Any number of at most so many bits.
    fn below(&mut self, bits: u32) -> String {
        let number = self.expression(I32, 1);
        let number = self.opaque("i32", &number);
        value!(self, "lshr i32 {number}, {}", 32 - bits)
    }

    /// The address of a random word of a region, of which `spare` more follow.
    fn word_in(&mut self, region: &str, spare: usize) -> String {
        let number = self.below(8);
        let index = value!(self, "urem i32 {number}, {}", REGION / 4 - spare);
        value!(self, "getelementptr inbounds i32, ptr {region}, i32 {index}")
    }

    /// `x - x / (a * b) * a * b`, at 32 or 64 bits, with dividends of each size that has its own code.
    fn spelled_remainder(&mut self) {
        let bits = self.pick(&[19, 20, 21, 31, 32]);
        let mut x = self.below(bits);
        let [mut a, mut b] = [(); 2].map(|()| {
            let bits = self.pick(&[2, 7, 15]);
            let factor = self.below(bits);
            value!(self, "add i32 {factor}, 2")
        });
        let is_signed = self.chance(2);
        if is_signed && self.chance(2) {
            a = value!(self, "sub i32 0, {a}");
        }
        let ty = self.pick(&[I32, Type::I64]);
        if ty != I32 {
            for operand in [&mut x, &mut a, &mut b] {
                *operand = value!(self, "{} i32 {operand} to i64", if is_signed { "sext" } else { "zext" });
            }
        }
        let divisor = value!(self, "mul {ty} {a}, {b}");
        let quotient = value!(self, "{} {ty} {x}, {divisor}", if is_signed { "sdiv" } else { "udiv" });
        let partial = value!(self, "mul {ty} {quotient}, {a}");
        let product = value!(self, "mul {ty} {partial}, {}", if self.chance(5) { &a } else { &b });
        let remainder = value!(self, "sub {ty} {x}, {product}");
        self.observe(ty, quotient);
        self.observe(ty, remainder);
    }

    /// `(x + c + y) >> k` and `(x + c + y) & mask`, where the low bits may or may not carry.
    fn padded_index(&mut self) {
        let [x, y] = [(); 2].map(|()| {
            let number = self.below(6);
            value!(self, "shl i32 {number}, {}", self.random.u32(..7))
        });
        let offset = value!(self, "add i32 {x}, {}", self.pick(&[1, 3, 15, 16, 32, 33, 96, -32]));
        let sum = if self.chance(3) { offset } else { value!(self, "add i32 {offset}, {y}") };
        let result =
            value!(self, "{} i32 {sum}, {}", self.pick(&["lshr", "ashr", "and"]), self.pick(&[1, 3, 5, 7, 15]));
        self.observe(I32, result);
    }

    fn swizzled_access(&mut self) {
        let region = self.scope.shared.clone().unwrap_or_else(|| self.region(false));
        let row = self.below(2);
        let pattern_bits = self.pick(&[1, 2, 3]);
        let pattern = self.below(pattern_bits);
        let index = value!(self, "add i32 {row}, {}", self.random.u32(..13));
        let swizzled = value!(self, "xor i32 {index}, {pattern}");
        let address = value!(self, "getelementptr inbounds i32, ptr {}, i32 {swizzled}", region.pointer);
        let loaded = value!(self, "load i32, ptr {address}, align 4");
        self.observe(I32, loaded);
    }

    fn tiny_array(&mut self) {
        let array = self.slot("[4 x i32]");
        for element in 0..4 {
            let first = self.expression(I32, 0);
            let address = value!(self, "getelementptr inbounds i32, ptr {array}, i32 {element}");
            put!(self, "store i32 {first}, ptr {address}");
        }
        for _ in 0..3 {
            let index = self.below(1);
            let start = value!(self, "getelementptr inbounds i32, ptr {array}, i32 {}", self.random.u32(..3));
            let address = value!(self, "getelementptr inbounds i32, ptr {start}, i32 {index}");
            if self.chance(3) {
                let new = self.expression(I32, 1);
                put!(self, "store i32 {new}, ptr {address}");
            }
            let loaded = value!(self, "load i32, ptr {address}");
            self.observe(I32, loaded);
        }
    }

    /// A word is read, a part of what may be the same word is written, and a part of the first is read.
    fn bytes_of_words(&mut self) {
        let region = self.region(true).pointer;
        let first = self.word_in(&region, 0);
        let second = if self.chance(2) { self.opaque("ptr", &first) } else { self.word_in(&region, 0) };
        for word in [&first, &second] {
            let whole = value!(self, "load i32, ptr {word}, align 4");
            self.observe(I32, whole);
        }
        let part_of = |writer: &mut Self, word: &str| {
            let (bits, offset) = writer.pick(&[(8, 0), (8, 1), (8, 3), (16, 0), (16, 1), (16, 2)]);
            (Type::int(bits), value!(writer, "getelementptr inbounds i8, ptr {word}, i32 {offset}"))
        };
        let (ty, written) = part_of(self, &second);
        put!(self, "store {ty} {}, ptr {written}, align 1", self.random.u8(..128));
        let (ty, read) = part_of(self, &first);
        let part = value!(self, "load {ty}, ptr {read}, align 1");
        self.observe(ty, part);
    }

    /// `(high - low) / 2`, under a test that may or may not order them.
    fn midpoint(&mut self) {
        let [low, high] = [(); 2].map(|()| self.below(5));
        let test = value!(self, "icmp {} i32 {low}, {high}", self.pick(&["slt", "sle", "sgt", "sge", "ne"]));
        let halve = |writer: &mut Self| {
            let distance = value!(writer, "sub nsw i32 {high}, {low}");
            let half = value!(writer, "sdiv i32 {distance}, 2");
            writer.observe(I32, half);
        };
        self.if_else(&test, halve, halve);
    }

    fn twin_stores(&mut self) {
        let region = self.region(true).pointer;
        let index = self.below(4);
        let test = self.condition();
        let side = |writer: &mut Self| {
            let stored = writer.expression(I32, 1);
            let cell = value!(writer, "getelementptr inbounds i32, ptr {region}, i32 {index}");
            let address = value!(writer, "getelementptr inbounds i32, ptr {cell}, i32 {}", writer.pick(&[0, 0, 0, 1]));
            put!(writer, "store i32 {stored}, ptr {address}, align 4");
            if writer.chance(5) {
                let again = value!(writer, "load i32, ptr {cell}, align 4");
                writer.observe(I32, again);
            }
        };
        self.if_else(&test, side, side);
    }

    /// A loop with a branch on an invariant, one side of which divides by it.
    fn invariant_region(&mut self) {
        let divisor = self.below(2);
        let dividend = self.below(32);
        let result = self.slot("i32");
        self.repeat(|writer, counter| {
            let dividend = if writer.chance(4) { counter } else { &dividend };
            let is_zero = value!(writer, "icmp eq i32 {divisor}, 0");
            let divide = |writer: &mut Self| {
                let quotient = value!(writer, "udiv i32 {dividend}, {divisor}");
                put!(writer, "store i32 {quotient}, ptr {result}");
            };
            writer.if_else(&is_zero, |writer| put!(writer, "store i32 7, ptr {result}"), divide);
            let chosen = value!(writer, "load i32, ptr {result}");
            let scaled = value!(writer, "mul i32 {chosen}, 3");
            let mixed = value!(writer, "add i32 {scaled}, {counter}");
            writer.observe(I32, mixed);
        });
    }

    /// A sum over a region, by a step that is known only at run time.
    fn strided_loop(&mut self) {
        let region = self.region(false).pointer;
        let start = self.below(3);
        let step = self.below(2);
        let step = value!(self, "add i32 {step}, 1");
        let bound = self.below(4);
        let bound = value!(self, "add i32 {bound}, {}", self.random.u32(..9));
        let [before, head, exit, counter, next, sum, new] =
            ["before", "head", "exit", "%counter", "%next", "%sum", "%new"].map(|prefix| self.name(prefix));
        self.go_on_at(&before);
        self.go_on_at(&head);
        put!(self, "{counter} = phi i32 [ {start}, %{before} ], [ {next}, %{head} ]");
        put!(self, "{sum} = phi i32 [ 0, %{before} ], [ {new}, %{head} ]");
        let address = value!(self, "getelementptr inbounds i32, ptr {region}, i32 {counter}");
        let loaded = value!(self, "load i32, ptr {address}, align 4");
        put!(self, "{new} = add i32 {sum}, {loaded}");
        put!(self, "{next} = add i32 {counter}, {step}");
        let goes_on = value!(self, "icmp {} i32 {next}, {bound}", self.pick(&["ult", "slt", "ule", "sle"]));
        put!(self, "br i1 {goes_on}, label %{head}, label %{exit}");
        self.start(&exit);
        self.observe(I32, new);
    }

    /// Two loads with a branch between them, which may write what the second reads.
    fn load_past_branch(&mut self) {
        let region = self.region(true).pointer;
        let word = self.word_in(&region, 1);
        let neighbour = value!(self, "getelementptr inbounds i32, ptr {word}, i32 1");
        let first = value!(self, "load i32, ptr {word}, align 4");
        let test = value!(self, "icmp slt i32 {first}, 2");
        let side = |writer: &mut Self| {
            if writer.chance(3) {
                put!(writer, "store i32 {first}, ptr {neighbour}, align 4");
            } else {
                let loaded = writer.load(I32);
                writer.observe(I32, loaded);
            }
        };
        self.if_else(&test, side, side);
        let second = value!(self, "load i32, ptr {neighbour}, align 4");
        self.observe(I32, second);
    }
}
