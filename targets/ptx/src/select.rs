//! Instruction selection: picks the cheapest pattern for each instruction, from the last to the first.
//!
//! It counts uses as it goes, so whatever a pattern or an address absorbs, and whatever was dead, is never expanded.

use bevy_ecs::prelude::Component;
use heddle_components::prelude::*;

use crate::install;
use crate::kind::{Kind, class_of};
use crate::patterns::{PATTERNS, Pattern, Shape, operand_kind, rows_of};

pub static PASS: Pass = Pass {
    name: "select",
    summary: "Pick the cheapest PTX pattern for each instruction",
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    requires: &[Form::Legal],
    gives: &[Form::Selected],
    install: |world| install(world, boxed(select)),
    ..Pass::BASE
};

/// How one value is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selected {
    /// Not at all: it is dead, it is in no block, or it has no instruction.
    #[default]
    Nothing,
    /// It is the register of `leaves[0]` under another type.
    Alias,
    /// By this row of the pattern table, from `leaves` and `number`.
    Pattern(u16),
    /// A memory access at `number` bytes from `leaves[0]`.
    Access,
    /// By code of its own in `expand`, from its operands.
    Custom,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    pub selected: Selected,
    leaf_count: u8,
    pub leaves: [Value; 3],
    /// Of a value with several results: where they start in `Selection::parts`, or 0 where none is used.
    first_part: u32,
    pub number: i64,
}

impl Choice {
    #[inline]
    pub fn leaves(&self) -> &[Value] {
        &self.leaves[..self.leaf_count as usize]
    }

    #[inline]
    fn push(&mut self, leaf: Value) {
        self.leaves[self.leaf_count as usize] = leaf;
        self.leaf_count += 1;
    }
}

#[derive(Component, Default)]
pub struct Selection {
    pub choices: Table<Value, Choice>,
    /// How many selected instructions use each value.
    pub uses: Table<Value, u32>,
    /// The `Part`s of the values that have several results; `Value::NONE` for one that nothing uses.
    parts: Vec<Value>,
    /// From the last to the first.
    aliases: Vec<Value>,
    /// Whether any phi is in use.
    pub has_phis: bool,
}

impl Selection {
    /// The value whose register holds `value`.
    #[inline]
    pub fn root(&self, value: Value) -> Value {
        let choice = &self.choices[value];
        if choice.selected == Selected::Alias { choice.leaves[0] } else { value }
    }

    #[inline]
    pub fn is_computed(&self, value: Value) -> bool {
        self.choices[value].selected != Selected::Nothing
    }

    /// What stands for part `index` of the result of `value`; none where nothing uses it.
    #[inline]
    pub fn part(&self, f: &Func, value: Value, index: usize) -> Value {
        if f.ty(value).fits_register() {
            return value;
        }
        match self.choices[value].first_part {
            0 => Value::NONE,
            first => self.parts[first as usize + index],
        }
    }

    /// Visits the values that the code for `value` writes.
    #[inline]
    pub fn for_each_result(&self, f: &Func, value: Value, mut visit: impl FnMut(Value)) {
        for index in 0..f.types().part_count(f.ty(value)) as usize {
            let part = self.part(f, value, index);
            if part.is_some() {
                visit(part);
            }
        }
    }

    /// Visits what the code for `value` reads, with each `Pack` opened.
    #[inline]
    pub fn for_each_input(&self, f: &Func, value: Value, mut visit: impl FnMut(Value)) {
        let choice = &self.choices[value];
        let operands = match choice.selected {
            Selected::Nothing | Selected::Alias => return,
            Selected::Pattern(_) => return choice.leaves().iter().copied().for_each(visit),
            Selected::Access => {
                visit(choice.leaves[0]);
                &f.operands(value)[1..]
            }
            Selected::Custom => f.operands(value),
        };
        for &operand in operands {
            match f[operand].op {
                Op::Pack => f.operands(operand).iter().copied().for_each(&mut visit),
                _ => visit(operand),
            }
        }
    }
}

fn select(mut function: Function, cfg: Single<&Cfg>, mut selection: SoleMut<Selection>) {
    let f = &mut function.open();
    let selection = &mut *selection;
    selection.start(f, &cfg);
    for &block in cfg.order.iter().rev() {
        let mut value = f.terminator(block);
        while value.is_some() {
            if !selection.choose(f, value) {
                return f.fail(value, no_instruction_for(f, value));
            }
            value = f.previous(value);
        }
    }
    selection.shorten_alias_chains();
}

#[cold]
fn no_instruction_for(f: &Func, value: Value) -> Error {
    let operand = f.operands(value).first().map_or(Type::VOID, |&operand| f.ty(operand));
    let from = f.types().name(operand);
    let to = f.types().name(f.ty(value));
    Error::unsupported(format!("PTX has no {} from {from} to {to}", f[value].op.name()))
}

/// Whether an instruction only informs the optimiser.
#[inline]
fn is_hint(op: Op) -> bool {
    matches!(op, Op::Assume | Op::Declare | Op::LifetimeStart | Op::LifetimeEnd)
}

impl Selection {
    /// Forgets the previous function, and counts every use.
    fn start(&mut self, f: &Func, cfg: &Cfg) {
        self.choices.reset(f.value_count(), Choice::default());
        self.uses.reset(f.value_count(), 0);
        self.parts.clear();
        self.parts.push(Value::NONE);
        self.aliases.clear();
        self.has_phis = false;
        for &block in &cfg.order {
            for value in f.values_of(block) {
                if !is_hint(f[value].op) {
                    f.for_each_operand(value, |operand| self.uses[operand] += 1);
                }
            }
        }
    }

    #[inline(always)]
    fn add_uses(&mut self, values: &[Value]) {
        for &value in values {
            self.uses[value] += 1;
        }
    }

    #[inline(always)]
    fn drop_uses(&mut self, values: &[Value]) {
        for &value in values {
            self.uses[value] -= 1;
        }
    }

    /// Each alias comes after what it names, so one pass shortens every chain. Only a repeated `Part` names a later
    /// value, which is no alias itself.
    fn shorten_alias_chains(&mut self) {
        while let Some(alias) = self.aliases.pop() {
            self.choices[alias].leaves[0] = self.root(self.choices[alias].leaves[0]);
        }
    }

    /// False where PTX has no instruction for it.
    #[inline]
    fn choose(&mut self, f: &Func, value: Value) -> bool {
        let inst = &f[value];
        if is_hint(inst.op) {
            return true;
        }
        if self.uses[value] == 0 && inst.effects().is_removable() {
            self.drop_uses(f.operands(value));
            return true;
        }
        match inst.op {
            Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Freeze | Op::Trunc | Op::ZExt
                if class_of(inst.ty) == class_of(f.ty(inst.args[0])) =>
            {
                self.make_alias(value, inst.args[0]);
            }
            Op::Load | Op::Store | Op::Rmw | Op::CmpXchg => {
                let (base, offset) = split_address(f, inst.args[0]);
                self.uses[inst.args[0]] -= 1;
                self.uses[base] += 1;
                let choice = &mut self.choices[value];
                choice.selected = Selected::Access;
                choice.leaves[0] = base;
                choice.number = offset;
            }
            Op::Part => return self.choose_part(f, value),
            Op::Pack => {}
            Op::Phi => {
                self.has_phis = true;
                self.choices[value].selected = Selected::Custom;
                return inst.ty.fits_register();
            }
            Op::SpaceCast | Op::Fence | Op::DynAlloca | Op::Call | Op::Intrinsic | Op::Asm | Op::Trap => {
                self.choices[value].selected = Selected::Custom;
            }
            op if op.is_terminator() => self.choices[value].selected = Selected::Custom,
            _ => return self.choose_pattern(f, value),
        }
        true
    }

    fn make_alias(&mut self, value: Value, of: Value) {
        let choice = &mut self.choices[value];
        choice.selected = Selected::Alias;
        choice.push(of);
        self.aliases.push(value);
    }

    /// The instruction that gives the whole writes the part's register.
    fn choose_part(&mut self, f: &Func, part: Value) -> bool {
        let whole = f[part].args[0];
        if !matches!(f[whole].op, Op::Param | Op::Call | Op::Intrinsic | Op::Asm | Op::Load | Op::Rmw | Op::CmpXchg) {
            return false;
        }
        if self.choices[whole].first_part == 0 {
            self.choices[whole].first_part = self.parts.len() as u32;
            self.parts.resize(self.parts.len() + f.types().part_count(f.ty(whole)) as usize, Value::NONE);
        }
        let at = (self.choices[whole].first_part + f[part].imm) as usize;
        match self.parts[at] {
            Value::NONE => self.parts[at] = part,
            twin => self.make_alias(part, twin),
        }
        true
    }

    #[inline]
    fn choose_pattern(&mut self, f: &Func, value: Value) -> bool {
        let inst = &f[value];
        let result = Kind::of(inst.ty).bit();
        let operand = operand_kind(f, inst).bit();
        let mut best = Choice::default();
        let mut best_cost = i16::MAX;
        let mut absorbs = false;
        for index in rows_of(inst.op) {
            let row = &PATTERNS[index];
            let is_candidate = row.result & result != 0
                && row.operand & operand != 0
                && i16::from(row.cost) < best_cost
                && row.needs.are_met(f.settings())
                && row.condition.is_none_or(|holds| holds(f, inst));
            if is_candidate && let Some(choice) = self.match_row(f, value, row) {
                best = Choice { selected: Selected::Pattern(index as u16), ..choice };
                best_cost = row.cost.into();
                absorbs = !row.shape.is_empty() || inst.is_list();
            }
        }
        if absorbs {
            self.drop_uses(f.operands(value));
            self.add_uses(best.leaves());
        }
        self.choices[value] = best;
        best.selected != Selected::Nothing
    }

    #[inline]
    fn match_row(&self, f: &Func, value: Value, row: &Pattern) -> Option<Choice> {
        let mut choice = Choice::default();
        if row.shape.is_empty() {
            f.for_each_operand(value, |operand| {
                if usize::from(choice.leaf_count) < choice.leaves.len() {
                    choice.push(operand);
                }
            });
            return Some(choice);
        }
        self.match_operands(f, value, value, row.shape, &mut choice).then_some(choice)
    }

    /// Matches the operands of `node`, which is `user` or an instruction that `user` would absorb.
    fn match_operands(&self, f: &Func, user: Value, node: Value, shapes: &[Shape], choice: &mut Choice) -> bool {
        if let (&[operand], [shape]) = (f.operands(node), shapes) {
            return self.matches(f, user, operand, shape, choice);
        }
        let &[mut left, mut right] = f.operands(node) else { return false };
        let [first, second] = shapes else { return false };
        let commutes = f[node].op.effects().contains(Effects::COMMUTES);
        // Of two products, fusing the one with fewer uses is likelier to save its multiplication.
        if commutes && f[left].op == f[right].op && self.uses[right] < self.uses[left] {
            std::mem::swap(&mut left, &mut right);
        }
        let before = *choice;
        // The second operand goes first where it is to be a number, so that a number in the first one wins `$k`.
        let mut attempt = |left, right| {
            *choice = before;
            if let Shape::Number(_) = second {
                return self.matches(f, user, right, second, choice) && self.matches(f, user, left, first, choice);
            }
            self.matches(f, user, left, first, choice) && self.matches(f, user, right, second, choice)
        };
        attempt(left, right) || (commutes && attempt(right, left))
    }

    #[inline]
    fn matches(&self, f: &Func, user: Value, value: Value, shape: &Shape, choice: &mut Choice) -> bool {
        let inst = &f[value];
        match *shape {
            Shape::Any => choice.push(value),
            Shape::Number(make) => match f.constant(value).and_then(|bits| make(bits, inst.ty)) {
                Some(number) => choice.number = number,
                None => return false,
            },
            Shape::Only(op, shapes) => {
                let is_absorbable = inst.op == op && self.uses[value] == 1 && f.block_of(value) == f.block_of(user);
                return is_absorbable && self.match_operands(f, user, value, shapes, choice);
            }
            Shape::Again(op, shapes) => {
                let is_nearby = inst.op == op && f.block_of(value) == f.block_of(user);
                return is_nearby && self.match_operands(f, user, value, shapes, choice);
            }
            Shape::Product => {
                let is_nearby_product = inst.op == Op::FMul && f.block_of(value) == f.block_of(user);
                if !(is_nearby_product && f.may_contract(inst) && f.may_contract(&f[user])) {
                    return false;
                }
                choice.push(inst.args[0]);
                choice.push(inst.args[1]);
            }
            Shape::From(accepts) if accepts(f, inst) => choice.push(f.operands(value)[0]),
            Shape::From(_) => return false,
        }
        true
    }
}

/// A pointer as a base and an offset that fits an address operand.
#[inline]
pub(crate) fn split_address(f: &Func, mut pointer: Value) -> (Value, i64) {
    /// Longer chains are only seen without optimisation, and following each to its end would be quadratic.
    const MOST_STEPS: usize = 32;
    let mut offset = 0i32;
    for _ in 0..MOST_STEPS {
        let inst = &f[pointer];
        let step = if inst.op == Op::PtrAdd { f.signed_constant(inst.args[1]) } else { None };
        let Some(sum) = step.and_then(|step| offset.checked_add(step.try_into().ok()?)) else { break };
        pointer = inst.args[0];
        offset = sum;
    }
    (pointer, offset.into())
}
