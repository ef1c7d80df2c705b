//! Barriers, and the instructions by which the lanes of a warp exchange values.
//!
//! Each keeps its mask as an operand, and `convergence` decides whether the lanes must be made to meet. The hardware's
//! instructions act on whichever lanes are there, so a result that names lanes is cut down to those of the mask.

use heddle_components::machine::{DataType, Mode, Modifiers, Operation};

use super::words::{immediate, signed_if};
use super::{Selector, bits_of, is_signed, words_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{barrier, warp};
use crate::source::Term;

const WHOLE_WARP: Operand = Operand::immediate(u32::MAX);
const BARRIERS: u32 = 16;

impl Selector<'_> {
    pub(super) fn select_collective(&mut self) {
        let form = self.form;
        match form.operation {
            Operation::Sleep => {
                let time = self.word(0, DataType::U32);
                self.b.push(Inst::plain(Op::Nanosleep, &[time]));
            }
            Operation::ActiveMask => {
                // Where it stands among other collectives matters.
                let lanes = self.b.new_registers(1);
                self.b.push(Inst {
                    flags: InstFlags::STRONG,
                    ..Inst::new(Op::Vote, warp::VOTE_ANY, lanes, &[Operand::TRUE])
                });
                self.give(&[lanes]);
            }
            Operation::Bar if form.modes[0] == Mode::Warp => {
                let mask = self.word(0, DataType::B32);
                self.push_collective(Inst::plain(Op::Meet, &[]), mask);
            }
            Operation::Bar | Operation::Barrier => self.select_barrier(),
            _ if !form.has(Modifiers::SYNC) => self.refuse(),
            Operation::Shfl => self.select_shuffle(),
            Operation::Vote => self.select_vote(),
            Operation::Match => self.select_match(),
            _ => self.select_reduction(),
        }
    }

    fn push_collective(&mut self, mut inst: Inst, mask: Operand) {
        inst.sources[MASK] = mask;
        self.b.push(inst);
    }

    /// Adds one that gives a word and a predicate.
    fn exchange(&mut self, mut inst: Inst, mask: Operand) -> [Operand; 2] {
        inst.results = [self.b.new_registers(1), self.b.new_predicate()];
        self.push_collective(inst, mask);
        inst.results
    }

    /// Sets a result, and the predicate that may come with it.
    fn give_both(&mut self, results: [Operand; 2]) {
        for ((&term, result), ty) in self.members(0).iter().zip(results).zip([DataType::B32, DataType::Pred]) {
            self.write(term, &[result], ty);
        }
    }

    fn select_shuffle(&mut self) {
        let mode = match self.form.modes[0] {
            Mode::Index => warp::INDEX,
            Mode::Up => warp::UP,
            Mode::Down => warp::DOWN,
            Mode::Butterfly => warp::BUTTERFLY,
            _ => return self.refuse(),
        };
        let [value, lane, bounds, mask] = [1, 2, 3, 4].map(|index| self.word(index, DataType::B32));
        let cut = |operand: Operand, bits| operand.as_immediate().map_or(operand, |value| immediate(value & bits));
        let inst = Inst::plain(Op::Shfl, &[value, cut(lane, 0x1f), cut(bounds, 0x1f1f)]).with_extra(mode);
        let results = self.exchange(inst, mask);
        self.give_both(results);
    }

    fn select_vote(&mut self) {
        let (vote, mask) = (self.predicate(1), self.word(2, DataType::B32));
        let kind = match self.form.modes[0] {
            Mode::All => warp::VOTE_ALL,
            Mode::Any | Mode::Ballot => warp::VOTE_ANY,
            _ => warp::VOTE_SAME,
        };
        if mask == WHOLE_WARP {
            let [lanes, outcome] = self.exchange(Inst::new(Op::Vote, kind, Operand::ABSENT, &[vote]), mask);
            return self.give(&[if self.form.modes[0] == Mode::Ballot { lanes } else { outcome }]);
        }
        let mode = self.form.modes[0];
        let mut ballot = |vote| {
            let [lanes, _] = self.exchange(Inst::new(Op::Vote, warp::VOTE_ANY, Operand::ABSENT, &[vote]), mask);
            let lanes = self.b.and(lanes, mask);
            (lanes, self.b.is_not_zero(lanes))
        };
        let result = match (mode, kind) {
            (Mode::Ballot, _) => ballot(vote).0,
            (_, warp::VOTE_ANY) => ballot(vote).1,
            (_, warp::VOTE_ALL) => ballot(vote.negated()).1.negated(),
            _ => {
                let (some_do, some_do_not) = (ballot(vote).1, ballot(vote.negated()).1);
                self.b.either(some_do.negated(), some_do_not.negated())
            }
        };
        self.give(&[result]);
    }

    fn select_match(&mut self) {
        let ty = self.form.ty();
        let (value, mask) = (self.pair(1, ty), self.word(2, DataType::B32));
        let value = self.b.register_vector(&value[..words_of(ty)]);
        let width = if bits_of(ty) == 64 { warp::MATCH_WIDE } else { 0 };
        if self.form.modes[0] == Mode::All {
            let results = self.exchange(Inst::new(Op::Match, width, Operand::ABSENT, &[value]), mask);
            return self.give_both(results);
        }
        let lanes = self.b.new_registers(1);
        self.push_collective(Inst::new(Op::Match, width | warp::MATCH_ANY, lanes, &[value]), mask);
        let lanes = self.b.and(lanes, mask);
        self.write(self.term(0), &[lanes], DataType::B32);
    }

    fn select_reduction(&mut self) {
        let ty = self.form.ty();
        let operation = match self.form.modes[0] {
            _ if ty == DataType::F32 => return self.refuse(),
            Mode::Add => warp::SUM,
            Mode::Min => warp::MIN,
            Mode::Max => warp::MAX,
            Mode::And => warp::AND,
            Mode::Or => warp::OR,
            Mode::Xor => warp::XOR,
            _ => return self.refuse(),
        };
        let (value, mask) = (self.word(1, ty), self.word(2, DataType::B32));
        let total = self.b.new_registers(1);
        self.push_collective(Inst::new(Op::Redux, operation | signed_if(is_signed(ty)), total, &[value]), mask);
        self.give(&[total]);
    }

    fn select_barrier(&mut self) {
        let form = self.form;
        let reduces = form.modes[0] == Mode::Reduce;
        let first = usize::from(reduces);
        let mut number = self.word(first, DataType::U32);
        let has_count = self.terms.len() > 1 + 2 * first;
        let mut count = if has_count { self.word(first + 1, DataType::U32) } else { Operand::ZERO };
        let used = number.as_immediate().map_or(BARRIERS, |number| number % BARRIERS + 1);
        let features = &mut self.b.code.features;
        features.barriers = features.barriers.max(used as u8);
        if number.kind != Kind::Immediate && count.kind != Kind::Immediate {
            // One register holds both, with the count in its upper half.
            let low = self.b.and(number, immediate(BARRIERS - 1));
            number = self.b.join_bytes(low, 2, count, 2);
            count = number;
        }

        let is_aligned = form.operation == Operation::Bar || form.has(Modifiers::ALIGNED);
        let mask = if is_aligned { Operand::ABSENT } else { WHOLE_WARP };
        if !reduces {
            let kind = if form.modes[0] == Mode::Arrive { barrier::ARRIVE } else { barrier::WAIT };
            return self.push_collective(Inst::new(Op::Bar, kind, Operand::ABSENT, &[number, count]), mask);
        }
        let kind = match form.modes[1] {
            Mode::Popc => barrier::COUNT,
            Mode::And => barrier::ALL,
            _ => barrier::ANY,
        };
        let vote = self.predicate_of(self.terms.last().copied().unwrap_or(Term::Missing));
        self.push_collective(Inst::new(Op::BarReduce, kind, Operand::ABSENT, &[number, count, vote]), mask);
        let mut read = Inst::plain(Op::B2r, &[]);
        read.results = [self.b.new_registers(1), self.b.new_predicate()];
        self.b.push(read);
        self.give(&[read.results[usize::from(kind != barrier::COUNT)]]);
    }
}
