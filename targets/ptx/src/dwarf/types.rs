//! The entries that others refer to: types, and the functions that were inlined.

use heddle_components::debug::{DebugFlags, DebugId, Description, tag};

use super::sections::{Datum, at};
use super::{Attributes, Shared, Writer};

/// The address class of a pointer that may point anywhere.
const GENERIC: i64 = 12;

impl<'a> Writer<'a> {
    /// Writes all that has been referred to, and all that this refers to in turn.
    pub(super) fn shared_entries(&mut self) {
        let mut number = 0;
        while let Some(&shared) = self.shared.get(number) {
            if shared != Shared::Discriminator {
                self.sections.define(number);
            }
            number += 1;
            match shared {
                Shared::Type(id) => self.type_entry(self.node(id)),
                Shared::Discriminator => {}
                Shared::Inlined(id) => {
                    let mut attributes = self.function_attributes(self.node(id), &self.node(id).linkage_name);
                    attributes.push((at::INLINE, Datum::Number(1)));
                    self.sections.entry(tag::FUNCTION, false, &attributes);
                }
                Shared::ReferenceTo(id) => {
                    let mut attributes = Attributes::from_iter(self.type_attribute(id));
                    attributes.push((at::ADDRESS_CLASS, Datum::Number(GENERIC as u64)));
                    self.sections.entry(tag::REFERENCE, false, &attributes);
                }
            }
        }
    }

    pub(super) fn type_attribute(&mut self, id: DebugId) -> Option<(u16, Datum<'a>)> {
        (id.0 != 0).then(|| (at::TYPE, self.refer_to(Shared::Type(id))))
    }

    fn type_entry(&mut self, node: &'a Description) {
        let (mut attributes, mut ty) = (self.declaration(node), node.ty);
        let size = (at::BYTE_SIZE, Datum::Number(node.size.div_ceil(8)));
        match node.tag {
            tag::BASE => attributes.extend([(at::ENCODING, Datum::Number(node.number.unwrap_or(0) as u64)), size]),
            tag::POINTER | tag::REFERENCE | tag::RVALUE_REFERENCE => {
                attributes.push((at::ADDRESS_CLASS, Datum::Number(node.number.unwrap_or(GENERIC) as u64)));
                attributes.extend((node.size == 32).then_some(size));
            }
            tag::STRUCTURE | tag::CLASS | tag::UNION | tag::ENUMERATION => {
                let is_declared = node.flags.contains(DebugFlags::DECLARATION);
                attributes.push(if is_declared { (at::DECLARATION, Datum::Flag) } else { size });
            }
            tag::FUNCTION_TYPE => ty = node.elements.first().copied().unwrap_or_default(),
            tag::ARRAY | tag::TYPEDEF | tag::CONST | tag::VOLATILE | tag::RESTRICT | tag::ATOMIC => {}
            _ => return self.sections.entry(tag::UNSPECIFIED, false, &attributes),
        }
        attributes.extend(self.type_attribute(ty));
        if node.tag == tag::FUNCTION_TYPE {
            let params = || node.elements.iter().skip(1).filter(|param| param.0 != 0);
            self.sections.entry(node.tag, params().next().is_some(), &attributes);
            for &param in params() {
                let ty = self.type_attribute(param);
                self.sections.entry(tag::PARAMETER, false, ty.as_slice());
            }
            return params().take(1).for_each(|_| self.sections.close());
        }
        let is_kept = |element: &&Description| match element.tag {
            tag::MEMBER => !element.flags.contains(DebugFlags::STATIC_MEMBER),
            other => matches!(other, tag::INHERITANCE | tag::VARIANT_PART | tag::SUBRANGE | tag::ENUMERATOR),
        };
        let elements: Vec<_> = node.elements.iter().map(|&id| self.node(id)).filter(is_kept).collect();
        self.sections.entry(node.tag, !elements.is_empty(), &attributes);
        elements.iter().for_each(|element| self.element(element));
        if !elements.is_empty() {
            self.sections.close();
        }
    }

    fn element(&mut self, node: &'a Description) {
        match node.tag {
            tag::SUBRANGE => {
                let count = node.number.filter(|&count| count >= 0).map(|it| (at::COUNT, Datum::Number(it as u64)));
                self.sections.entry(node.tag, false, count.as_slice());
            }
            tag::ENUMERATOR => {
                let (value, is_unsigned) = (node.number.unwrap_or(0), node.flags.contains(DebugFlags::UNSIGNED));
                let value = if is_unsigned && value < 0 { Datum::Number(value as u64) } else { Datum::Signed(value) };
                self.sections.entry(node.tag, false, &[(at::NAME, Datum::Text(&node.name)), (at::CONSTANT, value)]);
            }
            tag::VARIANT_PART => self.variant_part(node),
            _ => self.member(node),
        }
    }

    fn member(&mut self, node: &'a Description) {
        let mut attributes = self.declaration(node);
        attributes.extend(self.type_attribute(node.ty));
        if node.flags.contains(DebugFlags::BIT_FIELD) {
            attributes.extend([(at::BIT_SIZE, Datum::Number(node.size)), (at::BIT_OFFSET, Datum::Number(node.offset))]);
        } else {
            attributes.push((at::MEMBER_LOCATION, Datum::Member(node.offset / 8)));
        }
        self.sections.entry(if node.tag == tag::INHERITANCE { node.tag } else { tag::MEMBER }, false, &attributes);
    }

    /// The cases of a tagged union, after the member that tells them apart.
    fn variant_part(&mut self, node: &'a Description) {
        let discriminator = (node.parent.0 != 0).then_some(self.shared.len());
        let attribute = discriminator.map(|number| (at::DISCRIMINATOR, Datum::Entry(number)));
        self.sections.entry(tag::VARIANT_PART, true, attribute.as_slice());
        if let Some(number) = discriminator {
            self.shared.push(Shared::Discriminator);
            self.sections.define(number);
            self.member(self.node(node.parent));
        }
        for &case in &node.elements {
            let case = self.node(case);
            let value = case.number.map(|value| (at::DISCRIMINATOR_VALUE, Datum::Signed(value)));
            self.sections.entry(tag::VARIANT, true, value.as_slice());
            self.member(case);
            self.sections.close();
        }
        self.sections.close();
    }
}
