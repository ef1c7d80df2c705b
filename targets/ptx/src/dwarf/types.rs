//! The entries that others refer to: types, and the functions that were inlined.

use gimli::constants::*;
use heddle_components::debug::{DebugFlags, DebugId, Description, tag};

use super::sections::{Datum, DwarfAttribute};
use super::{Attributes, DwarfWriter, SharedEntry};

/// The address class of a pointer that may point anywhere.
const GENERIC: i64 = 12;

impl<'a> DwarfWriter<'a> {
    /// Writes all that has been referred to, and all that this refers to in turn.
    pub(super) fn shared_entries(&mut self) {
        let mut number = 0;
        while let Some(&shared) = self.shared.get(number) {
            if shared != SharedEntry::Discriminator {
                self.sections.define(number);
            }
            number += 1;
            match shared {
                SharedEntry::Type(id) => self.type_entry(self.node(id)),
                SharedEntry::Discriminator => {}
                SharedEntry::Inlined(id) => {
                    let mut attributes = self.function_attributes(self.node(id), &self.node(id).linkage_name);
                    attributes.push((DW_AT_inline, Datum::Number(DW_INL_inlined.0.into())));
                    self.sections.entry(tag::FUNCTION, false, &attributes);
                }
                SharedEntry::ReferenceTo(id) => {
                    let mut attributes = Attributes::from_iter(self.type_attribute(id));
                    attributes.push((DW_AT_address_class, Datum::Number(GENERIC as u64)));
                    self.sections.entry(tag::REFERENCE, false, &attributes);
                }
            }
        }
    }

    pub(super) fn type_attribute(&mut self, id: DebugId) -> Option<DwarfAttribute<'a>> {
        (id.0 != 0).then(|| (DW_AT_type, self.refer_to(SharedEntry::Type(id))))
    }

    fn type_entry(&mut self, node: &'a Description) {
        let mut attributes = self.declaration(node);
        let size = (DW_AT_byte_size, Datum::Number(node.size.div_ceil(8)));
        match node.tag {
            tag::BASE => attributes.extend([(DW_AT_encoding, Datum::Number(node.number.unwrap_or(0) as u64)), size]),
            tag::POINTER | tag::REFERENCE | tag::RVALUE_REFERENCE => {
                attributes.push((DW_AT_address_class, Datum::Number(node.number.unwrap_or(GENERIC) as u64)));
                if node.size == 32 {
                    attributes.push(size);
                }
            }
            tag::STRUCTURE | tag::CLASS | tag::UNION | tag::ENUMERATION => {
                let is_declared = node.flags.contains(DebugFlags::DECLARATION);
                attributes.push(if is_declared { (DW_AT_declaration, Datum::Flag) } else { size });
            }
            tag::FUNCTION_TYPE => return self.function_type(node, attributes),
            tag::ARRAY | tag::TYPEDEF | tag::CONST | tag::VOLATILE | tag::RESTRICT | tag::ATOMIC => {}
            _ => return self.sections.entry(tag::UNSPECIFIED, false, &attributes),
        }
        attributes.extend(self.type_attribute(node.ty));
        let is_kept = |element: &&Description| match element.tag {
            tag::MEMBER => !element.flags.contains(DebugFlags::STATIC_MEMBER),
            other => matches!(other, tag::INHERITANCE | tag::VARIANT_PART | tag::SUBRANGE | tag::ENUMERATOR),
        };
        let elements: Vec<_> = node.elements.iter().map(|&id| self.node(id)).filter(is_kept).collect();
        self.sections.entry(node.tag, !elements.is_empty(), &attributes);
        for element in &elements {
            self.element(element);
        }
        if !elements.is_empty() {
            self.sections.close();
        }
    }

    /// Its elements are the result's type, and then the parameters'.
    fn function_type(&mut self, node: &'a Description, mut attributes: Attributes<'a>) {
        attributes.extend(self.type_attribute(node.elements.first().copied().unwrap_or_default()));
        let params: Vec<_> = node.elements.iter().skip(1).filter(|param| param.0 != 0).collect();
        self.sections.entry(node.tag, !params.is_empty(), &attributes);
        for &&param in &params {
            let ty = self.type_attribute(param);
            self.sections.entry(tag::PARAMETER, false, ty.as_slice());
        }
        if !params.is_empty() {
            self.sections.close();
        }
    }

    fn element(&mut self, node: &'a Description) {
        match node.tag {
            tag::SUBRANGE => {
                let count =
                    node.number.filter(|&count| count >= 0).map(|count| (DW_AT_count, Datum::Number(count as u64)));
                self.sections.entry(node.tag, false, count.as_slice());
            }
            tag::ENUMERATOR => {
                let value = node.number.unwrap_or(0);
                let is_unsigned = node.flags.contains(DebugFlags::UNSIGNED);
                let value = if is_unsigned && value < 0 { Datum::Number(value as u64) } else { Datum::Signed(value) };
                self.sections.entry(
                    node.tag,
                    false,
                    &[(DW_AT_name, Datum::Text(&node.name)), (DW_AT_const_value, value)],
                );
            }
            tag::VARIANT_PART => self.variant_part(node),
            _ => self.member(node),
        }
    }

    fn member(&mut self, node: &'a Description) {
        let mut attributes = self.declaration(node);
        attributes.extend(self.type_attribute(node.ty));
        if node.flags.contains(DebugFlags::BIT_FIELD) {
            attributes.extend([
                (DW_AT_bit_size, Datum::Number(node.size)),
                (DW_AT_data_bit_offset, Datum::Number(node.offset)),
            ]);
        } else {
            attributes.push((DW_AT_data_member_location, Datum::Member(node.offset / 8)));
        }
        self.sections.entry(if node.tag == tag::INHERITANCE { node.tag } else { tag::MEMBER }, false, &attributes);
    }

    /// The cases of a tagged union, after the member that tells them apart.
    fn variant_part(&mut self, node: &'a Description) {
        let discriminator = (node.parent.0 != 0).then_some(self.shared.len());
        let attribute = discriminator.map(|number| (DW_AT_discr, Datum::Entry(number)));
        self.sections.entry(tag::VARIANT_PART, true, attribute.as_slice());
        if let Some(number) = discriminator {
            self.shared.push(SharedEntry::Discriminator);
            self.sections.define(number);
            self.member(self.node(node.parent));
        }
        for &case in &node.elements {
            let case = self.node(case);
            let value = case.number.map(|value| (DW_AT_discr_value, Datum::Signed(value)));
            self.sections.entry(tag::VARIANT, true, value.as_slice());
            self.member(case);
            self.sections.close();
        }
        self.sections.close();
    }
}
