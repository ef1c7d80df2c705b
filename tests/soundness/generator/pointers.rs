//! Pointers that stray far from their object, and fields whose place depends on the data layout.

use super::{REGION, Region, Type, Writer, put, value};

impl Writer {
    pub(super) fn stray_pointer(&mut self) {
        let region = self.scope.shared.clone().unwrap_or_else(|| self.region(true));
        let is_below = self.chance(2);
        let distance = self.distance(is_below);
        let home = &region.pointer;
        let mut strayed = value!(self, "getelementptr i8, ptr {home}, i64 {distance}");
        let mut align = region.align;
        match self.random.u32(..5) {
            0 => return self.compare_strayed(home, &strayed, is_below),
            1 => strayed = self.opaque("ptr", &strayed),
            2 => {
                let test = self.condition();
                let other = self.region(true);
                let theirs = value!(self, "getelementptr i8, ptr {}, i64 {distance}", other.pointer);
                strayed = self.merge("ptr", &test, &strayed, &theirs);
                align = align.min(other.align);
            }
            _ => {}
        }
        let back = value!(self, "sub i64 0, {distance}");
        let back = if self.chance(2) { self.opaque("i64", &back) } else { back };
        if self.chance(3) {
            let reader = self.function("i32", "ptr %p, i64 %back", "noinline", |writer| {
                let place = value!(writer, "getelementptr i8, ptr %p, i64 %back");
                value!(writer, "load i32, ptr {place}")
            });
            let read = value!(self, "call i32 {reader}(ptr {strayed}, i64 {back})");
            return self.observe(Type::I32, read);
        }
        let pointer = self.name("%returned");
        put!(self, "{pointer} = getelementptr i8, ptr {strayed}, i64 {back}");
        let read = value!(self, "load i32, ptr {pointer}");
        self.observe(Type::I32, read);
        self.scope.regions.push(Region { pointer, align, is_writable: true });
    }

    /// Up to 2^42 bytes, as a constant or not.
    fn distance(&mut self, is_negative: bool) -> String {
        let unit = (if is_negative { -1i64 } else { 1 }) << self.pick(&[6, 12, 20, 31, 32, 32, 36]);
        if self.chance(2) {
            return unit.to_string();
        }
        let count = value!(self, "zext i32 %n to i64");
        value!(self, "mul i64 {count}, {unit}")
    }

    /// Far below its object a pointer might wrap round, so there only its distance is the same on any machine.
    fn compare_strayed(&mut self, home: &str, strayed: &str, is_below: bool) {
        if self.chance(3) {
            let [from, to] = [home, strayed].map(|pointer| value!(self, "ptrtoint ptr {pointer} to i64"));
            let distance = value!(self, "sub i64 {to}, {from}");
            return self.observe(Type::I64, distance);
        }
        let offset = self.expression(Type::I32, 0);
        let offset = value!(self, "and i32 {offset}, {}", self.pick(&[0, 63]));
        let near = value!(self, "getelementptr inbounds i8, ptr {home}, i32 {offset}");
        let condition = if is_below { self.pick(&["eq", "ne"]) } else { self.pick(&["eq", "ult", "ule", "ugt"]) };
        let holds = value!(self, "icmp {condition} ptr {near}, {strayed}");
        self.observe(Type::I1, holds);
    }

    /// Each entry is stated in one of several ways, or left to the default.
    pub(super) fn data_layout(&mut self) -> String {
        let entries: [&[&str]; 4] = [
            &["", "", "-i24:64", "-i48:16"],
            &["", "-i64:32", "-i64:64", "-i64:64"],
            &["", "-i128:32", "-i128:64", "-i128:128"],
            &["", "-i256:64", "-i256:128", "-i256:256"],
        ];
        let integers = entries.map(|choices| self.pick(choices)).concat();
        format!("target datalayout = \"e{integers}-v16:16-v32:32-n16:32:64\"\n")
    }

    /// Reads or writes a byte of a struct or of an array that holds an integer of any width.
    pub(super) fn struct_field(&mut self) {
        const { assert!(REGION > 64, "a field of 32 bytes may lie at offset 32, and another follow it") };
        let field = Type::int(self.pick(&[16, 24, 48, 64, 64, 96, 128, 128, 200, 256]));
        let region = self.region(true).pointer;
        let place = match self.random.u32(..4) {
            0 => value!(self, "getelementptr inbounds {field}, ptr {region}, i32 2"),
            1 => value!(self, "getelementptr inbounds {{ {field}, i8 }}, ptr {region}, i32 1"),
            index => value!(self, "getelementptr {{ i8, {field}, i8 }}, ptr {region}, i32 0, i32 {}", index - 1),
        };
        let old = value!(self, "load i8, ptr {place}");
        let new = value!(self, "add i8 {old}, 1");
        put!(self, "store i8 {new}, ptr {place}");
        self.observe(Type::I8, old);
    }
}
