//! Reaching a component without a query.
//!
//! Each of Heddle's components lives in one table for good, so a system can note that table once. A `Query` for each
//! column took a fifth of the instructions of a small compilation to build, and 2% of a large one's time to fetch.

use std::marker::PhantomData;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::query::FilteredAccess;
use bevy_ecs::storage::TableId;
use bevy_ecs::system::SystemAccess;
use bevy_ecs::world::WorldId;
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;

/// The one table that holds `T` in some world.
pub struct Place<T> {
    world: WorldId,
    pub(super) component: ComponentId,
    table: TableId,
    held: PhantomData<fn() -> T>,
}

impl<T: Component> Place<T> {
    /// Some entity must have `T` already.
    pub fn find(world: &World) -> Self {
        let (component, table) = locate(world, world.component_id::<T>());
        Self { world: world.id(), component, table, held: PhantomData }
    }

    #[inline]
    pub fn get<'w>(&self, world: &'w World) -> &'w [T] {
        // SAFETY: the whole world is borrowed for as long as the rows are.
        unsafe { &*self.rows(world.as_unsafe_world_cell_readonly()) }
    }

    #[inline]
    pub fn get_mut<'w>(&self, world: &'w mut World) -> &'w mut [T] {
        // SAFETY: as in `get`, and exclusively.
        unsafe { &mut *self.rows(world.as_unsafe_world_cell()) }
    }

    /// # Safety
    /// `world` must allow the access to `T` that the rows are used for.
    #[inline]
    pub(super) unsafe fn rows(&self, world: UnsafeWorldCell) -> *mut [T] {
        assert!(world.id() == self.world, "a place serves only the world that it was found in");
        // SAFETY: in this world, `component` is the id of `T`. `UnsafeCell<T>` is laid out as `T` is.
        let cells = unsafe { world.storages().tables[self.table].get_data_slice_for::<T>(self.component) };
        std::ptr::from_ref(cells.unwrap_or_default()) as *mut [T]
    }
}

fn locate(world: &World, component: Option<ComponentId>) -> (ComponentId, TableId) {
    let holder = |component| Some((component, world.archetypes().iter().find(|it| it.contains(component))?.table_id()));
    component.and_then(holder).expect("a kind is registered before a system asks for it")
}

/// Tells bevy what a system parameter touches. That keeps two parameters of one system from sharing what one writes.
pub(super) fn claim(access: &mut SystemAccess, reads: &[ComponentId], writes: &[ComponentId]) {
    let mut own = FilteredAccess::default();
    writes.iter().for_each(|&component| own.add_write(component));
    reads.iter().for_each(|&component| own.add_read(component));
    assert!(access.try_add(own).is_ok(), "two parameters of a system share a column that one of them writes");
}
