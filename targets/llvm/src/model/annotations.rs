//! `!nvvm.annotations`, the older way to state launch bounds and the roles of variables and parameters.

use heddle_components::prelude::*;

use super::attributes::{Header, alignment};
use super::metadata::{Node, Nodes, Operand};

/// What the annotations say of one symbol, apart from its being a kernel.
#[derive(Default)]
pub struct Annotations {
    pub role: VariableRole,
    bounds: LaunchBounds,
    /// Parameters, counted from 1.
    grid_constants: Vec<u32>,
    alignments: Vec<PackedAlignment>,
    handles: Vec<HandleParam>,
}

/// A parameter that is an image or a sampler.
struct HandleParam {
    index: usize,
    role: VariableRole,
}

/// An alignment in bytes in the low 16 bits. Above them is the parameter's number from 1, or 0 for the result.
#[derive(Clone, Copy)]
pub struct PackedAlignment(pub u32);

impl PackedAlignment {
    /// The result or the parameter that it is about.
    pub fn subject<'a, T>(self, result: &'a mut T, params: &'a mut [T]) -> Option<&'a mut T> {
        match self.0 >> 16 {
            0 => Some(result),
            number => params.get_mut(number as usize - 1),
        }
    }

    pub fn log2(self) -> Result<u8> {
        alignment(u64::from(self.0 & 0xffff))
    }
}

impl Annotations {
    pub fn add(&mut self, key: &str, value: &Operand, nodes: &dyn Nodes) -> Result<()> {
        match *value {
            Operand::Int(number) => self.add_number(key, number as u32),
            Operand::Node(list) if key == "grid_constant" => {
                if let Node::Tuple(members) = nodes.node(list)? {
                    self.grid_constants.extend(members.iter().filter_map(Operand::int).map(|number| number as u32));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_number(&mut self, key: &str, number: u32) {
        let bounds = &mut self.bounds;
        let set_axis = |axes: &mut Option<[u32; 3]>| {
            let [x, y, z] = axes.get_or_insert([1; 3]);
            match key.as_bytes().last() {
                Some(b'x') => *x = number,
                Some(b'y') => *y = number,
                _ => *z = number,
            }
        };
        let handle = |role| HandleParam { index: number as usize, role };
        match key {
            "maxntidx" | "maxntidy" | "maxntidz" => set_axis(&mut bounds.max_threads),
            "reqntidx" | "reqntidy" | "reqntidz" => set_axis(&mut bounds.required_threads),
            "cluster_dim_x" | "cluster_dim_y" | "cluster_dim_z" => set_axis(&mut bounds.cluster),
            "minctasm" => bounds.min_blocks = Some(number),
            "maxnreg" => bounds.max_registers = Some(number),
            "maxclusterrank" | "cluster_max_blocks" => bounds.max_cluster_rank = Some(number),
            "align" => self.alignments.push(PackedAlignment(number)),
            "managed" if number != 0 => self.role = VariableRole::Managed,
            "texture" if number != 0 => self.role = VariableRole::Texture,
            "surface" if number != 0 => self.role = VariableRole::Surface,
            "rdoimage" => self.handles.push(handle(VariableRole::Texture)),
            "wroimage" | "rdwrimage" => self.handles.push(handle(VariableRole::Surface)),
            // Of a variable the number is a flag, and of a function it names a parameter.
            "sampler" => {
                self.handles.push(handle(VariableRole::Sampler));
                if number != 0 {
                    self.role = VariableRole::Sampler;
                }
            }
            _ => {}
        }
    }

    /// Adds them to a function's own attributes.
    pub fn apply_to(&self, header: &mut Header) -> Result<()> {
        header.attributes.add_bounds(&self.bounds);
        for &number in &self.grid_constants {
            if let Some(param) = header.params.get_mut((number as usize).wrapping_sub(1)) {
                param.attributes.grid_constant = true;
            }
        }
        for handle in &self.handles {
            if let Some(param) = header.params.get_mut(handle.index) {
                param.attributes.role = handle.role;
            }
        }
        for alignment in &self.alignments {
            if let Some(param) = alignment.subject(&mut header.result, &mut header.params) {
                param.stack_align = Some(alignment.log2()?);
            }
        }
        Ok(())
    }
}
