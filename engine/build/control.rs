//! Control flow: blocks and branches, and conditions and loops made of them.

use std::fmt::Arguments;

use super::body::{BlockText, Body};
use super::value::{Owner, Type, Value};

/// A run of operations that ends in a jump, a branch or a return.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    owner: Owner,
    number: usize,
}

impl Body<'_> {
    /// Runs what `then` builds where `condition` holds.
    #[track_caller]
    pub fn if_then(&self, condition: Value, then: impl FnOnce()) {
        self.if_else(condition, then, || {});
    }

    /// Runs what `then` builds where `condition` holds, and what `otherwise` builds where it does not.
    #[track_caller]
    pub fn if_else(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let taken = self.block();
        let not_taken = self.block();
        let after = self.block();
        self.branch(condition, taken, not_taken);
        self.fill(taken, then, after);
        self.fill(not_taken, otherwise, after);
        self.switch_to(after);
    }

    /// Runs what `body` builds for as long as what `condition` builds holds.
    #[track_caller]
    pub fn while_loop(&self, condition: impl FnOnce() -> Value, body: impl FnOnce()) {
        let head = self.block();
        let inside = self.block();
        let after = self.block();
        self.jump(head);
        self.switch_to(head);
        self.branch(condition(), inside, after);
        self.fill(inside, body, head);
        self.switch_to(after);
    }

    /// Runs what `body` builds for each integer from `start` up to, and without, `end`.
    #[track_caller]
    pub fn for_range(&self, start: impl Into<Value>, end: impl Into<Value>, body: impl FnOnce(Value)) {
        let start = start.into();
        let head = self.block();
        let inside = self.block();
        let after = self.block();
        if !start.ty.is_integer() {
            self.refuse(format!("a range runs over integers, not over {}", start.ty));
        }
        let counter = self.variable(start);
        self.jump(head);
        self.switch_to(head);
        let index = self.get(counter);
        self.branch(self.less(index, end), inside, after);
        self.switch_to(inside);
        self.set(counter, self.add(index, self.convert(1, start.ty)));
        self.fill(inside, || body(index), head);
        self.switch_to(after);
    }

    #[track_caller]
    fn fill(&self, block: Block, build: impl FnOnce(), next: Block) {
        self.switch_to(block);
        build();
        if !self.has_ended() && !self.is_in_dead_block() {
            self.jump(next);
        }
    }

    /// Such as the one after a condition whose two sides both return.
    fn is_in_dead_block(&self) -> bool {
        let state = self.state.borrow();
        state.blocks[state.current].is_dead()
    }

    /// A new block, for control flow of any other shape.
    #[track_caller]
    pub fn block(&self) -> Block {
        let blocks = &mut self.state.borrow_mut().blocks;
        blocks.push(BlockText::new(false));
        Block { owner: self.owner, number: blocks.len() - 1 }
    }

    /// Makes `block` the current one.
    #[track_caller]
    pub fn switch_to(&self, block: Block) {
        let number = self.number(block);
        self.state.borrow_mut().current = number;
    }

    /// Ends the current block, and goes on in `to`.
    #[track_caller]
    pub fn jump(&self, to: Block) {
        self.end(&[], format_args!("br label %b{}", self.target(to)));
    }

    /// Ends the current block, and goes on in one of two.
    #[track_caller]
    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) {
        let condition = self.expect(condition, Type::BOOL);
        let then = self.target(then);
        let otherwise = self.target(otherwise);
        self.end(&[condition], format_args!("br {}, label %b{then}, label %b{otherwise}", condition.typed()));
    }

    /// Ends the current block, and returns. The last block of a function with no result needs no such call.
    #[track_caller]
    pub fn ret(&self, result: Option<Value>) {
        match (self.signature.result, result) {
            (Some(ty), Some(result)) => self.end(&[result], format_args!("ret {}", self.expect(result, ty).typed())),
            (None, None) => self.end(&[], format_args!("ret void")),
            (Some(ty), None) => _ = self.refuse(format!("a result of type {ty} is needed")),
            (None, Some(_)) => _ = self.refuse("the function has no result".to_owned()),
        }
    }

    /// Ends the current block, and the launch with an error.
    #[track_caller]
    pub fn trap(&self) {
        self.intrinsic("trap", &[], None);
        self.end(&[], format_args!("unreachable"));
    }

    #[track_caller]
    fn end(&self, operands: &[Value], instruction: Arguments<'_>) {
        self.append(operands, instruction);
        let state = &mut *self.state.borrow_mut();
        state.blocks[state.current].ended = true;
    }

    #[track_caller]
    fn target(&self, block: Block) -> usize {
        let number = self.number(block);
        self.state.borrow_mut().blocks[number].has_predecessor = true;
        number
    }

    #[track_caller]
    fn number(&self, Block { owner, number }: Block) -> usize {
        if owner != self.owner {
            self.refuse("a block belongs to another function".to_owned());
            return 1;
        }
        number
    }
}
