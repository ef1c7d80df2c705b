//! Loads whose claims hold only on their own path, beside twins without them. Passes are tempted to hoist, merge,
//! reuse and widen them.
//!
//! They read a record of 32 bytes that no other statement touches:
//!
//! | Bytes | Use |
//! | --- | --- |
//! | 0 to 8 | Written at any time, through another pointer |
//! | 8 to 12 | Invariant in a launch with a small `%n`, and written in any other |
//! | 12 to 16 | Never written |
//! | 16 to 24 | Read at any alignment |
//! | 24 to 32 | A pointer, for the length of one call |

use super::themes::Theme;
use super::{RECORD, Type, Writer, put, value};

/// Below this `%n`, the third word is not written.
const FROZEN_BELOW: u32 = 20;

/// A load in a function of `%record`, `%alias` (the same address), `%p`, `%holds` and `%n`.
struct Claim {
    ty: &'static str,
    /// What follows the address where `%holds` is true, and where it may not be.
    claimed: String,
    plain: String,
    /// Where `%holds` is false, the claimed load is only poison, and may still run.
    may_speculate: bool,
    /// Where it reads. `None` for `%p`.
    offset: Option<usize>,
}

impl Writer {
    pub(super) fn claims(&mut self, theme: Theme) {
        let Some((record, alias)) = self.scope.record.clone() else { return };
        let (claim, holds, pointer) = self.claim(theme, &record);
        let parameters =
            "ptr dereferenceable(32) align 16 %record, ptr %alias, ptr dereferenceable(4) %p, i1 %holds, i32 %n";
        let inlining = self.pick(&["noinline", "noinline", "noinline", ""]);
        let callee = self.function("i32", parameters, inlining, |writer| {
            writer.start_checksum();
            if theme == Theme::InvarianceClaims {
                writer.if_else("%holds", |_| {}, |writer| writer.write_word(8));
            }
            for _ in 0..writer.random.usize(1..4) {
                if writer.chance(2) {
                    writer.repeat(|writer, _| (0..writer.random.usize(1..3)).for_each(|_| writer.claim_step(&claim)));
                } else {
                    writer.claim_step(&claim);
                }
            }
            writer.twin(&claim);
            value!(writer, "load i32, ptr %checksum")
        });
        let alias = if self.chance(5) { self.opaque("ptr", &alias) } else { alias };
        let result = value!(self, "call i32 {callee}(ptr {record}, ptr {alias}, ptr {pointer}, i1 {holds}, i32 %n)");
        self.observe(Type::I32, result);
        if theme == Theme::PointerClaims {
            put!(self, "store i64 0, ptr {pointer}");
        }
    }

    /// A claim, whether it holds, and `%p`.
    fn claim(&mut self, theme: Theme, record: &str) -> (Claim, String, String) {
        let empty = self.node("");
        let noundef = if self.chance(2) { format!(", !noundef {empty}") } else { String::new() };
        let mut claim = Claim {
            ty: "i32",
            claimed: String::new(),
            plain: String::new(),
            may_speculate: noundef.is_empty(),
            offset: None,
        };
        let mut pointer = record.to_owned();
        let holds = match theme {
            Theme::RangeClaims => {
                let (ty, first, length) = self.pick(&[("i8", 0, 2), ("i8", 0, 64), ("i32", 0, 16), ("i32", -4, 1000)]);
                let range = self.node(&format!("{ty} {first}, {ty} {}", first + length));
                claim.ty = ty;
                claim.offset = Some(12);
                claim.claimed = format!(", !range {range}{noundef}");
                let place = value!(self, "getelementptr inbounds i8, ptr {record}, i64 12");
                let loaded = value!(self, "load {ty}, ptr {place}");
                let moved = value!(self, "sub {ty} {loaded}, {first}");
                value!(self, "icmp ult {ty} {moved}, {length}")
            }
            Theme::AlignmentClaims => {
                claim.claimed = ", align 4".into();
                claim.plain = ", align 1".into();
                claim.may_speculate = false;
                let skew = value!(self, "and i32 %thread, 3");
                let offset = value!(self, "add i32 {skew}, 16");
                pointer = value!(self, "getelementptr inbounds i8, ptr {record}, i32 {offset}");
                value!(self, "icmp eq i32 {skew}, 0")
            }
            Theme::InvarianceClaims => {
                let is_always = self.chance(2);
                claim.claimed = format!(", !invariant.load {empty}");
                claim.may_speculate = is_always;
                claim.offset = Some(if is_always { 12 } else { 8 });
                value!(self, "icmp ult i32 %n, {FROZEN_BELOW}")
            }
            _ => {
                claim.ty = "ptr";
                claim.offset = Some(24);
                claim.claimed = format!(", !nonnull {empty}{noundef}");
                let holds = self.condition();
                let stored = value!(self, "select i1 {holds}, ptr {record}, ptr null");
                pointer = value!(self, "getelementptr inbounds i8, ptr {record}, i64 {}", RECORD - 8);
                put!(self, "store ptr {stored}, ptr {pointer}");
                holds
            }
        };
        (claim, self.opaque("i1", &holds), pointer)
    }

    fn claim_step(&mut self, claim: &Claim) {
        match self.random.u32(..11) {
            0 | 1 | 6 | 7 => self.if_else("%holds", |writer| writer.claimed(claim), |_| {}),
            2 => self.if_else("%holds", |writer| writer.claimed(claim), |writer| writer.twin(claim)),
            3 if claim.may_speculate => {
                let [claimed, plain] = [&claim.claimed, &claim.plain].map(|suffix| {
                    let loaded = self.load_of(claim, suffix);
                    self.summary(claim, &loaded)
                });
                let other = value!(self, "xor i32 {plain}, 1");
                let chosen = self.merge("i32", "%holds", &claimed, &other);
                self.observe(Type::I32, chosen);
            }
            3 | 4 => {
                // Both arms load, and only what they do afterwards is common.
                let slot = self.slot(claim.ty);
                let load = |writer: &mut Self, suffix: &str| {
                    let loaded = writer.load_of(claim, suffix);
                    put!(writer, "store {} {loaded}, ptr {slot}", claim.ty);
                };
                self.if_else("%holds", |writer| load(writer, &claim.claimed), |writer| load(writer, &claim.plain));
                let loaded = value!(self, "load {}, ptr {slot}", claim.ty);
                let summary = self.summary(claim, &loaded);
                self.observe(Type::I32, summary);
            }
            5 => self.write_word(0),
            8 if !claim.claimed.contains("invariant") => self.either_place(claim),
            _ => self.whole_record(claim),
        }
    }

    /// One load, of the record where the claim holds, and otherwise of a stack object for which it does.
    fn either_place(&mut self, claim: &Claim) {
        let slot = self.slot(claim.ty);
        put!(self, "store {} {}, ptr {slot}", claim.ty, if claim.ty == "ptr" { "%record" } else { "1" });
        let place = self.place_of(claim);
        let chosen = self.merge("ptr", "%holds", &place, &slot);
        let loaded = value!(self, "load {}, ptr {chosen}{}", claim.ty, claim.claimed);
        let summary = self.summary(claim, &loaded);
        self.observe(Type::I32, summary);
    }

    fn place_of(&mut self, claim: &Claim) -> String {
        match claim.offset {
            Some(offset) => value!(self, "getelementptr inbounds i8, ptr %record, i64 {offset}"),
            None => "%p".to_owned(),
        }
    }

    fn load_of(&mut self, claim: &Claim, suffix: &str) -> String {
        let place = self.place_of(claim);
        value!(self, "load {}, ptr {place}{suffix}", claim.ty)
    }

    /// An `i32` that a pass which believed the claim would simplify.
    fn summary(&mut self, claim: &Claim, x: &str) -> String {
        let ty = claim.ty;
        if ty == "ptr" {
            let is_null = value!(self, "icmp eq ptr {x}, null");
            return value!(self, "zext i1 {is_null} to i32");
        }
        if self.chance(2) {
            let is_small = value!(self, "icmp slt {ty} {x}, {}", if ty == "i8" { 64 } else { 1000 });
            return value!(self, "zext i1 {is_small} to i32");
        }
        let high = value!(self, "lshr {ty} {x}, {}", self.pick(&[0, 1, 4, 6]));
        if ty == "i8" { value!(self, "zext i8 {high} to i32") } else { high }
    }

    fn claimed(&mut self, claim: &Claim) {
        let loaded = self.load_of(claim, &claim.claimed);
        let summary = self.summary(claim, &loaded);
        self.observe(Type::I32, summary);
    }

    fn twin(&mut self, claim: &Claim) {
        let loaded = self.load_of(claim, &claim.plain);
        let summary = self.summary(claim, &loaded);
        self.observe(Type::I32, summary);
    }

    /// Through the other pointer.
    fn write_word(&mut self, offset: usize) {
        let place = value!(self, "getelementptr inbounds i8, ptr %alias, i64 {offset}");
        let new = value!(self, "add i32 %n, {}", self.random.u32(..1000));
        put!(self, "store i32 {new}, ptr {place}, align {}", if offset == 0 { 16 } else { 4 });
    }

    /// Loads the first four words together, between two writes. The one with the claim keeps it if it may.
    fn whole_record(&mut self, claim: &Claim) {
        self.write_word(0);
        let mut offsets = [0, 4, 8, 12];
        self.random.shuffle(&mut offsets);
        if self.chance(2) {
            offsets.sort_by_key(|&offset| Some(offset) != claim.offset);
        }
        let words = offsets.map(|offset| {
            let is_claimed = claim.may_speculate && claim.ty == "i32" && claim.offset == Some(offset);
            let place = value!(self, "getelementptr inbounds i8, ptr %record, i64 {offset}");
            let word = value!(self, "load i32, ptr {place}{}", if is_claimed { &claim.claimed } else { "" });
            (word, is_claimed)
        });
        self.write_word(4);
        for (word, is_claimed) in words {
            let word = if is_claimed { value!(self, "select i1 %holds, i32 {word}, i32 0") } else { word };
            self.observe(Type::I32, word);
        }
    }
}
