//! The ids by which a function names what its program holds.

use crate::id;

slotmap::new_key_type! {
    /// Symbols are inserted in source order, so keys sort and iterate in that order.
    pub struct SymbolId;
}

id!(
    /// An interned string. 0 is the empty one.
    Str
);
id!(IntrinsicId);
id!(
    /// A node of the type-based alias tree. 0 says nothing.
    TbaaId
);
