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
use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemBuffer, SystemMeta, SystemParam};
use bevy_ecs::world::DeferredWorld;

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
    ($id:ty: $($attribute:ty),+) => {
        impl $crate::ecs::Kind for $id {
            type Row = ($($attribute,)+);

            fn register(world: &mut bevy_ecs::world::World) {
                $(world.init_resource::<$crate::ecs::Used<$attribute>>();)+
            }
        }
        $(impl $crate::ecs::Attribute for $attribute {
            type Of = $id;
        })+
    };
}

/// How many rows of a column belong to the current function.
#[derive(Resource, Default)]
pub struct Used<T: Attribute>(usize, PhantomData<T>);

impl<T: Attribute> Used<T> {
    pub fn rows(&self) -> usize {
        self.0
    }
}

/// Rows that did not fit the table.
#[derive(Default)]
pub struct Overflow<T>(Vec<T>);

impl<T: Attribute> Overflow<T> {
    #[cold]
    fn spawn(rows: Vec<T>, world: &mut World) {
        let used = world.resource::<Used<T>>().0;
        let mut query = world.query::<&mut T>();
        let spawned = query.iter(world).len();
        if spawned < used {
            world.spawn_batch((spawned..used + used / 4 + 64).map(|_| <T::Of as Kind>::Row::default()));
        }
        let table = query.contiguous_iter_mut(world).ok().and_then(|mut tables| tables.next());
        slice_of(table)[used - rows.len()..used].copy_from_slice(&rows);
    }
}

impl<T: Attribute> SystemBuffer for Overflow<T> {
    #[inline]
    fn apply(&mut self, _: &SystemMeta, world: &mut World) {
        if !self.0.is_empty() {
            Self::spawn(std::mem::take(&mut self.0), world);
        }
    }

    fn queue(&mut self, _: &SystemMeta, mut world: DeferredWorld) {
        let rows = std::mem::take(&mut self.0);
        world.commands().queue(move |world: &mut World| Self::spawn(rows, world));
    }
}

#[inline]
fn slice_of<T>(table: Option<ContiguousMut<'_, T>>) -> &mut [T] {
    table.map_or(&mut [], |table| ContiguousMut::bypass_change_detection_split(table).0)
}

/// A system's read access to one column.
#[derive(SystemParam)]
pub struct Read<'w, 's, T: Attribute>(Query<'w, 's, &'static T>, Res<'w, Used<T>>);

impl<T: Attribute> Read<'_, '_, T> {
    #[inline]
    pub fn open(&self) -> Rows<'_, T> {
        let table = self.0.contiguous_iter().ok().and_then(|mut tables| tables.next());
        Rows(&table.unwrap_or(&[])[..self.1.0])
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
#[derive(SystemParam)]
pub struct Write<'w, 's, T: Attribute>(Query<'w, 's, &'static mut T>, ResMut<'w, Used<T>>, Deferred<'s, Overflow<T>>);

impl<T: Attribute> Write<'_, '_, T> {
    #[inline]
    pub fn open(&mut self) -> Column<'_, T> {
        let table = self.0.contiguous_iter_mut().ok().and_then(|mut tables| tables.next());
        Column { rows: slice_of(table), used: &mut self.1.bypass_change_detection().0, overflow: &mut self.2.0 }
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
            let (mut squares, mut doubles) = (squares.open(), doubles.open());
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
        assert_eq!(world.resource::<Used<Square>>().rows(), 6050);
    }
}
