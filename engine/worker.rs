//! A bevy world with the system of each pass. It holds one function at a time, and is reused for the next.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use bevy_ecs::system::{BoxedSystem, SystemState};
use heddle_components::prelude::{Error, Result, *};

use heddle_systems::analysis::forms;
use heddle_systems::scalar::inline::Available;

use crate::schedule::Registered;

pub struct Worker(Box<Parts>);

struct Parts {
    world: World,
    state: Place<FunctionState>,
    job: Place<Job>,
    cfg: Place<Cfg>,
    values: Place<Used<Inst>>,
    access: SystemState<(Function<'static, 'static>, Single<'static, 'static, &'static Cfg>)>,
    /// Each is built on its first run, since most modules are done in milliseconds.
    systems: Vec<Option<BoxedSystem>>,
    body: Body,
    numbers: Renumbering,
}

impl Default for Worker {
    fn default() -> Self {
        let mut world = World::new();
        spawn_function(&mut world);
        Self(Box::new(Parts {
            state: Place::find(&world),
            job: Place::find(&world),
            cfg: Place::find(&world),
            values: Place::find(&world),
            access: SystemState::new(&mut world),
            systems: Vec::new(),
            body: Body::default(),
            numbers: Renumbering::default(),
            world,
        }))
    }
}

impl Worker {
    /// Turns to a function. `load` follows.
    pub fn begin(&mut self, program: &Arc<Program>, symbol: SymbolId, info: &FunctionInfo) {
        let job = &mut self.0.job.get_mut(&mut self.0.world)[0];
        job.symbol = symbol;
        job.program.get_or_insert_with(|| program.clone());
        let state = self.state_mut();
        state.info.clone_from(info);
        state.report = Report::default();
    }

    /// Lets go of the program, which an idle worker must not keep alive.
    pub fn release(&mut self) {
        self.0.job.get_mut(&mut self.0.world)[0].program = None;
        self.0.world.clear_trackers();
    }

    /// Whether it holds too much memory to be kept for the next module. Its buffers only ever grow.
    pub fn is_oversized(&self) -> bool {
        /// Some 30 MB, with the buffers of the passes.
        const MOST_ENTITIES: u32 = 1 << 17;
        self.0.world.entities().len() > MOST_ENTITIES
    }

    #[inline]
    pub fn state(&self) -> &FunctionState {
        &self.0.state.get(&self.0.world)[0]
    }

    pub fn state_mut(&mut self) -> &mut FunctionState {
        &mut self.0.state.get_mut(&mut self.0.world)[0]
    }

    pub fn has_current_cfg(&self) -> bool {
        self.0.cfg.get(&self.0.world)[0].epoch == self.state().cfg_epoch
    }

    pub fn world(&mut self) -> &mut World {
        &mut self.0.world
    }

    /// Lets `inline` take these callees alone, which are sorted.
    pub fn make_available(&mut self, callees: impl IntoIterator<Item = SymbolId>) {
        self.0.world.insert_resource(Available::Only(callees.into_iter().collect()));
    }

    fn edit<R>(&mut self, edit: impl FnOnce(&mut Func, &Cfg, &mut Body, &mut Renumbering) -> R) -> R {
        let Parts { world, access, body, numbers, .. } = &mut *self.0;
        let (mut function, cfg) = access.get_mut(world).expect("the function entity keeps its components");
        let result = edit(&mut function.open(), &cfg, body, numbers);
        access.apply(world);
        result
    }

    /// Reads a function from its input into the worker's own body, and returns its size.
    pub fn read(&mut self, program: &Program, symbol: SymbolId) -> Result<usize, Error> {
        program.source.read_body(program, symbol, &mut self.0.body)?;
        Ok(self.0.body.order.len())
    }

    /// What `read` has just read.
    pub fn read_body(&mut self) -> &mut Body {
        &mut self.0.body
    }

    /// Makes the world hold `body`, or else what was just read.
    pub fn load(&mut self, body: Option<&Body>) {
        self.edit(|f, _, read, _| f.load(body.unwrap_or(read)));
    }

    /// The function as it stands. Its `Cfg` must be current.
    pub fn store(&mut self) -> &Body {
        self.edit(|f, cfg, body, numbers| {
            f.resolve_replacements();
            f.store(&cfg.order, body, numbers);
            body.is_irreducible = cfg.irreducible;
        });
        &self.0.body
    }

    /// The instructions in the function's blocks, counted one by one.
    pub fn size(&mut self) -> usize {
        self.edit(|f, _, _, _| f.all_blocks().map(|block| f.values_of(block).count()).sum())
    }

    pub fn value_count(&self) -> usize {
        self.0.values.get(&self.0.world)[0].rows()
    }

    /// A value's opcode and number, for a message about a function that can no longer be printed.
    pub fn describe(&mut self, value: Value) -> String {
        let op = self.edit(|f, _, _, _| if value.index() < f.value_count() { f[value].op } else { Op::None });
        format!("{} #{}", op.name(), value.0)
    }

    pub fn has_allocas(&mut self) -> bool {
        self.state().ops.has(Op::Alloca)
            && self.edit(|f, _, _, _| f.all_values().any(|value| f[value].op == Op::Alloca))
    }

    /// Whether the function calls one that is defined, or one that is not known yet.
    pub fn has_calls_to_inline(&mut self) -> bool {
        self.state().ops.has(Op::Call)
            && self.edit(|f, _, _, _| {
                f.resolve_replacements();
                let mut calls = f.all_values().filter(|&value| f[value].op == Op::Call);
                calls.any(|call| f.callee(call).is_none_or(|callee| f.program.symbols[callee].defined))
            })
    }

    pub fn check_forms(&mut self) -> Result<(), forms::Violation> {
        self.edit(|f, _, _, _| forms::check(f))
    }

    /// Runs a pass, and returns its failure, if any.
    pub fn run(&mut self, Registered { pass, index }: Registered) -> Option<Failure> {
        if !pass.resolves_replacements && self.state().has_replacements {
            self.edit(|f, _, _, _| f.resolve_replacements());
        }
        let Parts { world, systems, .. } = &mut *self.0;
        if systems.len() <= index {
            systems.resize_with(index + 1, || None);
        }
        let system = systems[index].get_or_insert_with(|| {
            let mut system = (pass.install)(world);
            system.initialize(world);
            system
        });
        system.run((), world).expect("a pass installs what its system asks for");
        self.state_mut().report.failure.take()
    }
}
