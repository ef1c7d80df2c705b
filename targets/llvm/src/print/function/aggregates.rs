//! The operations that make and take apart compound values, spelled with LLVM's.

use heddle_components::prelude::*;

use super::Writer;
use crate::model::types::{member_count, member_type};

/// The literal for a wide integer that is packed from constants.
pub(super) fn wide_constant(body: &Body, value: Value) -> Option<String> {
    let inst = Some(&body[value]).filter(|inst| inst.op == Op::Pack && inst.ty.is_int())?;
    let word = |&part: &Value| (body[part].op == Op::Const).then(|| body[part].bits());
    let words: Vec<u64> = inst.operands(&body.pool).iter().map(word).collect::<Option<_>>()?;
    Some(match words[..] {
        [low, high] => {
            let bits = i128::from(high) << 64 | i128::from(low);
            let unused = 128 - inst.ty.bits();
            ((bits << unused) >> unused).to_string()
        }
        _ => format!("u0x{}", words.iter().rev().map(|word| format!("{word:016X}")).collect::<String>()),
    })
}

/// The way from a type down to one of its leaves or parts.
struct MemberPath {
    /// Each after a comma.
    indices: String,
    /// The type that they lead to.
    ty: Type,
    /// The number of the leaf or part within that.
    position: u64,
}

impl MemberPath {
    /// Descends from `ty` towards the leaf or part at `position`, as `count` counts them, until `goal` or a leaf.
    fn find(types: &Types, ty: Type, position: u64, goal: Type, count: impl Fn(Type) -> u64) -> Self {
        let mut path = Self { indices: String::new(), ty, position };
        while path.ty != goal
            && let Some(index) = path.descend(types, &count)
        {
            path.indices += &format!(", {index}");
        }
        path
    }

    /// Moves into the member that holds the position, and gives its index.
    fn descend(&mut self, types: &Types, count: impl Fn(Type) -> u64) -> Option<u64> {
        match &types.aggregate(self.ty)?.shape {
            &Shape::Array { element, .. } => {
                let index = self.position.checked_div(count(element))?;
                self.ty = element;
                self.position %= count(element);
                Some(index)
            }
            Shape::Struct { fields, .. } => {
                let mut position = self.position;
                for (index, field) in (0..).zip(fields) {
                    if position < count(field.ty) {
                        self.ty = field.ty;
                        self.position = position;
                        return Some(index);
                    }
                    position -= count(field.ty);
                }
                None
            }
        }
    }
}

impl Writer<'_, '_> {
    pub(super) fn aggregate(&mut self, inst: &Inst) {
        let body = self.body;
        let types = &self.module.program.types;
        let operands = inst.operands(&body.pool);
        let leaf_path = |goal| {
            MemberPath::find(types, body[operands[0]].ty, inst.imm.into(), goal, |ty| types.leaf_count(ty)).indices
        };
        match inst.op {
            _ if types.leaf_count(inst.ty) == 0 => self.step(format!("freeze {} undef", self.ty(inst.ty))),
            Op::Build => {
                let members = operands.iter().map(|&member| self.typed(member)).collect();
                self.build(inst.ty, members)
            }
            Op::ExtractValue => self.step(format!("extractvalue {}{}", self.typed(operands[0]), leaf_path(inst.ty))),
            Op::InsertValue => {
                let whole = self.typed(operands[0]);
                let member = body[operands[1]].ty;
                match types.leaf_count(member) {
                    0 => self.step(format!("select i1 true, {whole}, {whole}")),
                    _ => self.step(format!("insertvalue {whole}, {}{}", self.typed(operands[1]), leaf_path(member))),
                }
            }
            Op::Part => self.part(operands[0], inst.imm.into(), inst.ty),
            _ => self.pack(inst.ty, &mut operands.iter().copied()),
        };
    }

    /// Inserts typed members one by one, and gives the name of the whole.
    fn build(&mut self, ty: Type, members: Vec<String>) -> String {
        let spelled = self.ty(ty);
        let mut whole = "undef".to_owned();
        for (index, member) in members.iter().enumerate() {
            whole = if ty.is_vector() {
                self.step(format!("insertelement {spelled} {whole}, {member}, i32 {index}"))
            } else {
                self.step(format!("insertvalue {spelled} {whole}, {member}, {index}"))
            };
        }
        whole
    }

    /// Takes the part with this index out of `whole`, and gives its name.
    fn part(&mut self, whole: Value, index: u64, part: Type) -> String {
        let types = &self.module.program.types;
        let MemberPath { indices, ty: leaf, position: mut at } =
            MemberPath::find(types, self.body[whole].ty, index, Type::VOID, |ty| types.part_count(ty));
        let mut name = self.name(whole).to_owned();
        if !indices.is_empty() {
            name = self.step(format!("extractvalue {}{indices}", self.typed(whole)));
        }
        if leaf == part {
            return name;
        }
        let vector = self.ty(leaf);
        let lane = leaf.scalar();
        if part.is_packed() {
            let mask = format!("<2 x i32> <i32 {}, i32 {}>", at * 2, at * 2 + 1);
            return self.step(format!("shufflevector {vector} {name}, {vector} undef, {mask}"));
        }
        if leaf.is_vector() {
            name = self.step(format!("extractelement {vector} {name}, i32 {}", at / types.part_count(lane)));
            at %= types.part_count(lane);
        }
        if at != 0 {
            name = self.step(format!("lshr {lane} {name}, {}", at * 64));
        }
        if lane == part { name } else { self.step(format!("trunc {lane} {name} to {part}")) }
    }

    /// Makes a value of type `ty` from as many parts as it takes, and gives its name.
    fn pack(&mut self, ty: Type, parts: &mut dyn Iterator<Item = Value>) -> String {
        let types = &self.module.program.types;
        let part_count = types.part_count(ty);
        if part_count == 0 {
            return "undef".to_owned();
        }
        if ty.fits_register() {
            return self.name(parts.next().unwrap_or_default()).to_owned();
        }
        let Some(member_count) = member_count(types, ty) else {
            return self.pack_words(ty, parts.take(part_count as usize));
        };
        let mut members = Vec::new();
        let has_paired_lanes = ty.is_vector() && part_count < member_count;
        if has_paired_lanes {
            for pair in parts.take(part_count as usize) {
                for lane in 0..2 {
                    let name = self.step(format!("extractelement {}, i32 {lane}", self.typed(pair)));
                    members.push(format!("{} {name}", ty.scalar()));
                }
            }
        } else {
            for index in 0..member_count {
                let member = member_type(types, ty, index);
                members.push(format!("{} {}", self.ty(member), self.pack(member, parts)));
            }
        }
        self.build(ty, members)
    }

    /// A wide integer from its 64-bit words, lowest first.
    fn pack_words(&mut self, ty: Type, words: impl Iterator<Item = Value>) -> String {
        let mut whole = String::new();
        for (index, word) in words.enumerate() {
            let widened = self.step(format!("zext {} to {ty}", self.typed(word)));
            whole = if index == 0 {
                widened
            } else {
                let shifted = self.step(format!("shl {ty} {widened}, {}", index * 64));
                self.step(format!("or {ty} {whole}, {shifted}"))
            };
        }
        whole
    }
}
