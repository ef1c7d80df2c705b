//! The attributes and annotations that matter to a GPU, and the details of a symbol that follow from them.

use heddle_components::prelude::*;

use super::constant::Constant;
use super::layout::Layout;
use super::metadata::{Node, Nodes, Operand};
use super::source::Input;

/// A parameter, a result or an argument: its type and its attributes.
#[derive(Clone, Copy, Default)]
pub struct Param {
    pub ty: Type,
    pub extension: Extension,
    pub byval: Option<Type>,
    pub align: Option<u8>,
    pub stack_align: Option<u8>,
    pub facts: ParamAttributes,
    /// From `range`: the value is below this, unless it is 0.
    pub bound: u32,
}

impl Param {
    pub fn of(ty: Type) -> Self {
        Self { ty, ..Self::default() }
    }

    pub fn abi(&self) -> AbiParam {
        let align = match self.byval {
            Some(_) => self.stack_align.or(self.align),
            None => self.stack_align.filter(|_| self.ty.is_passed_as_bytes()),
        };
        let narrow = self.ty.is_int() && self.ty.bits() < 32;
        let extension = if narrow { self.extension } else { Extension::None };
        AbiParam { ty: self.ty, extension, byval: self.byval, align }
    }

    pub fn set_initializes(&mut self, start: i64, end: i64) {
        if let (Ok(start), Ok(end)) = (start.try_into(), end.try_into()) {
            self.facts.initializes = (start, end);
        }
    }
}

/// The bound that the half-open range from `low` to `high` puts on an unsigned number, or 0.
pub fn range_bound(low: i64, high: i64) -> u32 {
    if 0 <= low && low < high { high.try_into().unwrap_or(0) } else { 0 }
}

/// Log2 of the largest alignment that is kept. LLVM has two more, which promise more than any pass can use.
const MOST_ALIGNED: u8 = 30;

/// Log2 of an alignment in bytes.
#[inline]
pub fn alignment(bytes: u64) -> Result<u8> {
    if bytes.is_power_of_two() && bytes <= 1 << 32 {
        return Ok(MOST_ALIGNED.min(bytes.trailing_zeros() as u8));
    }
    Err(Error::invalid(format!("the alignment {bytes} is not a power of two up to 2^32")))
}

/// Log2 of the alignment of a variable or a stack object. Here a stated one is a demand, and cannot be lowered.
#[inline]
pub fn object_alignment(layout: Layout, ty: Type, stated: Option<u8>) -> Result<u8> {
    match stated {
        None => Ok(layout.preferred_align(ty)),
        Some(MOST_ALIGNED..) => Err(Error::limit(format!("an object's alignment must be below 2^{MOST_ALIGNED}"))),
        Some(align) => Ok(align),
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Traits: u8 {
        const ALWAYS_INLINE = 1;
        const NO_INLINE = 1 << 1;
        const NO_RETURN = 1 << 2;
        const NO_MEMORY = 1 << 3;
        const UNSAFE_MATH = 1 << 4;
        /// Subnormals of every type are flushed.
        const FLUSH = 1 << 5;
        const FLUSH_F32 = 1 << 6;
        const KEEP_F32 = 1 << 7;
    }
}

#[derive(Clone, Copy, Default)]
pub struct FunctionAttributes {
    pub traits: Traits,
    pub bounds: LaunchBounds,
}

impl FunctionAttributes {
    pub fn merge(&mut self, other: &Self) {
        self.traits |= other.traits;
        let (own, other) = (&mut self.bounds, &other.bounds);
        own.max_threads = own.max_threads.or(other.max_threads);
        own.required_threads = own.required_threads.or(other.required_threads);
        own.min_blocks = own.min_blocks.or(other.min_blocks);
        own.max_registers = own.max_registers.or(other.max_registers);
        own.cluster = own.cluster.or(other.cluster);
        own.max_cluster_rank = own.max_cluster_rank.or(other.max_cluster_rank);
        own.blocks_are_clusters |= other.blocks_are_clusters;
    }

    /// Takes in the attribute `"key"="value"`.
    pub fn set(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let axes = || {
            let mut axes = [1; 3];
            for (at, number) in str::from_utf8(value).ok()?.split(',').enumerate() {
                *axes.get_mut(at)? = number.trim().parse().ok()?;
            }
            Some(axes)
        };
        let axes = || {
            let (key, value) = (key.escape_ascii(), value.escape_ascii());
            axes().map(Some).ok_or_else(|| Error::invalid(format!("\"{key}\" needs numbers, not \"{value}\"")))
        };
        let number = || axes().map(|axes| axes.map(|axes| axes[0]));
        let flushes = value.starts_with(b"preserve-sign") || value == b"true";
        match key {
            b"nvvm.maxntid" => self.bounds.max_threads = axes()?,
            b"nvvm.reqntid" => self.bounds.required_threads = axes()?,
            b"nvvm.cluster_dim" => self.bounds.cluster = axes()?,
            b"nvvm.minctasm" => self.bounds.min_blocks = number()?,
            b"nvvm.maxnreg" => self.bounds.max_registers = number()?,
            b"nvvm.maxclusterrank" => self.bounds.max_cluster_rank = number()?,
            b"nvvm.blocksareclusters" => self.bounds.blocks_are_clusters = true,
            b"unsafe-fp-math" => self.traits.set(Traits::UNSAFE_MATH, value == b"true"),
            b"denormal-fp-math" => self.traits.set(Traits::FLUSH, flushes),
            b"denormal-fp-math-f32" | b"nvptx-f32ftz" => {
                self.traits |= if flushes { Traits::FLUSH_F32 } else { Traits::KEEP_F32 };
            }
            _ => {}
        }
        Ok(())
    }
}

/// What `!nvvm.annotations` say of one symbol, apart from its being a kernel.
#[derive(Default)]
pub struct Annotations {
    bounds: LaunchBounds,
    role: VariableRole,
    /// Parameters, counted from 1.
    grid_constants: Vec<u32>,
    /// Each has a parameter's number (0 for the result) above 16 bits of alignment.
    alignments: Vec<u32>,
    /// Images and samplers, by the parameter's number from 0.
    handles: Vec<(u32, VariableRole)>,
}

impl Annotations {
    pub fn add(&mut self, key: &str, value: &Operand, nodes: &dyn Nodes) -> Result<()> {
        let number = match *value {
            Operand::Int(number) => number as u32,
            Operand::Node(list) if key == "grid_constant" => {
                let Node::Tuple(members) = nodes.node(list)? else { return Ok(()) };
                self.grid_constants.extend(members.iter().filter_map(|member| Some(member.int()? as u32)));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let bounds = &mut self.bounds;
        let set_axis = |axes: &mut Option<[u32; 3]>| {
            axes.get_or_insert([1; 3])[usize::from(key.as_bytes()[key.len() - 1] - b'x')] = number;
        };
        match key {
            "maxntidx" | "maxntidy" | "maxntidz" => set_axis(&mut bounds.max_threads),
            "reqntidx" | "reqntidy" | "reqntidz" => set_axis(&mut bounds.required_threads),
            "cluster_dim_x" | "cluster_dim_y" | "cluster_dim_z" => set_axis(&mut bounds.cluster),
            "minctasm" => bounds.min_blocks = Some(number),
            "maxnreg" => bounds.max_registers = Some(number),
            "maxclusterrank" | "cluster_max_blocks" => bounds.max_cluster_rank = Some(number),
            "align" => self.alignments.push(number),
            "managed" if number != 0 => self.role = VariableRole::Managed,
            "texture" if number != 0 => self.role = VariableRole::Texture,
            "surface" if number != 0 => self.role = VariableRole::Surface,
            "rdoimage" => self.handles.push((number, VariableRole::Texture)),
            "wroimage" | "rdwrimage" => self.handles.push((number, VariableRole::Surface)),
            // Of a variable the number is a flag, and of a function it names a parameter.
            "sampler" => {
                self.handles.push((number, VariableRole::Sampler));
                if number != 0 {
                    self.role = VariableRole::Sampler;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A function's declaration, as either reader finds it.
#[derive(Default)]
pub struct Header {
    pub result: Param,
    pub params: Vec<Param>,
    pub variadic: bool,
    pub attributes: FunctionAttributes,
}

impl Header {
    pub fn info(&mut self, input: Input, entry: u32) -> Result<FunctionInfo> {
        if let Some(annotations) = input.contents().annotations.get(&entry) {
            self.annotate(annotations)?;
        }
        if self.variadic {
            self.params.push(Param::of(Type::PTR));
        }
        let traits = self.attributes.traits;
        let facts = |param: &Param| ParamAttributes { align: param.align.unwrap_or(0), ..param.facts };
        Ok(FunctionInfo {
            signature: signature(input.program, &self.result, &self.params)?,
            params: self.params.iter().map(facts).collect(),
            inlining: match () {
                () if traits.contains(Traits::NO_INLINE) => Inlining::Never,
                () if traits.contains(Traits::ALWAYS_INLINE) => Inlining::Always,
                () => Inlining::Default,
            },
            no_return: traits.contains(Traits::NO_RETURN),
            ftz: traits.contains(Traits::FLUSH_F32)
                || traits.contains(Traits::FLUSH) && !traits.contains(Traits::KEEP_F32),
            unsafe_math: traits.contains(Traits::UNSAFE_MATH),
            bounds: self.attributes.bounds,
        })
    }

    fn annotate(&mut self, annotations: &Annotations) -> Result<()> {
        self.attributes.merge(&FunctionAttributes { bounds: annotations.bounds, traits: Traits::empty() });
        for &number in &annotations.grid_constants {
            if let Some(param) = self.params.get_mut((number as usize).wrapping_sub(1)) {
                param.facts.grid_constant = true;
            }
        }
        for &(number, role) in &annotations.handles {
            if let Some(param) = self.params.get_mut(number as usize) {
                param.facts.role = role;
            }
        }
        for &packed in &annotations.alignments {
            let param = match packed >> 16 {
                0 => Some(&mut self.result),
                number => self.params.get_mut(number as usize - 1),
            };
            if let Some(param) = param {
                param.stack_align = Some(alignment(u64::from(packed & 0xffff))?);
            }
        }
        Ok(())
    }
}

pub fn signature(program: &Program, result: &Param, params: &[Param]) -> Result<SignatureId> {
    if params.iter().any(|param| param.ty == Type::VOID || param.byval.is_some() && !param.ty.is_ptr()) {
        return Err(Error::invalid("a parameter is void, or is `byval` without being a pointer"));
    }
    Ok(program.signatures.intern(Signature { result: result.abi(), params: params.iter().map(Param::abi).collect() }))
}

/// A variable's declaration, as either reader finds it.
#[derive(Default)]
pub struct Variable {
    pub ty: Type,
    pub align: Option<u8>,
    pub constant: bool,
    pub externally_initialized: bool,
    pub thread_local: bool,
    pub initializer: Option<Constant>,
}

impl Variable {
    pub fn info(&self, input: Input, entry: u32) -> Result<VariableInfo> {
        let (contents, layout) = (input.contents(), input.layout());
        if self.thread_local {
            return Err(Error::unsupported(format!("@{} is `thread_local`, which PTX lacks", contents.name(entry))));
        }
        let mut initializer = self.initializer.as_ref().map(|value| value.to_initializer(input)).transpose()?.flatten();
        let space = contents.entries[entry as usize].space;
        if matches!(space, Space::SHARED | Space::LOCAL)
            && initializer.take().is_some_and(|it| !it.bytes.is_empty() || !it.relocations.is_empty())
        {
            let (name, space) = (contents.name(entry), if space == Space::SHARED { "shared" } else { "local" });
            return Err(Error::unsupported(format!("@{name} is in {space} memory, which cannot have initial values")));
        }
        Ok(VariableInfo {
            size: layout.size(self.ty),
            align: object_alignment(layout, self.ty, self.align)?,
            constant: self.constant,
            externally_initialized: self.externally_initialized,
            role: contents.annotations.get(&entry).map_or(VariableRole::Plain, |annotations| annotations.role),
            initializer,
        })
    }
}
