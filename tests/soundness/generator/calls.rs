//! Calls across which something must be kept: a floating-point mode, narrow lanes, or the bits of another type.

use super::{Type, Writer, value};

const FLUSHES: &str = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
const KEEPS: &str = r#""denormal-fp-math-f32"="ieee,ieee""#;
const UNSAFE: &str = r#""unsafe-fp-math"="true""#;

impl Writer {
    fn inlining(&mut self) -> &'static str {
        self.pick(&["", "", "noinline", "alwaysinline"])
    }

    /// A function of two floats that only passes them on.
    fn forwarder(&mut self, callee: &str, mode: &str) -> String {
        let attributes = format!("{} {mode}", self.inlining());
        self.function("float", "float %x, float %y", &attributes, |writer| {
            value!(writer, "call float {callee}(float %x, float %y)")
        })
    }

    /// A flushing function must take a subnormal operand as zero, but need not flush a result. So it makes none.
    pub(super) fn mixed_flushing(&mut self) {
        let flushes = self.chance(2);
        let attributes = format!("{} {}", self.inlining(), if flushes { FLUSHES } else { self.pick(&[KEEPS, ""]) });
        let mut callee = self.function("float", "float %x, float %y", &attributes, |writer| {
            match writer.random.u32(..if flushes { 2 } else { 4 }) {
                0 => value!(writer, "fmul float %x, 0x41D0000000000000"),
                1 => {
                    let is_less = value!(writer, "fcmp olt float %x, %y");
                    value!(writer, "uitofp i1 {is_less} to float")
                }
                _ => value!(writer, "{} float %x, %y", writer.pick(&["fadd", "fsub"])),
            }
        });
        for _ in 0..self.random.usize(..3) {
            let mode = self.pick(&[FLUSHES, FLUSHES, KEEPS, ""]);
            callee = self.forwarder(&callee, mode);
        }
        let [x, y] = [(); 2].map(|()| {
            let bits = if self.chance(4) { self.constant(Type::I32) } else { self.expression(Type::I32, 1) };
            let tiny = value!(self, "and i32 {bits}, {}", 0x80FF_FFFF_u32 as i32);
            value!(self, "bitcast i32 {tiny} to float")
        });
        let result = value!(self, "call float {callee}(float {x}, float {y})");
        self.observe(Type::F32, result);
    }

    pub(super) fn exact_inside_unsafe(&mut self) {
        let inlining = self.inlining();
        let exact = self.function("float", "float %x, float %y", inlining, |writer| {
            if writer.chance(2) {
                return writer.call(Type::F32, "llvm.sqrt.f32", &[(Type::F32, "%x")]);
            }
            value!(writer, "fdiv float %x, {}", writer.pick(&["%y", "%y", "0x4008000000000000"]))
        });
        let caller = self.forwarder(&exact, UNSAFE);
        let [x, y] = [(); 2].map(|()| self.expression(Type::F32, 1));
        let result = value!(self, "call float {caller}(float {x}, float {y})");
        self.observe(Type::F32, result);
    }

    pub(super) fn pass_narrow_lanes(&mut self) {
        let ty = Type::with_narrow_lanes(&mut self.random);
        let operation = self.pick(&["add", "xor", "or"]);
        let callee = self.function(&ty.to_string(), &format!("{ty} %x, i32 %n, {ty} %y"), "noinline", |writer| {
            value!(writer, "{operation} {ty} %x, %y")
        });
        let [x, y] = [(); 2].map(|()| self.expression(ty, 1));
        let result = value!(self, "call {ty} {callee}({ty} {x}, i32 %n, {ty} {y})");
        self.observe(ty, result);
    }

    pub(super) fn call_with_same_bits(&mut self) {
        let whole = Type::int(self.pick(&[32, 64]));
        let disguises: &[&str] = if whole == Type::I32 {
            &["i32", "{ i32 }", "[1 x i32]", "<2 x i16>", "{ i16, i16 }", "<4 x i8>", "[4 x i8]"]
        } else {
            &["i64", "{ i64 }", "[1 x i64]", "<2 x i32>", "{ i32, i32 }", "{ { i32 }, [2 x i16] }"]
        };
        let [taken, returned, given, received] = [(); 4].map(|()| self.pick(disguises));
        let inlining = self.inlining();
        let callee = self.function(returned, &format!("{taken} %x"), inlining, |writer| {
            let bits = writer.through_memory("%x", taken, &whole.to_string());
            let changed = value!(writer, "mul {whole} {bits}, 69069");
            writer.through_memory(&changed, &whole.to_string(), returned)
        });
        let x = self.expression(whole, 1);
        let argument = self.through_memory(&x, &whole.to_string(), given);
        let result = value!(self, "call {received} {callee}({given} {argument})");
        let bits = self.through_memory(&result, received, &whole.to_string());
        self.observe(whole, bits);
    }

    fn through_memory(&mut self, x: &str, from: &str, to: &str) -> String {
        let slot = self.slot("i64, align 8");
        self.add(&format!("store {from} {x}, ptr {slot}"));
        value!(self, "load {to}, ptr {slot}")
    }
}
