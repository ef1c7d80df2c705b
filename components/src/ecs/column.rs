//! Pooled entities, read as columns.
//!
//! All entities of a kind have the same components, so bevy keeps them in one table, and an entity's id is its row
//! there. They are never despawned: the next function takes over the rows. A system sees each component as a
//! [`Column`], which acts as a `Vec`. A column that outgrows the table moves to a buffer of its own until the system
//! ends, when the missing entities are spawned. So indexing never has to ask where a row is.
//!
//! Whoever produces a column must `clear` or `reset` it first, since it holds the previous function's data.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Index, IndexMut};

use bevy_ecs::bundle::NoBundleEffect;
use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::{ComponentId, Mutable};
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemAccess, SystemMeta, SystemParam, SystemParamValidationError};
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;

use super::place::{Place, claim};
use crate::table::Id;

/// The id of a kind of pooled entity.
pub trait Kind: Id + 'static {
    type Row: Bundle<Effect: NoBundleEffect> + Default;

    /// Prepares a world for entities of this kind. It can be called again.
    fn register(world: &mut World);
}

/// A component that belongs to one kind of pooled entity.
pub trait Attribute: Component<Mutability = Mutable> + Copy + Default {
    type Of: Kind;
}

/// Declares the components of a kind of pooled entity.
#[macro_export]
macro_rules! kind {
    (@first $first:ty $(, $other:ty)*) => { $first };
    ($id:ty: $($attribute:ty),+) => {
        impl $crate::ecs::Kind for $id {
            type Row = ($($attribute,)+);

            fn register(world: &mut bevy_ecs::world::World) {
                if world.component_id::<$crate::ecs::Used<$crate::kind!(@first $($attribute),+)>>().is_none() {
                    world.spawn(($($crate::ecs::Used::<$attribute>::default(),)+));
                    world.spawn(Self::Row::default());
                }
            }
        }
        $(impl $crate::ecs::Attribute for $attribute {
            type Of = $id;
        })+
    };
}

/// How many rows of a column belong to the current function.
#[derive(Component, Default)]
pub struct Used<T: Attribute>(usize, PhantomData<T>);

impl<T: Attribute> Used<T> {
    pub fn rows(&self) -> usize {
        self.0
    }
}

/// What a system keeps of a column from one run to the next.
pub struct ColumnState<T: Attribute> {
    rows: Place<T>,
    used: Place<Used<T>>,
    /// It has no capacity, unless the column has outgrown the table. Then it holds all rows.
    overflow: Vec<T>,
}

impl<T: Attribute> ColumnState<T> {
    pub(super) fn new(world: &World) -> Self {
        Self { rows: Place::find(world), used: Place::find(world), overflow: Vec::new() }
    }

    pub(super) fn components(&self) -> [ComponentId; 2] {
        [self.rows.component, self.used.component]
    }

    /// # Safety
    /// The system must have claimed to write both `components`.
    #[inline]
    pub(super) unsafe fn write<'w, 's>(&'s mut self, world: UnsafeWorldCell<'w>) -> Write<'w, 's, T> {
        let (rows, used) = unsafe { (&mut *self.rows.rows(world), &mut *self.used.rows(world)) };
        Write { rows, used: &mut used[0].0, overflow: &mut self.overflow }
    }

    #[inline]
    pub(super) fn apply(&mut self, world: &mut World) {
        if self.overflow.capacity() != 0 {
            self.spawn(world);
        }
    }

    #[cold]
    fn spawn(&mut self, world: &mut World) {
        let mut rows = std::mem::take(&mut self.overflow);
        let used = self.used.get(world)[0].0;
        // SAFETY: a `Column` has written that many rows to this buffer.
        unsafe { rows.set_len(used) };
        let spawned = self.rows.get(world).len();
        if spawned < used {
            world.spawn_batch((spawned..used + used / 8 + 32).map(|_| <T::Of as Kind>::Row::default()));
        }
        self.rows.get_mut(world)[..used].copy_from_slice(&rows);
    }
}

/// A system's read access to one column.
pub struct Read<'w, T>(Rows<'w, T>);

// SAFETY: it reads the two components that it claims, and nothing else.
unsafe impl<T: Attribute> SystemParam for Read<'_, T> {
    type State = ColumnState<T>;
    type Item<'w, 's> = Read<'w, T>;

    fn init_state(world: &mut World) -> Self::State {
        ColumnState::new(world)
    }

    fn init_access(state: &Self::State, _: &mut SystemMeta, access: &mut SystemAccess, _: &mut World) {
        claim(access, &state.components(), &[]);
    }

    #[inline]
    unsafe fn get_param<'w>(
        state: &mut Self::State,
        _: &SystemMeta,
        world: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<Read<'w, T>, SystemParamValidationError> {
        let (rows, used) = unsafe { (&*state.rows.rows(world), &*state.used.rows(world)) };
        Ok(Read(Rows(&rows[..used[0].0])))
    }
}

impl<T: Attribute> Read<'_, T> {
    #[inline]
    pub fn open(&self) -> Rows<'_, T> {
        self.0
    }
}

/// A column that is only read.
#[derive(Clone, Copy)]
pub struct Rows<'a, T>(pub &'a [T]);

impl<T: Attribute> Index<T::Of> for Rows<'_, T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, id: T::Of) -> &T {
        &self.0[id.index()]
    }
}

/// A system's write access to one column.
pub struct Write<'w, 's, T> {
    rows: &'w mut [T],
    used: &'w mut usize,
    overflow: &'s mut Vec<T>,
}

// SAFETY: it writes the two components that it claims, and nothing else.
unsafe impl<T: Attribute> SystemParam for Write<'_, '_, T> {
    type State = ColumnState<T>;
    type Item<'w, 's> = Write<'w, 's, T>;

    fn init_state(world: &mut World) -> Self::State {
        ColumnState::new(world)
    }

    fn init_access(state: &Self::State, meta: &mut SystemMeta, access: &mut SystemAccess, _: &mut World) {
        meta.set_has_deferred();
        claim(access, &[], &state.components());
    }

    #[inline]
    fn apply(state: &mut Self::State, _: &SystemMeta, world: &mut World) {
        state.apply(world);
    }

    #[inline]
    unsafe fn get_param<'w, 's>(
        state: &'s mut Self::State,
        _: &SystemMeta,
        world: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<Write<'w, 's, T>, SystemParamValidationError> {
        Ok(unsafe { state.write(world) })
    }
}

impl<T: Attribute> Write<'_, '_, T> {
    #[inline]
    pub fn open(&mut self) -> Column<'_, T> {
        let (rows, capacity) = match self.overflow.capacity() {
            0 => (self.rows.as_mut_ptr(), self.rows.len()),
            capacity => (self.overflow.as_mut_ptr(), capacity),
        };
        Column { rows, len: *self.used, capacity, used: self.used, overflow: self.overflow }
    }
}

/// `rows` points into the table or into `overflow`, both of which it borrows. It has room for `capacity`, and the first `len`
/// are written.
pub struct Column<'a, T> {
    rows: *mut T,
    len: usize,
    capacity: usize,
    /// The lasting copy of `len`.
    used: &'a mut usize,
    overflow: &'a mut Vec<T>,
}

impl<T: Attribute> Column<'_, T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn as_slice(&self) -> &[T] {
        // SAFETY: see the type.
        unsafe { std::slice::from_raw_parts(self.rows, self.len) }
    }

    #[inline(always)]
    fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: see the type.
        unsafe { std::slice::from_raw_parts_mut(self.rows, self.len) }
    }

    /// Makes the column `count` rows longer. `write` must write all of them.
    #[inline(always)]
    fn extend_with(&mut self, count: usize, write: impl FnOnce(&mut [MaybeUninit<T>])) {
        if count > self.capacity - self.len {
            self.overflow(count);
        }
        // SAFETY: there is room for them.
        write(unsafe { std::slice::from_raw_parts_mut(self.rows.add(self.len).cast(), count) });
        self.len += count;
        *self.used = self.len;
    }

    /// Makes room for `count` more rows in the column's own buffer.
    #[cold]
    fn overflow(&mut self, count: usize) {
        if self.overflow.capacity() == 0 {
            let mut rows = Vec::with_capacity(2 * (self.len + count));
            rows.extend_from_slice(self.as_slice());
            *self.overflow = rows;
        } else {
            // SAFETY: `rows` is this buffer, and that many are written.
            unsafe { self.overflow.set_len(self.len) };
            self.overflow.reserve(count);
        }
        self.rows = self.overflow.as_mut_ptr();
        self.capacity = self.overflow.capacity();
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    #[inline(always)]
    pub fn push(&mut self, row: T) -> T::Of {
        let id = T::Of::new(self.len);
        self.extend_with(1, |rows| _ = rows[0].write(row));
        id
    }

    /// Makes the column hold `len` copies of `row`.
    pub fn reset(&mut self, len: usize, row: T) {
        self.clear();
        self.grow(len, row);
    }

    /// Adds copies of `row` until the column has at least `len`.
    pub fn grow(&mut self, len: usize, row: T) {
        self.extend_with(len.saturating_sub(self.len), |rows| rows.fill(MaybeUninit::new(row)));
    }

    /// Drops the rows from `len` on.
    pub fn truncate(&mut self, len: usize) {
        self.len = len.min(self.len);
        *self.used = self.len;
    }

    /// Makes the column a copy of `rows`.
    pub fn assign(&mut self, rows: &[T]) {
        self.clear();
        self.extend_with(rows.len(), |own| _ = own.write_copy_of_slice(rows));
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = T::Of> + use<T> {
        (0..self.len()).map(T::Of::new)
    }
}

impl<T: Attribute> Index<T::Of> for Column<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: T::Of) -> &T {
        &self.as_slice()[id.index()]
    }
}

impl<T: Attribute> IndexMut<T::Of> for Column<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: T::Of) -> &mut T {
        &mut self.as_mut_slice()[id.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    crate::id!(Item);
    #[derive(Component, Clone, Copy, Default)]
    pub struct Square(usize);
    #[derive(Component, Clone, Copy, Default)]
    pub struct Double(usize);
    crate::kind!(Item: Square, Double);

    /// bevy does not promise that rows stay in the order of spawning, and all of Heddle rests on it.
    #[test]
    fn rows_keep_their_order_as_the_pool_grows() {
        let mut world = World::new();
        Item::register(&mut world);
        let mut schedule = Schedule::default();
        let grow = |mut squares: Write<Square>, mut doubles: Write<Double>| {
            let mut squares = squares.open();
            let mut doubles = doubles.open();
            for n in squares.len()..squares.len() * 3 + 50 {
                squares.push(Square(n * n));
                doubles.push(Double(n * 2));
            }
        };
        let check = |squares: Read<Square>, doubles: Read<Double>| {
            assert!(squares.open().0.iter().enumerate().all(|(n, square)| square.0 == n * n));
            assert!(doubles.open().0.iter().enumerate().all(|(n, double)| double.0 == n * 2));
        };
        schedule.add_systems((grow, check).chain());
        (0..5).for_each(|_| schedule.run(&mut world));
        assert_eq!(Place::<Used<Square>>::find(&world).get(&world)[0].rows(), 6050);
    }

    #[test]
    #[should_panic = "share a column"]
    fn a_system_cannot_hold_a_column_twice() {
        let mut world = World::new();
        Item::register(&mut world);
        IntoSystem::into_system(|_: Write<Square>, _: Read<Square>| {}).initialize(&mut world);
    }
}
