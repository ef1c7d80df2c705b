//! Turns the variable index of a tiny stack array into selects among its elements, so that `sroa` can promote it.
//!
//! ```text
//! x = a[i]      =>      x = i == 1 ? a[1] : a[0]
//! a[i] = y      =>      a[0] = i == 0 ? y : a[0]; a[1] = i == 1 ? y : a[1]
//! ```
//!
//! A few selects cost less than a trip to local memory, and every access at a constant index becomes free.

use heddle_components::prelude::*;
use heddle_components::system;

pub static ELEMENTS: PassOption =
    PassOption::number("select-elements.elements", 8, 0, 64, "The most elements to choose among");

pub static PASS: Pass = Pass {
    name: "select-elements",
    summary: "Turn the variable index of a tiny stack array into selects among its elements",
    options: &[&ELEMENTS],
    needs: &[Analysis::Cfg, Analysis::Uses],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has(Op::Alloca) && state.least_stack_object <= MOST_BYTES,
    install: system!(select_elements),
    ..Pass::BASE
};

/// The largest object that is looked at.
pub const MOST_BYTES: u32 = 32;

/// Among more elements, a bit of a word stands for each, since one machine instruction moves seven bits to predicates.
const MOST_COMPARISONS: u32 = 4;

/// A pointer into an object.
#[derive(Clone, Copy)]
struct Address {
    pointer: Value,
    /// The part of its offset that is not constant, if any.
    index: Value,
    offset: i64,
}

#[derive(Default)]
struct Buffers {
    work: Vec<Address>,
    indexed: Vec<(Value, Address)>,
}

fn select_elements(mut function: Function, uses: Single<&Uses>, mut buffers: Local<Buffers>) {
    let f = &mut function.open();
    for object in f.all_values() {
        if f[object].op == Op::Alloca && f[object].imm <= MOST_BYTES && buffers.find_indexed(f, &uses, object) {
            for &(access, address) in &buffers.indexed {
                expand(f, object, access, address);
            }
            f.count("select-elements.accesses", buffers.indexed.len());
        }
    }
}

impl Buffers {
    /// Lists the accesses with a variable index. False if the object would stay in memory even without them.
    fn find_indexed(&mut self, f: &Func, uses: &Uses, object: Value) -> bool {
        self.indexed.clear();
        self.work.clear();
        self.work.push(Address { pointer: object, index: Value::NONE, offset: 0 });
        while let Some(address) = self.work.pop() {
            for &user in uses.of(address.pointer) {
                let inst = &f[user];
                let is_indexed = address.index.is_some();
                match inst.op {
                    Op::PtrAdd => match f.signed_constant(inst.args[1]) {
                        Some(step) => {
                            self.work.push(Address {
                                pointer: user,
                                offset: address.offset.wrapping_add(step),
                                ..address
                            });
                        }
                        None if !is_indexed => {
                            self.work.push(Address { pointer: user, index: inst.args[1], ..address })
                        }
                        None => return false,
                    },
                    Op::Load | Op::Store if inst.is_plain_access() && f.content_of(user) != address.pointer => {
                        if is_indexed && !is_of_an_element(f, object, inst) {
                            return false;
                        }
                        self.indexed.extend(is_indexed.then_some((user, address)));
                    }
                    Op::Memset | Op::Memcpy if !is_indexed && f.constant(inst.args[2]).is_some() => {}
                    Op::LifetimeStart | Op::LifetimeEnd => {}
                    _ => return false,
                }
            }
        }
        true
    }
}

/// Whether an access is sure to take one whole element, of few.
fn is_of_an_element(f: &Func, object: Value, access: &Inst) -> bool {
    let ty = f.accessed_type(access);
    if !ty.fits_register() || ty.total_bits() < 8 || !ty.total_bits().is_power_of_two() {
        return false;
    }
    let size = ty.bytes();
    let is_aligned = access.aux.min(f[object].aux) >= size.ilog2() as u8;
    let count = f[object].imm / size;
    is_aligned && count > 0 && count as usize <= f.settings().number(&ELEMENTS)
}

fn expand(f: &mut Func, object: Value, access: Value, address: Address) {
    let inst = f[access];
    let ty = f.accessed_type(&inst);
    let align = ty.bytes().ilog2() as u8;
    let mut b = f.before(access);
    // An index is small, or else the access was undefined.
    let index = b.resize(Op::SExt, b.f.resolve(address.index), Type::I32);
    let count = b.f[object].imm / ty.bytes();
    let chosen_bit = (count > MOST_COMPARISONS).then(|| {
        let offset = b.binary_with(Op::Add, index, address.offset as u64);
        let element = b.binary_with(Op::LShr, offset, align.into());
        let one = b.constant(Type::I32, 1);
        b.binary(Op::Shl, one, element)
    });
    let mut loaded = Value::NONE;
    for element in 0..count {
        let offset = i64::from(element * ty.bytes());
        let pointer = b.offset(object, offset);
        let old = b.emit(Inst::load(ty, pointer, align));
        let is_chosen = match chosen_bit {
            Some(bit) => {
                let own_bit = b.binary_with(Op::And, bit, 1 << element);
                b.icmp_with(Cond::Ne, own_bit, 0)
            }
            None => b.icmp_with(Cond::Eq, index, offset.wrapping_sub(address.offset) as u64),
        };
        if inst.op == Op::Store {
            let new = b.select(is_chosen, inst.args[1], old);
            b.emit(Inst::store(pointer, new, align));
        } else {
            loaded = if loaded.is_none() { old } else { b.select(is_chosen, old, loaded) };
        }
    }
    if inst.op == Op::Store { f.remove(access) } else { f.replace(access, loaded) }
}
