//! Pooled entities, read as columns.
//!
//! All entities of a kind have the same components, so bevy keeps them in one table, and an entity's id is its row
//! there. They are never despawned: the next function takes over the rows. A system sees each component as a
//! [`Column`], which acts as a `Vec`. Rows pushed past the end of the table are spawned when the system ends.
//!
//! Whoever produces a column must `clear` or `reset` it first, since it holds the previous function's data.

use std::marker::PhantomData;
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
    /// Rows that did not fit the table.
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
        if !self.overflow.is_empty() {
            self.spawn(world);
        }
    }

    #[cold]
    fn spawn(&mut self, world: &mut World) {
        let rows = std::mem::take(&mut self.overflow);
        let used = self.used.get(world)[0].0;
        let spawned = self.rows.get(world).len();
        if spawned < used {
            world.spawn_batch((spawned..used + used / 8 + 32).map(|_| <T::Of as Kind>::Row::default()));
        }
        self.rows.get_mut(world)[used - rows.len()..used].copy_from_slice(&rows);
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
        Column { rows: self.rows, used: self.used, overflow: self.overflow }
    }
}

pub struct Column<'a, T> {
    rows: &'a mut [T],
    used: &'a mut usize,
    overflow: &'a mut Vec<T>,
}

impl<T: Attribute> Column<'_, T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        *self.used
    }

    pub fn is_empty(&self) -> bool {
        *self.used == 0
    }

    pub fn clear(&mut self) {
        *self.used = 0;
        self.overflow.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, row: T) -> T::Of {
        let index = *self.used;
        match self.rows.get_mut(index) {
            Some(slot) => *slot = row,
            None => self.overflow.push(row),
        }
        *self.used = index + 1;
        T::Of::new(index)
    }

    /// Makes the column hold `len` copies of `row`.
    pub fn reset(&mut self, len: usize, row: T) {
        self.clear();
        self.grow(len, row);
    }

    /// Adds copies of `row` until the column has `len`, which is no fewer than it has now.
    pub fn grow(&mut self, len: usize, row: T) {
        let fits = len.min(self.rows.len());
        self.rows[fits.min(*self.used)..fits].fill(row);
        self.overflow.resize(len - fits, row);
        *self.used = len;
    }

    /// Drops the rows from `len` on.
    pub fn truncate(&mut self, len: usize) {
        *self.used = len.min(*self.used);
        self.overflow.truncate(len.saturating_sub(self.rows.len()));
    }

    /// Makes the column a copy of `rows`.
    pub fn assign(&mut self, rows: &[T]) {
        self.clear();
        let (fits, rest) = rows.split_at(rows.len().min(self.rows.len()));
        self.rows[..fits.len()].copy_from_slice(fits);
        self.overflow.extend_from_slice(rest);
        *self.used = rows.len();
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = T::Of> + use<T> {
        (0..self.len()).map(T::Of::new)
    }
}

impl<T: Attribute> Index<T::Of> for Column<'_, T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, id: T::Of) -> &T {
        debug_assert!(id.index() < *self.used);
        match self.rows.get(id.index()) {
            Some(row) => row,
            None => {
                std::hint::cold_path();
                &self.overflow[id.index() - self.rows.len()]
            }
        }
    }
}

impl<T: Attribute> IndexMut<T::Of> for Column<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: T::Of) -> &mut T {
        debug_assert!(id.index() < *self.used);
        let pooled = self.rows.len();
        match self.rows.get_mut(id.index()) {
            Some(row) => row,
            None => {
                std::hint::cold_path();
                &mut self.overflow[id.index() - pooled]
            }
        }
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
