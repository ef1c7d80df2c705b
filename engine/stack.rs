//! A stack of the library's own, so that nested input does not depend on how much stack the calling thread has.

use corosensei::stack::DefaultStack;

/// Enough for input at the nesting limit, in an unoptimised build too. Only the pages that are used take memory.
const BYTES: usize = 8 << 20;

/// Empty if the system had no room for it, and then work stays on the thread's own stack.
pub struct Stack(Option<DefaultStack>);

impl Default for Stack {
    fn default() -> Self {
        Self(DefaultStack::new(BYTES).ok())
    }
}

impl Stack {
    /// Runs `work` on the calling thread, but on this stack. A panic passes through.
    pub fn run<R>(&mut self, work: impl FnOnce() -> R) -> R {
        match &mut self.0 {
            Some(stack) => corosensei::on_stack(stack, work),
            None => work(),
        }
    }
}
