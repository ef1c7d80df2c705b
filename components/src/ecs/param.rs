//! The system parameter through which a pass reaches the function.

use bevy_ecs::change_detection::Tick;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemAccess, SystemMeta, SystemParam, SystemParamValidationError};
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;

use super::place::{Place, claim};
use super::{ColumnState, Func, FunctionState, Job, Link, Write};
use crate::ir::{Inst, Loc};

/// The columns that nearly every pass writes, and the function entity's own state.
pub struct Function<'w, 's> {
    insts: Write<'w, 's, Inst>,
    links: Write<'w, 's, Link>,
    locs: Write<'w, 's, Loc>,
    state: &'w mut FunctionState,
    job: &'w Job,
}

impl Function<'_, '_> {
    #[inline]
    pub fn open(&mut self) -> Func<'_> {
        Func {
            insts: self.insts.open(),
            links: self.links.open(),
            locs: self.locs.open(),
            state: self.state,
            program: self.job.program.as_deref().expect("the driver sets the job before it runs a pass"),
            symbol: self.job.symbol,
        }
    }
}

pub struct FunctionPlaces {
    insts: ColumnState<Inst>,
    links: ColumnState<Link>,
    locs: ColumnState<Loc>,
    state: Place<FunctionState>,
    job: Place<Job>,
}

// SAFETY: it touches the components that it claims, and nothing else.
unsafe impl SystemParam for Function<'_, '_> {
    type State = FunctionPlaces;
    type Item<'w, 's> = Function<'w, 's>;

    fn init_state(world: &mut World) -> FunctionPlaces {
        let insts = ColumnState::new(world);
        let links = ColumnState::new(world);
        let locs = ColumnState::new(world);
        FunctionPlaces { insts, links, locs, state: Place::find(world), job: Place::find(world) }
    }

    fn init_access(places: &FunctionPlaces, meta: &mut SystemMeta, access: &mut SystemAccess, _: &mut World) {
        let FunctionPlaces { insts, links, locs, state, job } = places;
        let writes = [insts.components(), links.components(), locs.components(), [state.component; 2]];
        meta.set_has_deferred();
        claim(access, &[job.component], writes.as_flattened());
    }

    #[inline]
    fn apply(places: &mut FunctionPlaces, _: &SystemMeta, world: &mut World) {
        places.insts.apply(world);
        places.links.apply(world);
        places.locs.apply(world);
    }

    unsafe fn get_param<'w, 's>(
        places: &'s mut FunctionPlaces,
        _: &SystemMeta,
        world: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<Function<'w, 's>, SystemParamValidationError> {
        let FunctionPlaces { insts, links, locs, state, job } = places;
        let (insts, links, locs) = unsafe { (insts.write(world), links.write(world), locs.write(world)) };
        let (state, job) = unsafe { (&mut *state.rows(world), &*job.rows(world)) };
        Ok(Function { insts, links, locs, state: &mut state[0], job: &job[0] })
    }
}
