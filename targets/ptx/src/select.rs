//! Instruction selection: picks the cheapest pattern for each instruction, from the last to the first.
//!
//! It counts uses as it goes, so whatever a pattern or an address absorbs, and whatever was dead, is never printed.

use heddle_components::prelude::*;

use super::kind::{Class, Kind};
use super::patterns::{PATTERNS, Pattern, Shape, may_contract, operand_kind, rows_of};

pub static PASS: Pass = Pass {
    name: "select",
    summary: "Pick the cheapest PTX pattern for each instruction",
    needs: &[Analysis::Cfg],
    install: |world| {
        world.init_resource::<Selection>();
        boxed(select)
    },
    ..Pass::BASE
};

/// How one value is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// Not at all: it is dead, it floats, or it has no instruction.
    #[default]
    Nothing,
    /// It is the register of `leaves[0]` under another type.
    Alias,
    /// By this row of the pattern table, from `leaves` and `number`.
    Pattern(u16),
    /// A memory access at `number` bytes from `leaves[0]`.
    Access,
    /// By code of its own, from its operands.
    Special,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    pub form: Form,
    pub leaf_count: u8,
    pub leaves: [Value; 3],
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

#[derive(Resource, Default)]
pub struct Selection {
    pub choices: Table<Value, Choice>,
    /// How many printed instructions use each value.
    pub uses: Table<Value, u32>,
    /// The `Part`s in use. A value with several results has a stretch of its own here,
    /// which starts at its `Choice::leaves[2]`; a part that nothing uses is `Value::NONE`.
    parts: Vec<Value>,
    /// Whether any phi is in use.
    pub has_phis: bool,
}

impl Selection {
    /// The value whose register holds `value`.
    #[inline]
    pub fn root(&self, value: Value) -> Value {
        let choice = &self.choices[value];
        if choice.form == Form::Alias { choice.leaves[0] } else { value }
    }

    /// What stands for part `index` of the result of `value`; none where nothing uses it.
    #[inline]
    pub fn part(&self, f: &Func, value: Value, index: usize) -> Value {
        match self.choices[value].leaves[2].index() {
            _ if f.ty(value).fits_register() => value,
            0 => Value::NONE,
            start => self.parts[start + index],
        }
    }

    /// Visits the values that the printed form of `value` writes.
    #[inline]
    pub fn for_each_result(&self, f: &Func, value: Value, visit: impl FnMut(Value)) {
        let count = f.types().part_count(f.ty(value)) as usize;
        (0..count).map(|index| self.part(f, value, index)).filter(|part| part.is_some()).for_each(visit);
    }

    /// Visits what the printed form of `value` reads, with each `Pack` opened.
    #[inline]
    pub fn for_each_input(&self, f: &Func, value: Value, mut visit: impl FnMut(Value)) {
        let choice = &self.choices[value];
        let operands = match choice.form {
            Form::Nothing | Form::Alias => return,
            Form::Pattern(_) => return choice.leaves().iter().copied().for_each(visit),
            Form::Access => {
                visit(choice.leaves[0]);
                &f.operands(value)[1..]
            }
            Form::Special => f.operands(value),
        };
        for &operand in operands {
            match f[operand].op {
                Op::Pack => f.operands(operand).iter().copied().for_each(&mut visit),
                _ => visit(operand),
            }
        }
    }
}

fn select(mut function: Function, cfg: Single<&Cfg>, mut selection: ResMut<Selection>, mut aliases: Local<Vec<Value>>) {
    let f = &mut function.open();
    let selection = &mut *selection;
    selection.choices.reset(f.value_count(), Choice::default());
    selection.uses.reset(f.value_count(), 0);
    selection.parts.clear();
    selection.parts.push(Value::NONE);
    selection.has_phis = false;
    aliases.clear();
    for &block in &cfg.order {
        for value in f.values_of(block) {
            if !is_hint(f[value].op) {
                f.operands(value).iter().for_each(|&operand| selection.uses[operand] += 1);
            }
        }
    }
    for &block in cfg.order.iter().rev() {
        let mut value = f.terminator(block);
        while value.is_some() {
            if !selection.choose(f, value, &mut aliases) {
                let operand = f.operands(value).first().map_or(Type::VOID, |&operand| f.ty(operand));
                let (name, types) = (f[value].op.name(), f.types());
                let message = format!("PTX has no {name} from {} to {}", types.name(operand), types.name(f.ty(value)));
                return f.fail(value, Error::unsupported(message));
            }
            value = f.previous(value);
        }
    }
    // Each alias comes after what it names, so one pass shortens every chain. Only a repeated `Part` names a later
    // value, which is no alias itself.
    for &alias in aliases.iter().rev() {
        selection.choices[alias].leaves[0] = selection.root(selection.choices[alias].leaves[0]);
    }
}

/// Whether an instruction only informs the optimiser.
#[inline]
fn is_hint(op: Op) -> bool {
    matches!(op, Op::Assume | Op::Declare | Op::LifetimeStart | Op::LifetimeEnd)
}

impl Selection {
    /// False where the instruction cannot be written.
    #[inline]
    fn choose(&mut self, f: &Func, value: Value, aliases: &mut Vec<Value>) -> bool {
        let inst = &f[value];
        if is_hint(inst.op) {
            return true;
        }
        if self.uses[value] == 0 && inst.effects().is_removable() {
            f.operands(value).iter().for_each(|&operand| self.uses[operand] -= 1);
            return true;
        }
        let mut alias = |choice: &mut Choice, of: Value| {
            choice.form = Form::Alias;
            choice.push(of);
            aliases.push(value);
        };
        match inst.op {
            Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Freeze | Op::Trunc | Op::ZExt
                if Class::of(inst.ty) == Class::of(f.ty(inst.args[0])) =>
            {
                alias(&mut self.choices[value], inst.args[0]);
            }
            Op::Load | Op::Store | Op::Rmw | Op::CmpXchg => {
                let (base, offset) = split_address(f, inst.args[0]);
                self.uses[inst.args[0]] -= 1;
                self.uses[base] += 1;
                let choice = &mut self.choices[value];
                (choice.form, choice.leaves[0], choice.number) = (Form::Access, base, offset);
            }
            Op::Part => {
                let whole = inst.args[0];
                if !matches!(
                    f[whole].op,
                    Op::Param | Op::Call | Op::Intrinsic | Op::Asm | Op::Load | Op::Rmw | Op::CmpXchg
                ) {
                    return false;
                }
                if self.choices[whole].leaves[2].is_none() {
                    self.choices[whole].leaves[2] = Value::new(self.parts.len());
                    self.parts.resize(self.parts.len() + f.types().part_count(f.ty(whole)) as usize, Value::NONE);
                }
                match &mut self.parts[self.choices[whole].leaves[2].index() + inst.imm as usize] {
                    slot @ &mut Value::NONE => *slot = value,
                    twin => alias(&mut self.choices[value], *twin),
                }
            }
            Op::Pack => {}
            Op::Phi => {
                self.has_phis = true;
                self.choices[value].form = Form::Special;
                return inst.ty.fits_register();
            }
            Op::SpaceCast | Op::Fence | Op::DynAlloca | Op::Call | Op::Intrinsic | Op::Asm | Op::Trap => {
                self.choices[value].form = Form::Special;
            }
            op if op.is_terminator() => self.choices[value].form = Form::Special,
            _ => return self.choose_pattern(f, value),
        }
        true
    }

    #[inline]
    fn choose_pattern(&mut self, f: &Func, value: Value) -> bool {
        let inst = &f[value];
        let operands = f.operands(value);
        let (result, operand) = (Kind::of(inst.ty).bit(), operand_kind(f, inst).bit());
        let (mut best, mut best_cost) = (Choice::default(), i16::MAX);
        for index in rows_of(inst.op) {
            let row = &PATTERNS[index];
            let fits = row.result & result != 0 && row.operand & operand != 0 && i16::from(row.cost) < best_cost;
            if !fits || !row.needs.are_met(f.settings()) || row.condition.is_some_and(|holds| !holds(f, inst)) {
                continue;
            }
            if let Some(choice) = self.match_row(f, value, row) {
                (best, best_cost) = (Choice { form: Form::Pattern(index as u16), ..choice }, row.cost.into());
            }
        }
        operands.iter().for_each(|&operand| self.uses[operand] -= 1);
        best.leaves().iter().for_each(|&leaf| self.uses[leaf] += 1);
        self.choices[value] = best;
        best.form != Form::Nothing
    }

    #[inline]
    fn match_row(&self, f: &Func, value: Value, row: &Pattern) -> Option<Choice> {
        let mut choice = Choice::default();
        if row.shape.is_empty() {
            f.operands(value).iter().take(3).for_each(|&operand| choice.push(operand));
            return Some(choice);
        }
        self.match_operands(f, value, value, row.shape, &mut choice).then_some(choice)
    }

    /// Matches the operands of `node`, which is `user` or an instruction that `user` would absorb.
    fn match_operands(&self, f: &Func, user: Value, node: Value, shapes: &[Shape], choice: &mut Choice) -> bool {
        let (&[mut left, mut right], [first, second]) = (f.operands(node), shapes) else { return false };
        let commutes = f[node].op.effects().contains(Effects::COMMUTES);
        // Of two products, fusing the one with fewer uses is likelier to save its multiplication.
        if commutes && f[left].op == f[right].op && self.uses[right] < self.uses[left] {
            (left, right) = (right, left);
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
                let absorbable = inst.op == op && self.uses[value] == 1 && f.block_of(value) == f.block_of(user);
                return absorbable && self.match_operands(f, user, value, shapes, choice);
            }
            Shape::Product => {
                let nearby = inst.op == Op::FMul && f.block_of(value) == f.block_of(user);
                if !(nearby && may_contract(f, inst) && may_contract(f, &f[user])) {
                    return false;
                }
                choice.push(inst.args[0]);
                choice.push(inst.args[1]);
            }
            Shape::From(accepts) if accepts(f, inst) => choice.push(inst.args[0]),
            Shape::From(_) => return false,
        }
        true
    }
}

/// A pointer as a base and an offset that fits an address operand.
#[inline]
pub fn split_address(f: &Func, mut pointer: Value) -> (Value, i64) {
    /// Longer chains are only seen without optimisation, and following each to its end would be quadratic.
    const STEPS: usize = 32;
    let mut offset = 0i32;
    for _ in 0..STEPS {
        let inst = &f[pointer];
        let step = if inst.op == Op::PtrAdd { f.signed_constant(inst.args[1]) } else { None };
        let Some(sum) = step.and_then(|step| offset.checked_add(step.try_into().ok()?)) else { break };
        (pointer, offset) = (inst.args[0], sum);
    }
    (pointer, offset.into())
}
