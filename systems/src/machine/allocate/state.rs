//! The code that the allocator's systems hand to each other.

use heddle_components::prelude::*;

use crate::machine::liveness::RangeLiveness;
use crate::machine::skeleton::Skeleton;

/// The function as the pass found it. Every round starts from this.
#[derive(Resource, Default)]
pub struct Original {
    pub code: Skeleton,
    pub liveness: RangeLiveness,
    /// How many units may be live at once.
    pub limit: u32,
}

/// The function with the spills and reloads of the current round.
#[derive(Resource, Default)]
pub struct Rewritten {
    pub code: Skeleton,
    pub liveness: RangeLiveness,
    pub spill_bytes: u32,
    /// The most units that are live at once. It is above the limit only where nothing more can be spilled.
    pub peak: u32,
    /// How many units there are to colour with: the limit, or the peak where that is higher.
    pub units: u32,
}
