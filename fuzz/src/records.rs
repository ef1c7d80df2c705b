//! Mutating bitcode by whole records and operands. Mutating its bytes mostly breaks the container, and gets no further.

use fastrand::Rng;

use crate::bitstream::{self, Item};

const OPERAND_BUNDLE_TAGS: u64 = 21;
const METADATA_KINDS: u64 = 22;
/// `!llvm.loop`. The seeds' instructions have no later kind.
const LAST_USED_KIND: u64 = 18;

pub fn mutate(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut items = bitstream::read(bytes, is_worth_keeping)?;
    let records: Vec<_> = (0..items.len()).filter(|&index| matches!(items[index], Item::Record(_))).collect();
    let one = *random.choice(&records)?;
    let other = *random.choice(&records)?;
    match random.u8(..12) {
        0 => _ = items.remove(one),
        1 => items.insert(other, items[one].clone()),
        2 => items.swap(one, other),
        _ => {
            let Item::Record(record) = &mut items[one] else { return None };
            mutate_record(record, random);
        }
    }
    bitstream::write(&items)
}

/// The records that only name things would draw most of the mutations.
fn is_worth_keeping(block: u64, record: &[u64]) -> bool {
    match block {
        OPERAND_BUNDLE_TAGS => false,
        METADATA_KINDS => record.get(1).is_none_or(|&kind| kind <= LAST_USED_KIND),
        _ => true,
    }
}

fn mutate_record(record: &mut Vec<u64>, random: &mut Rng) {
    let at = random.usize(..record.len());
    match random.u8(..10) {
        0 => record.truncate(at + 1),
        1 => record.insert(at + 1, random.u64(..8)),
        2 => record[at] = (1u64 << random.u32(..64)).wrapping_sub(random.u64(..2)),
        3 => record[at] = u64::MAX >> (32 * random.u32(..2)),
        4 | 5 => record[at] = random.u64(..70),
        6 => record[at] ^= 1 << random.u32(..20),
        _ => record[at] = record[at].wrapping_add_signed(random.i64(-3..4)),
    }
}
