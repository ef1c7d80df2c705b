//! Values that are undef or poison on some paths, of which only the defined bits are observed.

use super::{Type, Writer, put, value};

impl Writer {
    /// Where its condition fails, the other operand is poison. So undef must not become that operand.
    pub(super) fn merge_with_undef(&mut self) {
        let bits = self.pick(&[16, 32, 32, 64]);
        let ty = Type::int(bits);
        let x = self.expression(ty, 1);
        let x = self.opaque(&ty.to_string(), &x);
        let small = value!(self, "lshr {ty} {x}, {}", self.random.u32(1..5));
        let (operation, amount) = self.pick(&[("mul", 100), ("mul", 7), ("shl", 5), ("shl", 6)]);
        let product = value!(self, "{operation} {} {ty} {small}, {amount}", self.pick(&["nsw", "nuw nsw"]));
        let fits = value!(self, "icmp ult {ty} {small}, 200");
        let fits = if self.chance(2) { self.opaque("i1", &fits) } else { fits };
        let merged = match self.random.u32(..5) {
            0 => {
                // A variable that is set on one path only. The marker makes it undefined again in a loop.
                let slot = self.slot(&ty.to_string());
                self.mark_lifetime(&slot, "start");
                self.if_else(&fits, |writer| put!(writer, "store {ty} {product}, ptr {slot}"), |_| {});
                let loaded = value!(self, "load {ty}, ptr {slot}");
                self.mark_lifetime(&slot, "end");
                loaded
            }
            1 => {
                let merged = self.merge(&ty.to_string(), &fits, &product, "poison");
                value!(self, "freeze {ty} {merged}")
            }
            2 => {
                let slot = self.slot(&ty.to_string());
                put!(self, "store {ty} {product}, ptr {slot}");
                self.if_else(&fits, |_| {}, |writer| put!(writer, "store {ty} undef, ptr {slot}"));
                value!(self, "load {ty}, ptr {slot}")
            }
            _ => self.merge(&ty.to_string(), &fits, &product, "undef"),
        };
        // The product cannot set its sign bit, unless it is poison.
        let mask = i64::MAX >> (64 - bits);
        let masked = value!(self, "and {ty} {merged}, {mask}");
        let stored = self.opaque(&ty.to_string(), &masked);
        let sign = value!(self, "lshr {ty} {stored}, {}", bits - 1);
        let defined = value!(self, "select i1 {fits}, {ty} {stored}, {ty} {sign}");
        self.observe(ty, defined);
    }
}
