//! Where a thread is in its launch, and how threads work together.

use super::body::Body;
use super::value::{Type, Value};

/// The mask of all 32 lanes.
const WHOLE_WARP: u32 = u32::MAX;

/// An axis of a block or of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The first.
    X,
    /// The second.
    Y,
    /// The third.
    Z,
}

/// Which thread of the warp [`Body::shuffle`] reads from. Where there is none, a thread keeps its own value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shuffle {
    /// The lane with this number.
    Index,
    /// The one so many lanes before.
    Up,
    /// The one so many lanes after.
    Down,
    /// The one whose number differs in these bits.
    Xor,
}

impl Body<'_> {
    /// `threadIdx`, as a `u32`.
    #[track_caller]
    pub fn thread_index(&self, axis: Axis) -> Value {
        self.special_register("tid", axis)
    }

    /// `blockIdx`, as a `u32`.
    #[track_caller]
    pub fn block_index(&self, axis: Axis) -> Value {
        self.special_register("ctaid", axis)
    }

    /// `blockDim`, as a `u32`.
    #[track_caller]
    pub fn block_size(&self, axis: Axis) -> Value {
        self.special_register("ntid", axis)
    }

    /// `gridDim`, as a `u32`.
    #[track_caller]
    pub fn grid_size(&self, axis: Axis) -> Value {
        self.special_register("nctaid", axis)
    }

    /// `blockIdx * blockDim + threadIdx`, as a `u32`.
    #[track_caller]
    pub fn global_index(&self, axis: Axis) -> Value {
        self.add(self.mul(self.block_index(axis), self.block_size(axis)), self.thread_index(axis))
    }

    /// Declares that this kernel is launched with at most so many threads in a block, from 1 to 1024.
    #[track_caller]
    pub fn set_max_threads(&self, threads: u32) {
        if !self.is_kernel || !(1..=1024).contains(&threads) {
            self.refuse("only a kernel has a largest block, of 1 to 1024 threads".to_owned());
        }
        self.state.borrow_mut().max_threads = Some(threads);
    }

    /// `__syncthreads`: waits for all threads of the block, and shows each what the others have stored.
    #[track_caller]
    pub fn barrier(&self) {
        self.intrinsic("nvvm.barrier0", &[], None);
    }

    /// Another thread's `value`, of any type. `lane` is a `u32`. The whole warp must come here.
    #[track_caller]
    pub fn shuffle(&self, from: Shuffle, value: Value, lane: impl Into<Value>) -> Value {
        let (mode, bound) = match from {
            Shuffle::Index => ("idx", 31u32),
            Shuffle::Up => ("up", 0),
            Shuffle::Down => ("down", 31),
            Shuffle::Xor => ("bfly", 31),
        };
        let unsigned = match value.ty.bits() {
            1 => Type::BOOL,
            8 => Type::U8,
            16 => Type::U16,
            32 => Type::U32,
            _ => Type::U64,
        };
        let name = format!("nvvm.shfl.sync.{mode}.i32");
        let bits = self.reinterpret(value, unsigned);
        let mut arguments =
            [WHOLE_WARP.into(), self.convert(bits, Type::U32), self.expect(lane, Type::U32), bound.into()];
        let mut shuffled = self.convert(self.intrinsic(&name, &arguments, Some(Type::U32)), unsigned);
        if unsigned == Type::U64 {
            arguments[1] = self.convert(self.shr(bits, 32u64), Type::U32);
            let high = self.convert(self.intrinsic(&name, &arguments, Some(Type::U32)), unsigned);
            shuffled = self.or(shuffled, self.shl(high, 32u64));
        }
        self.reinterpret(shuffled, value.ty)
    }

    /// A `u32` with a bit for each lane in which `condition` holds. The whole warp must come here.
    #[track_caller]
    pub fn ballot(&self, condition: Value) -> Value {
        self.intrinsic(
            "nvvm.vote.ballot.sync",
            &[WHOLE_WARP.into(), self.expect(condition, Type::BOOL)],
            Some(Type::U32),
        )
    }

    #[track_caller]
    fn special_register(&self, register: &str, axis: Axis) -> Value {
        let axis = match axis {
            Axis::X => "x",
            Axis::Y => "y",
            Axis::Z => "z",
        };
        self.intrinsic(&format!("nvvm.read.ptx.sreg.{register}.{axis}"), &[], Some(Type::U32))
    }
}
