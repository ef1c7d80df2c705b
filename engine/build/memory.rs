//! Memory: variables, arrays, loads and stores, and promises about pointers.

use super::body::Body;
use super::value::{Type, Value};
use crate::origin::comment;

/// A value that can be changed. It lives in a register, unless the level is `O0`.
#[derive(Clone, Copy, Debug)]
pub struct Variable(Value);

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
    #[track_caller]
    pub fn local_array(&self, element: Type, length: u32) -> Value {
        let place = self.register(element.pointer());
        self.prepend(format_args!("{} = alloca [{length} x {}]", place.bare(), element.llvm()));
        place
    }

    /// A pointer to an array that the threads of a block share, which starts with no defined contents.
    #[track_caller]
    pub fn shared_array(&self, element: Type, length: u32) -> Value {
        let ty = element.llvm();
        let declarations = &mut self.module.parts.borrow_mut().declarations;
        let name = format!("shared.{}", declarations.len());
        let place = comment(std::panic::Location::caller());
        declarations
            .insert(name.clone(), format!("@{name} = internal addrspace(3) global [{length} x {ty}] undef{place}\n"));
        self.address(element, SHARED_SPACE, &name)
    }

    /// A pointer to the start of the shared memory that the launch asks for.
    #[track_caller]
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

    /// What `pointer` points to. To wait for another thread, use [`load_atomic`](Self::load_atomic).
    #[track_caller]
    pub fn load(&self, pointer: Value) -> Value {
        self.load_with("load", pointer, "")
    }

    /// Changes what `pointer` points to.
    #[track_caller]
    pub fn store(&self, pointer: Value, value: impl Into<Value>) {
        self.store_with("store", pointer, value.into(), "");
    }

    /// As [`load`](Self::load), from a multiple of `bytes`. Below the type's size the access is split, and above it
    /// the loads that follow it in memory can merge with it.
    #[track_caller]
    pub fn load_aligned(&self, pointer: Value, bytes: u32) -> Value {
        self.load_with("load", pointer, &format!(", align {}", self.alignment(bytes)))
    }

    /// As [`store`](Self::store), to a multiple of `bytes`.
    #[track_caller]
    pub fn store_aligned(&self, pointer: Value, value: impl Into<Value>, bytes: u32) {
        self.store_with("store", pointer, value.into(), &format!(", align {}", self.alignment(bytes)));
    }

    /// Promises that while the function runs, what is written through this parameter, or read through it and written
    /// by anything, is reached through no other pointer. It is `__restrict__`, or LLVM's `noalias`.
    #[track_caller]
    pub fn set_noalias(&self, parameter: usize) {
        self.pointee(self.parameter(parameter));
        self.state.borrow_mut().promises.entry(parameter).or_default().is_noalias = true;
    }

    /// Promises that a pointer parameter is a multiple of `bytes`, so that accesses through it can merge.
    #[track_caller]
    pub fn set_alignment(&self, parameter: usize, bytes: u32) {
        self.pointee(self.parameter(parameter));
        let alignment = Some(self.alignment(bytes));
        self.state.borrow_mut().promises.entry(parameter).or_default().alignment = alignment;
    }

    #[track_caller]
    fn alignment(&self, bytes: u32) -> u32 {
        if !bytes.is_power_of_two() {
            self.refuse(format!("an alignment is a power of two, and not {bytes}"));
        }
        bytes
    }

    #[track_caller]
    pub(super) fn load_with(&self, keywords: &str, pointer: Value, ending: &str) -> Value {
        let ty = self.pointee(pointer);
        self.compute(ty, &[pointer], format_args!("{keywords} {}, {}{ending}", ty.llvm(), pointer.typed()))
    }

    #[track_caller]
    pub(super) fn store_with(&self, keywords: &str, pointer: Value, value: Value, ending: &str) {
        let value = self.expect(value, self.pointee(pointer));
        self.append(&[pointer, value], format_args!("{keywords} {}, {}{ending}", value.typed(), pointer.typed()));
    }

    #[track_caller]
    pub(super) fn pointee(&self, pointer: Value) -> Type {
        match pointer.ty.pointee() {
            Some(ty) => ty,
            None => self.refuse(format!("a pointer is needed, not a value of type {}", pointer.ty)).ty,
        }
    }

    #[track_caller]
    fn address(&self, element: Type, space: u32, name: &str) -> Value {
        let address = self.register(element.pointer());
        self.prepend(format_args!("{} = addrspacecast ptr addrspace({space}) @{name} to ptr", address.bare()));
        address
    }
}

const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;
