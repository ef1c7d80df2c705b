//! System parameters for a component that exactly one entity has.
//!
//! They serve as resources do, but several such components can be spawned together. That matters to a small
//! compilation, since each resource makes an archetype of its own.

use std::ops::{Deref, DerefMut};

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemAccess, SystemMeta, SystemParam, SystemParamValidationError};
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;

use super::place::{Place, claim};

/// Read access to the one `T` in the world.
pub struct Sole<'w, T>(&'w T);

/// Write access to the one `T` in the world.
pub struct SoleMut<'w, T>(&'w mut T);

// SAFETY: it reads the component that it claims, and nothing else.
unsafe impl<T: Component> SystemParam for Sole<'_, T> {
    type State = Place<T>;
    type Item<'w, 's> = Sole<'w, T>;

    fn init_state(world: &mut World) -> Place<T> {
        Place::find(world)
    }

    fn init_access(place: &Place<T>, _: &mut SystemMeta, access: &mut SystemAccess, _: &mut World) {
        claim(access, &[place.component], &[]);
    }

    #[inline]
    unsafe fn get_param<'w>(
        place: &mut Place<T>,
        _: &SystemMeta,
        world: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<Sole<'w, T>, SystemParamValidationError> {
        let rows = unsafe { &*place.rows(world) };
        Ok(Sole(&rows[0]))
    }
}

// SAFETY: it writes the component that it claims, and nothing else.
unsafe impl<T: Component<Mutability = Mutable>> SystemParam for SoleMut<'_, T> {
    type State = Place<T>;
    type Item<'w, 's> = SoleMut<'w, T>;

    fn init_state(world: &mut World) -> Place<T> {
        Place::find(world)
    }

    fn init_access(place: &Place<T>, _: &mut SystemMeta, access: &mut SystemAccess, _: &mut World) {
        claim(access, &[], &[place.component]);
    }

    #[inline]
    unsafe fn get_param<'w>(
        place: &mut Place<T>,
        _: &SystemMeta,
        world: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<SoleMut<'w, T>, SystemParamValidationError> {
        let rows = unsafe { &mut *place.rows(world) };
        Ok(SoleMut(&mut rows[0]))
    }
}

impl<T> Deref for Sole<'_, T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> Deref for SoleMut<'_, T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> DerefMut for SoleMut<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.0
    }
}
