//! A call as either reader hands it to the builder.

use heddle_components::prelude::*;

use crate::model::attributes::{FunctionFlags, Param};

pub struct Assembly {
    pub text: Box<str>,
    pub constraints: Box<str>,
    pub volatile: bool,
}

pub enum Callee {
    /// A function or intrinsic of the module.
    Entry(u32),
    /// An intrinsic that was not declared, which LLVM allows in text.
    Undeclared(String),
    Pointer(Value),
    Assembly(Assembly),
}

/// The arguments of one call, side by side.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Value>,
    pub params: Vec<Param>,
    /// The metadata arguments that are strings. No metadata argument is among the `values`.
    pub words: Vec<String>,
}

impl Arguments {
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.params.clear();
        self.words.clear();
    }

    #[inline]
    pub fn push(&mut self, value: Value, param: Param) {
        self.values.push(value);
        self.params.push(param);
    }
}

pub struct CallSite<'a> {
    pub result: Param,
    pub arguments: &'a mut Arguments,
    /// In a variadic call, how many of the arguments are not extra ones.
    pub fixed: Option<usize>,
    pub flags: Flags,
    pub function_flags: FunctionFlags,
}

impl CallSite<'_> {
    #[inline]
    pub fn has_types_of(&self, signature: &Signature) -> bool {
        let params = &self.arguments.params;
        signature.result.ty == self.result.ty
            && signature.params.len() == params.len()
            && signature.params.iter().zip(params).all(|(wanted, given)| wanted.ty == given.ty)
    }

    /// The signature of its types, without attributes.
    pub fn plain_signature(&self) -> Signature {
        let params = self.arguments.params.iter().map(|param| AbiParam::plain(param.ty)).collect();
        Signature { result: AbiParam::plain(self.result.ty), params }
    }

    /// Its type, for a message.
    pub fn spell(&self, types: &Types) -> String {
        spell_signature(types, &self.plain_signature())
    }
}

pub fn spell_signature(types: &Types, signature: &Signature) -> String {
    let params: Vec<_> = signature.params.iter().map(|param| types.name(param.ty)).collect();
    format!("{} ({})", types.name(signature.result.ty), params.join(", "))
}
