//! Themes: the corners of the language that plain random code seldom reaches. A module dwells on one, or on all.

use fastrand::Rng;

use super::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Theme {
    /// Shared pointers that leave their array without `inbounds`, and come back or are compared.
    StrayPointers,
    /// Callees that treat subnormals otherwise than their callers.
    Flushing,
    /// Exact callees of a caller with unsafe mathematics.
    UnsafeMath,
    /// Loads that claim something only on their own path, beside twins that do not.
    RangeClaims,
    AlignmentClaims,
    InvarianceClaims,
    PointerClaims,
    /// Selects and phis of undef with a value that may be poison.
    Undef,
    /// Counted loops that end where their counter's type does.
    RangeEnds,
    /// Loops whose guarded accesses would span more than an address can.
    LongStrides,
    /// Loops that name stack objects which are not alive.
    DeadObjects,
    StackAtomics,
    /// Vectors whose lanes are narrower than a byte, as arguments and results.
    NarrowLanes,
    /// Data layouts with other alignments for integers.
    Layouts,
    /// Calls through another type with the same bits.
    SameBits,
    /// Divisions, padded and swizzled indices, tiny arrays, and the bytes of words.
    IndexIdioms,
    /// Twin stores, invariant regions, run-time strides, and loads around branches.
    ControlIdioms,
}

const THEMES: [Theme; 17] = [
    Theme::StrayPointers,
    Theme::Flushing,
    Theme::UnsafeMath,
    Theme::RangeClaims,
    Theme::AlignmentClaims,
    Theme::InvarianceClaims,
    Theme::PointerClaims,
    Theme::Undef,
    Theme::RangeEnds,
    Theme::LongStrides,
    Theme::DeadObjects,
    Theme::StackAtomics,
    Theme::NarrowLanes,
    Theme::Layouts,
    Theme::SameBits,
    Theme::IndexIdioms,
    Theme::ControlIdioms,
];

/// Of 22 modules, 17 have one theme each, one has all, and four have none.
pub fn choose(random: &mut Rng) -> Vec<Theme> {
    match random.usize(..22) {
        17 => THEMES.to_vec(),
        index => Vec::from_iter(THEMES.get(index).copied()),
    }
}

impl Writer {
    pub(super) fn has(&self, theme: Theme) -> bool {
        self.themes.contains(&theme)
    }

    pub(super) fn themed_statement(&mut self) {
        let Some(&theme) = self.random.choice(&self.themes) else { return };
        match theme {
            Theme::StrayPointers => self.stray_pointer(),
            Theme::Flushing => self.mixed_flushing(),
            Theme::UnsafeMath => self.exact_inside_unsafe(),
            Theme::RangeClaims | Theme::AlignmentClaims | Theme::InvarianceClaims | Theme::PointerClaims => {
                self.claims(theme);
            }
            Theme::Undef => self.merge_with_undef(),
            Theme::RangeEnds => self.loop_to_the_end(),
            Theme::LongStrides => self.long_stride(),
            Theme::DeadObjects => self.one_of_two_objects(),
            Theme::StackAtomics => self.atomics_on_stack(),
            Theme::NarrowLanes => self.pass_narrow_lanes(),
            Theme::Layouts => self.struct_field(),
            Theme::SameBits => self.call_with_same_bits(),
            Theme::IndexIdioms => self.index_idiom(),
            Theme::ControlIdioms => self.control_idiom(),
        }
    }
}
