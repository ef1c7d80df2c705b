//! Turns the declaration of a function or a variable into the details of its symbol.

use heddle_components::prelude::*;

use super::initializer;
use super::input::Input;
use crate::model::attributes::{FunctionFlags, Header, Param, Variable, object_alignment};

const CACHED_SIGNATURES: usize = 64;

/// A direct-mapped cache in front of the program's signatures. A hit allocates nothing and takes no lock.
pub struct SignatureCache([SignatureId; CACHED_SIGNATURES]);

impl Default for SignatureCache {
    fn default() -> Self {
        Self([SignatureId::default(); CACHED_SIGNATURES])
    }
}

impl SignatureCache {
    pub fn intern(&mut self, program: &Program, result: &Param, params: &[Param]) -> Result<SignatureId> {
        let mix = |hash: u32, ty: Type| (hash ^ ty.to_raw()).wrapping_mul(0x9e37_79b9);
        let mut hash = mix(0, result.ty);
        for param in params {
            if param.ty == Type::VOID || (param.byval.is_some() && !param.ty.is_ptr()) {
                return Err(Error::invalid("a parameter is void, or is `byval` without being a pointer"));
            }
            hash = mix(hash, param.ty);
        }
        let cached = &mut self.0[(hash >> (u32::BITS - CACHED_SIGNATURES.ilog2())) as usize];
        if !is_same_signature(&program.signatures[*cached], result, params) {
            let signature = Signature { result: result.abi(), params: params.iter().map(Param::abi).collect() };
            *cached = program.signatures.intern(signature);
        }
        Ok(*cached)
    }
}

#[inline]
fn is_same_signature(signature: &Signature, result: &Param, params: &[Param]) -> bool {
    signature.result == result.abi()
        && signature.params.len() == params.len()
        && signature.params.iter().zip(params).all(|(known, param)| *known == param.abi())
}

pub fn function_info(input: Input, header: &mut Header, signatures: &mut SignatureCache) -> Result<FunctionInfo> {
    if let Some(annotations) = input.contents().annotations.get(&input.origin.entry) {
        annotations.apply_to(header)?;
    }
    if header.variadic {
        header.params.push(Param::of(Type::PTR));
    }
    let flags = header.attributes.flags;
    let attributes = |param: &Param| ParamAttributes { align: param.align.unwrap_or(0), ..param.attributes };
    Ok(FunctionInfo {
        signature: signatures.intern(input.program, &header.result, &header.params)?,
        params: header.params.iter().map(attributes).collect(),
        inlining: flags.inlining(),
        no_return: flags.contains(FunctionFlags::NO_RETURN),
        ftz: flags.flushes_f32(),
        unsafe_math: flags.contains(FunctionFlags::UNSAFE_MATH),
        bounds: header.attributes.bounds,
    })
}

pub fn variable_info(input: Input, variable: &Variable) -> Result<VariableInfo> {
    let contents = input.contents();
    let entry = input.origin.entry;
    if variable.thread_local {
        return Err(Error::unsupported(format!("@{} is `thread_local`, which PTX lacks", contents.name(entry))));
    }
    let mut initializer = match &variable.initializer {
        Some(constant) => initializer::lay_out(constant, input)?,
        None => None,
    };
    let space = contents.entries[entry as usize].space;
    if matches!(space, Space::SHARED | Space::LOCAL) {
        if initializer.is_some_and(|values| !values.bytes.is_empty() || !values.relocations.is_empty()) {
            let name = contents.name(entry);
            let space = if space == Space::SHARED { "shared" } else { "local" };
            return Err(Error::unsupported(format!("@{name} is in {space} memory, which cannot have initial values")));
        }
        initializer = None;
    }
    Ok(VariableInfo {
        size: input.layout().size(variable.ty),
        align: object_alignment(input.layout(), variable.ty, variable.align)?,
        constant: variable.constant,
        externally_initialized: variable.externally_initialized,
        role: contents.annotations.get(&entry).map_or(VariableRole::Plain, |annotations| annotations.role),
        initializer,
    })
}
