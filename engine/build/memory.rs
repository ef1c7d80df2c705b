//! Memory: variables, arrays, loads, stores and atomic operations.

use super::body::Body;
use super::spellings::Spellings;
use super::value::{Type, Value};

/// A value that can be changed. It lives in a register, unless the level is `O0`.
#[derive(Clone, Copy, Debug)]
pub struct Variable(Value);

/// What [`Body::atomic`] does to a place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomic {
    /// Replaces the number.
    Exchange,
    /// Adds to it.
    Add,
    /// Keeps the smaller.
    Min,
    /// Keeps the larger.
    Max,
    /// Keeps the bits that both integers have.
    And,
    /// Sets bits of an integer.
    Or,
    /// Flips bits of an integer.
    Xor,
}

impl Body<'_> {
    /// A new variable, set to `first` here. On a path that has not come by here, it is zero.
    #[track_caller]
    pub fn variable(&self, first: impl Into<Value>) -> Variable {
        let first = first.into();
        let place = self.local_array(first.ty, 1);
        self.prepend(format_args!("store {}, {}", Value::zero(first.ty).typed(), place.typed()));
        self.store(place, first);
        Variable(place)
    }

    /// What a variable holds.
    #[track_caller]
    pub fn get(&self, variable: Variable) -> Value {
        self.load(variable.0)
    }

    /// Changes a variable.
    #[track_caller]
    pub fn set(&self, variable: Variable, value: impl Into<Value>) {
        self.store(variable.0, value);
    }

    /// A pointer to an array of this thread's own, which starts with no defined contents.
    pub fn local_array(&self, element: Type, length: u32) -> Value {
        let place = self.register(element.pointer());
        self.prepend(format_args!("{} = alloca [{length} x {}]", place.bare(), element.llvm()));
        place
    }

    /// A pointer to an array that the threads of a block share, which starts with no defined contents.
    pub fn shared_array(&self, element: Type, length: u32) -> Value {
        let ty = element.llvm();
        let declarations = &mut self.module.parts.borrow_mut().declarations;
        let name = format!("shared.{}", declarations.len());
        declarations.insert(name.clone(), format!("@{name} = internal addrspace(3) global [{length} x {ty}] undef\n"));
        self.address(element, SHARED_SPACE, &name)
    }

    /// A pointer to the start of the shared memory that the launch asks for.
    pub fn dynamic_shared_array(&self, element: Type) -> Value {
        let name = "dynamic.shared";
        let parts = &mut *self.module.parts.borrow_mut();
        parts.declarations.insert(name.into(), format!("@{name} = external addrspace(3) global [0 x i8], align 16\n"));
        self.address(element, SHARED_SPACE, name)
    }

    /// A pointer to an array that [`Module::global`](super::Module::global) has added.
    #[track_caller]
    pub fn global(&self, name: &str) -> Value {
        let element = self.module.parts.borrow().globals.get(name).copied();
        match element {
            Some(element) => self.address(element, GLOBAL_SPACE, name),
            None => self.refuse(format!("there is no global array `{name}`")),
        }
    }

    /// The place that lies `index` elements after `pointer`. The index is an integer of any type.
    #[track_caller]
    pub fn offset(&self, pointer: Value, index: impl Into<Value>) -> Value {
        let element = self.pointee(pointer).llvm();
        let index = index.into();
        if !index.ty.is_integer() {
            self.refuse(format!("there is no `offset` for {}", index.ty));
        }
        let operands = [pointer, self.convert(index, Type::I64)];
        let [base, index] = operands.map(Value::typed);
        self.compute(pointer.ty, &operands, format_args!("getelementptr {element}, {base}, {index}"))
    }

    /// What `pointer` points to.
    #[track_caller]
    pub fn load(&self, pointer: Value) -> Value {
        let ty = self.pointee(pointer);
        self.compute(ty, &[pointer], format_args!("load {}, {}", ty.llvm(), pointer.typed()))
    }

    /// Changes what `pointer` points to.
    #[track_caller]
    pub fn store(&self, pointer: Value, value: impl Into<Value>) {
        let value = self.expect(value, self.pointee(pointer));
        self.append(&[pointer, value], format_args!("store {}, {}", value.typed(), pointer.typed()));
    }

    /// Changes a number in one step that orders no other access, as CUDA's `atomicAdd` does. It gives the old one.
    #[track_caller]
    pub fn atomic(&self, operation: Atomic, pointer: Value, value: impl Into<Value>) -> Value {
        let value = self.expect(value, self.pointee(pointer));
        let spellings = match operation {
            Atomic::Exchange => Spellings::numbers("xchg", "xchg", "xchg"),
            Atomic::Add => Spellings::numbers("add", "add", "fadd"),
            Atomic::Min => Spellings::numbers("min", "umin", "fmin"),
            Atomic::Max => Spellings::numbers("max", "umax", "fmax"),
            Atomic::And => Spellings::integers("and", "and"),
            Atomic::Or => Spellings::integers("or", "or"),
            Atomic::Xor => Spellings::integers("xor", "xor"),
        };
        let name = self.spelling(&format!("Atomic::{operation:?}"), value.ty, spellings);
        let place = pointer.typed();
        let operand = value.typed();
        self.compute(value.ty, &[pointer, value], format_args!("atomicrmw {name} {place}, {operand} {RELAXED}"))
    }

    /// Replaces an integer with `new` in one step, if it equals `expected`. It gives the old one.
    #[track_caller]
    pub fn compare_exchange(&self, pointer: Value, expected: impl Into<Value>, new: impl Into<Value>) -> Value {
        let ty = self.pointee(pointer);
        let name = self.spelling("compare_exchange", ty, Spellings::integers("cmpxchg", "cmpxchg"));
        let operands = [pointer, self.expect(expected, ty), self.expect(new, ty)];
        let [place, expected, new] = operands.map(Value::typed);
        let pair = self.compute(ty, &operands, format_args!("{name} {place}, {expected}, {new} {RELAXED} monotonic"));
        self.compute(ty, &[], format_args!("extractvalue {{ {}, i1 }} {}, 0", ty.llvm(), pair.bare()))
    }

    #[track_caller]
    fn pointee(&self, pointer: Value) -> Type {
        match pointer.ty.pointee() {
            Some(ty) => ty,
            None => self.refuse(format!("a pointer is needed, not a value of type {}", pointer.ty)).ty,
        }
    }

    fn address(&self, element: Type, space: u32, name: &str) -> Value {
        let address = self.register(element.pointer());
        self.prepend(format_args!("{} = addrspacecast ptr addrspace({space}) @{name} to ptr", address.bare()));
        address
    }
}

const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;
const RELAXED: &str = "syncscope(\"device\") monotonic";
