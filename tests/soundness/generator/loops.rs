//! Loops at the limits: of their counter's type, of the addresses that they span, and of their objects' lives.

use super::memory::Address;
use super::{Type, Writer, put, value};

impl Writer {
    /// A loop of up to `%n` trips. `body` gets the counter, an `i32`.
    pub(super) fn repeat(&mut self, body: impl FnOnce(&mut Self, &str)) {
        let trips = if self.scope.trips == 1 { "%n".to_owned() } else { value!(self, "lshr i32 %n, 2") };
        let [before, head, latch, exit, counter, next] =
            ["before", "head", "latch", "exit", "%counter", "%next"].map(|prefix| self.name(prefix));
        self.go_on_at(&before);
        self.go_on_at(&head);
        put!(self, "{counter} = phi i32 [ 0, %{before} ], [ {next}, %{latch} ]");
        self.nested(|writer| body(writer, &counter));
        self.go_on_at(&latch);
        put!(self, "{next} = add {} i32 {counter}, 1", self.pick(&["", "nsw", "nuw nsw"]));
        let goes_on = value!(self, "icmp {} i32 {next}, {trips}", self.pick(&["ult", "slt"]));
        put!(self, "br i1 {goes_on}, label %{head}, label %{exit}");
        self.start(&exit);
    }

    /// The counter's last value is within a step of the end of its type, so the step after that one overflows.
    pub(super) fn loop_to_the_end(&mut self) {
        let bits = self.pick(&[16, 32, 32, 64]);
        let ty = Type::int(bits);
        let is_signed = self.chance(2);
        let descends = self.chance(3);
        let stride = self.pick(&[1i128, 1, 2, 3]);
        let step = if descends { -stride } else { stride };
        let least = if is_signed { -(1i128 << (bits - 1)) } else { 0 };
        let slack = self.random.i128(0..stride);
        let last = if descends { least + slack } else { least + (1 << bits) - 1 - slack };
        // The long ones are more than is unrolled in full.
        let trips = if self.scope.trips == 1 { self.pick(&[3, 16, 160, 168]) } else { self.pick(&[1, 3, 8]) };
        let first = if self.chance(3) {
            let repeats = value!(self, "urem i32 %n, {trips}");
            let repeats = self.resize(&repeats, 32, bits);
            let span = value!(self, "mul {ty} {repeats}, {step}");
            value!(self, "sub {ty} {}, {span}", ty.number(last))
        } else {
            ty.number(last - (trips - 1) * step)
        };
        let seed = self.expression(ty, 0);

        let [before, head, exit, counter, next, hash, mixed] =
            ["before", "head", "exit", "%counter", "%next", "%hash", "%mixed"].map(|prefix| self.name(prefix));
        self.go_on_at(&before);
        self.go_on_at(&head);
        put!(self, "{counter} = phi {ty} [ {first}, %{before} ], [ {next}, %{head} ]");
        put!(self, "{hash} = phi {ty} [ {seed}, %{before} ], [ {mixed}, %{head} ]");
        let scaled = value!(self, "mul {ty} {hash}, 37");
        put!(self, "{mixed} = xor {ty} {scaled}, {counter}");
        // A test of the next value needs it to wrap. Otherwise it may be poison, since nothing uses the last one.
        let tests_next = self.chance(5);
        let flag = if tests_next {
            ""
        } else if is_signed {
            "nsw"
        } else {
            "nuw"
        };
        put!(self, "{next} = {} {flag} {ty} {counter}, {stride}", if descends { "sub" } else { "add" });
        let ordered = format!("{}{}t", if is_signed { 's' } else { 'u' }, if descends { 'g' } else { 'l' });
        let goes_on = if tests_next {
            value!(self, "icmp ne {ty} {next}, {}", ty.number(last + step))
        } else {
            value!(self, "icmp {} {ty} {counter}, {}", self.pick(&["ne", &ordered]), ty.number(last))
        };
        let pragma = if self.chance(3) { self.unroll_pragma() } else { String::new() };
        put!(self, "br i1 {goes_on}, label %{head}, label %{exit}{pragma}");
        self.start(&exit);
        self.observe(ty, mixed);
    }

    fn unroll_pragma(&mut self) -> String {
        let count = self.pick(&[2, 3, 4, 5, 6]);
        let hint = self.node(&format!("!\"llvm.loop.unroll.count\", i32 {count}"));
        let name = self.name("!");
        self.definitions += &format!("{name} = distinct !{{{name}, {hint}}}\n");
        format!(", !llvm.loop {name}")
    }

    /// Only the second trip writes, so the stride can be such that a few trips would wrap the address. Every trip
    /// reads the place that was written.
    pub(super) fn long_stride(&mut self) {
        let region = self.scope.shared.clone().filter(|_| !self.chance(4)).unwrap_or_else(|| self.region(true)).pointer;
        let stride = self.pick(&[1i64, 1, 1, -1]) << self.pick(&[26, 27, 28, 28, 29, 30, 59, 60]);
        // These are the same in all threads, as versioning needs.
        let zero = value!(self, "lshr i32 %n, 6");
        let row = value!(self, "add i32 {zero}, 1");
        let start = value!(self, "getelementptr i8, ptr {region}, i64 {}", -stride);
        let watched = value!(self, "getelementptr inbounds i32, ptr {region}, i32 {zero}");
        let stored = self.expression(Type::I32, 0);
        self.repeat(|writer, counter| {
            let writes = value!(writer, "icmp eq i32 {counter}, {row}");
            let write = |writer: &mut Self| {
                let wide = writer.resize(counter, 32, 64);
                let offset = value!(writer, "mul nsw i64 {wide}, {stride}");
                let place = value!(writer, "getelementptr i8, ptr {start}, i64 {offset}");
                put!(writer, "store i32 {stored}, ptr {place}");
            };
            writer.if_else(&writes, write, |_| {});
            let read = value!(writer, "load i32, ptr {watched}");
            writer.observe(Type::I32, read);
        });
    }

    /// One of two arrays comes to life, so they may share a slot, and a loop has code to update either.
    pub(super) fn one_of_two_objects(&mut self) {
        let test = self.condition();
        let test = if self.chance(2) { self.opaque("i1", &test) } else { test };
        let arrays = [(); 2].map(|()| self.slot("[4 x i32], align 4"));
        let for_the_live = |writer: &mut Self, write: &dyn Fn(&mut Self, &str)| {
            writer.if_else(&test, |writer| write(writer, &arrays[0]), |writer| write(writer, &arrays[1]));
        };
        for_the_live(self, &|writer, array| {
            writer.mark_lifetime(array, "start");
            writer.set_bytes(Address { pointer: array.to_owned(), align: 4 }, "16");
        });
        self.repeat(|writer, counter| {
            for_the_live(writer, &|writer, array| {
                let index = if writer.chance(2) { "0".to_owned() } else { value!(writer, "and i32 {counter}, 3") };
                let place = value!(writer, "getelementptr i32, ptr {array}, i32 {index}");
                let old = value!(writer, "load i32, ptr {place}");
                let new = value!(writer, "add i32 {old}, {}", writer.pick(&["1", "%n"]));
                put!(writer, "store i32 {new}, ptr {place}");
            });
        });
        for_the_live(self, &|writer, array| {
            let index = writer.opaque("i32", "0");
            let place = value!(writer, "getelementptr i32, ptr {array}, i32 {index}");
            let left = value!(writer, "load i128, ptr {place}, align 4");
            writer.observe(Type::int(128), left);
            writer.mark_lifetime(array, "end");
        });
    }
}
