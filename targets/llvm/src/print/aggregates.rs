//! The operations that make and take apart compound values, spelled with LLVM's.

use heddle_components::prelude::*;

use super::function::Writer;
use crate::model::types::member_count;

/// The literal for a wide integer that is packed from constants.
pub(super) fn wide_constant(body: &Body, value: Value) -> Option<String> {
    let inst = Some(&body[value]).filter(|inst| inst.op == Op::Pack && inst.ty.is_int())?;
    let word = |&part: &Value| (body[part].op == Op::Const).then(|| body[part].bits());
    let words: Vec<u64> = inst.operands(&body.pool).iter().map(word).collect::<Option<_>>()?;
    Some(match words[..] {
        [low, high] => {
            let spare = 128 - inst.ty.bits();
            (((i128::from(high) << 64 | i128::from(low)) << spare) >> spare).to_string()
        }
        _ => format!("u0x{}", words.iter().rev().map(|word| format!("{word:016X}")).collect::<String>()),
    })
}

/// The member of `ty` that holds leaf or part `at`, as `count` counts them: its index, its type, and `at` within it.
fn member_at(types: &Types, ty: Type, mut at: u64, count: impl Fn(Type) -> u64) -> Option<(u64, Type, u64)> {
    match &types.aggregate(ty)?.shape {
        &Shape::Array { element, .. } => Some((at.checked_div(count(element))?, element, at % count(element))),
        Shape::Struct { fields, .. } => fields.iter().zip(0..).find_map(|(field, index)| {
            let found = (at < count(field.ty)).then_some((index, field.ty, at));
            at = at.wrapping_sub(count(field.ty));
            found
        }),
    }
}

/// The indices that lead from `ty` towards leaf or part `at`, until `goal` or a leaf; and what they lead to.
fn path(types: &Types, mut ty: Type, mut at: u64, goal: Type, count: impl Fn(Type) -> u64) -> (String, Type, u64) {
    let mut indices = String::new();
    while let Some((index, member, within)) = member_at(types, ty, at, &count).filter(|_| ty != goal) {
        indices += &format!(", {index}");
        ty = member;
        at = within;
    }
    (indices, ty, at)
}

impl Writer<'_, '_> {
    pub(super) fn aggregate(&mut self, inst: &Inst) {
        let body = self.body;
        let types = &self.module.program.types;
        let operands = inst.operands(&body.pool);
        let leaf_path = |goal| path(types, body[operands[0]].ty, inst.imm.into(), goal, |ty| types.leaf_count(ty)).0;
        match inst.op {
            _ if types.leaf_count(inst.ty) == 0 => self.step(format!("freeze {} undef", self.module.ty(inst.ty))),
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
        let whole = self.module.ty(ty);
        members.iter().enumerate().fold("undef".to_owned(), |so_far, (index, member)| match ty.is_vector() {
            true => self.step(format!("insertelement {whole} {so_far}, {member}, i32 {index}")),
            false => self.step(format!("insertvalue {whole} {so_far}, {member}, {index}")),
        })
    }

    fn part(&mut self, whole: Value, index: u64, part: Type) -> String {
        let types = &self.module.program.types;
        let (indices, leaf, mut at) = path(types, self.body[whole].ty, index, Type::VOID, |ty| types.part_count(ty));
        let mut name = self.name(whole).to_owned();
        if !indices.is_empty() {
            name = self.step(format!("extractvalue {}{indices}", self.typed(whole)));
        }
        if leaf == part {
            return name;
        }
        let vector = self.module.ty(leaf);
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
        let count = types.part_count(ty);
        if count == 0 || ty.fits_register() {
            return self.name(parts.take(count as usize).next().unwrap_or_default()).to_owned();
        }
        let mut members = Vec::new();
        match member_count(types, ty) {
            Some(lanes) if ty.is_vector() && count < lanes => {
                for pair in parts.take(count as usize) {
                    let lanes =
                        [0, 1].map(|lane| self.step(format!("extractelement {}, i32 {lane}", self.typed(pair))));
                    members.extend(lanes.map(|lane| format!("{} {lane}", ty.scalar())));
                }
            }
            Some(count) => {
                for member in (0..count).map(|index| types.field(ty, index).map_or(ty.scalar(), |field| field.ty)) {
                    members.push(format!("{} {}", self.module.ty(member), self.pack(member, parts)));
                }
            }
            None => {
                let words = parts.take(count as usize).zip((0..).step_by(64));
                return words.fold(String::new(), |so_far, (word, shift): (Value, u32)| {
                    let wide = self.step(format!("zext {} to {ty}", self.typed(word)));
                    if shift == 0 {
                        return wide;
                    }
                    let shifted = self.step(format!("shl {ty} {wide}, {shift}"));
                    self.step(format!("or {ty} {so_far}, {shifted}"))
                });
            }
        }
        self.build(ty, members)
    }
}
