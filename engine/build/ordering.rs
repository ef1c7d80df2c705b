//! Accesses that other threads can rely on: volatile and atomic ones, and fences.

use super::body::Body;
use super::spellings::Spellings;
use super::value::{Type, Value};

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

/// Which other accesses an atomic one orders, as in Rust and C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// None.
    Relaxed,
    /// What follows it sees all that came before the release whose value it reads.
    Acquire,
    /// What comes before it is seen after an acquire that reads its value.
    Release,
    /// Both.
    AcquireRelease,
    /// Both, and all threads see such accesses in one order.
    Sequential,
}

/// The threads among which an access is atomic and orders others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Those of this block.
    Block,
    /// Those of this GPU.
    Device,
    /// Those of the host and of every GPU.
    System,
}

impl Order {
    fn llvm(self) -> &'static str {
        match self {
            Self::Relaxed => "monotonic",
            Self::Acquire => "acquire",
            Self::Release => "release",
            Self::AcquireRelease => "acq_rel",
            Self::Sequential => "seq_cst",
        }
    }

    /// What is left of it for an exchange that writes nothing.
    fn on_failure(self) -> Self {
        match self {
            Self::Release => Self::Relaxed,
            Self::AcquireRelease => Self::Acquire,
            order => order,
        }
    }
}

fn spell(order: Order, scope: Scope) -> String {
    match scope {
        Scope::Block => format!("syncscope(\"block\") {}", order.llvm()),
        Scope::Device => format!("syncscope(\"device\") {}", order.llvm()),
        Scope::System => order.llvm().to_owned(),
    }
}

impl Body<'_> {
    /// As [`load`](Self::load), but it reads memory each time: it is never removed, merged or moved out of a loop.
    #[track_caller]
    pub fn load_volatile(&self, pointer: Value) -> Value {
        self.load_with("load volatile", pointer, "")
    }

    /// As [`store`](Self::store), but it writes memory each time.
    #[track_caller]
    pub fn store_volatile(&self, pointer: Value, value: impl Into<Value>) {
        self.store_with("store volatile", pointer, value.into(), "");
    }

    /// Reads a number or a pointer in one step. A loop can wait on it for another thread's store.
    #[track_caller]
    pub fn load_atomic(&self, pointer: Value, order: Order, scope: Scope) -> Value {
        let ending = self.atomic_ending("load_atomic", pointer, order, scope, Order::Release);
        self.load_with("load atomic", pointer, &ending)
    }

    /// Writes a number or a pointer in one step.
    #[track_caller]
    pub fn store_atomic(&self, pointer: Value, value: impl Into<Value>, order: Order, scope: Scope) {
        let ending = self.atomic_ending("store_atomic", pointer, order, scope, Order::Acquire);
        self.store_with("store atomic", pointer, value.into(), &ending);
    }

    /// Orders the accesses before it and after it. `__threadfence` is the one with `Sequential` and `Device`.
    #[track_caller]
    pub fn fence(&self, order: Order, scope: Scope) {
        if order == Order::Relaxed {
            self.refuse("a fence cannot be Relaxed".to_owned());
        }
        self.append(&[], format_args!("fence {}", spell(order, scope)));
    }

    /// Changes a number in one step that orders no other access, as CUDA's `atomicAdd` does. It gives the old one.
    #[track_caller]
    pub fn atomic(&self, operation: Atomic, pointer: Value, value: impl Into<Value>) -> Value {
        self.atomic_ordered(operation, pointer, value, Order::Relaxed, Scope::Device)
    }

    /// As [`atomic`](Self::atomic), with any order and scope.
    #[track_caller]
    pub fn atomic_ordered(
        &self,
        operation: Atomic,
        pointer: Value,
        value: impl Into<Value>,
        order: Order,
        scope: Scope,
    ) -> Value {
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
        let ordering = spell(order, scope);
        self.compute(value.ty, &[pointer, value], format_args!("atomicrmw {name} {place}, {operand} {ordering}"))
    }

    /// Replaces an integer with `new` in one step, if it equals `expected`. It gives the old one.
    #[track_caller]
    pub fn compare_exchange(&self, pointer: Value, expected: impl Into<Value>, new: impl Into<Value>) -> Value {
        self.compare_exchange_ordered(pointer, expected, new, Order::Relaxed, Scope::Device)
    }

    /// As [`compare_exchange`](Self::compare_exchange), with any order and scope.
    #[track_caller]
    pub fn compare_exchange_ordered(
        &self,
        pointer: Value,
        expected: impl Into<Value>,
        new: impl Into<Value>,
        order: Order,
        scope: Scope,
    ) -> Value {
        let ty = self.pointee(pointer);
        let name = self.spelling("compare_exchange", ty, Spellings::integers("cmpxchg", "cmpxchg"));
        let operands = [pointer, self.expect(expected, ty), self.expect(new, ty)];
        let [place, expected, new] = operands.map(Value::typed);
        let orders = format!("{} {}", spell(order, scope), order.on_failure().llvm());
        let pair = self.compute(ty, &operands, format_args!("{name} {place}, {expected}, {new} {orders}"));
        self.compute(ty, &[], format_args!("extractvalue {{ {}, i1 }} {}, 0", ty.llvm(), pair.bare()))
    }

    /// What ends an atomic load or store, which cannot have the order `opposite`.
    #[track_caller]
    fn atomic_ending(&self, method: &str, pointer: Value, order: Order, scope: Scope, opposite: Order) -> String {
        let ty = self.pointee(pointer);
        if ty == Type::BOOL {
            self.refuse(format!("there is no `{method}` for bool; use u8"));
        }
        if order == opposite || order == Order::AcquireRelease {
            self.refuse(format!("`{method}` cannot have the order {order:?}"));
        }
        format!(" {}, align {}", spell(order, scope), ty.size())
    }
}
