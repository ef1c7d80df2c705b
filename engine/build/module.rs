//! A module that is being built: its functions and variables, and the first misuse.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::panic::Location;

use super::value::{Definition, Owner, Type, Value};
use crate::origin::comment;
use crate::{Error, ErrorKind, Input, Result};

/// Kernels and functions, on their way to becoming an [`Input`].
#[derive(Debug)]
pub struct Module {
    name: String,
    owner: Owner,
    misuse: OnceCell<Error>,
    pub(super) parts: RefCell<Parts>,
}

#[derive(Debug, Default)]
pub(super) struct Parts {
    names: HashSet<String>,
    /// The global arrays and the finished functions.
    pub text: String,
    /// The imports and the shared arrays, by name.
    pub declarations: BTreeMap<String, String>,
    functions: Vec<Signature>,
    /// The type of the elements of each global array, by name.
    pub globals: BTreeMap<String, Type>,
}

#[derive(Clone, Debug)]
pub(super) struct Signature {
    pub name: String,
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
    /// Where it was declared, for as long as it lacks the body that it needs.
    awaits_body: Option<&'static Location<'static>>,
}

impl Signature {
    pub fn new(name: &str, parameters: &[Type], result: Option<Type>) -> Self {
        Self { name: name.to_owned(), parameters: parameters.to_vec(), result, awaits_body: None }
    }

    /// `RESULT @NAME(PARAMETERS)`, with what `operand` gives after the type of each parameter.
    pub fn spell(&self, operand: impl Fn(usize) -> String) -> String {
        let extension = |ty: Type| if self.name.starts_with("llvm.") { "" } else { ty.extension() };
        let parameter = |(index, &ty): (usize, &Type)| format!("{} {}{}", ty.llvm(), extension(ty), operand(index));
        let parameters: Vec<_> = self.parameters.iter().enumerate().map(parameter).collect();
        let result = self.result.map_or("void".to_owned(), |ty| format!("{}{}", extension(ty), ty.llvm()));
        format!("{result} @{}({})", self.name, parameters.join(", "))
    }
}

/// A function that [`Body::call`](super::Body::call) can call.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    owner: Owner,
    index: usize,
}

impl Module {
    /// `name` appears in errors and nowhere else.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), owner: Owner::new(), misuse: OnceCell::new(), parts: RefCell::default() }
    }

    /// Declares a function of this module alone. It can be called at once, and must be [defined](Self::define).
    #[track_caller]
    pub fn declare(&self, name: &str, parameters: &[Type], result: Option<Type>) -> Function {
        self.claim(name);
        self.add(Signature { awaits_body: Some(Location::caller()), ..Signature::new(name, parameters, result) })
    }

    /// Declares a function that is defined elsewhere: in libdevice, in another module, or as an `llvm.` intrinsic.
    #[track_caller]
    pub fn import(&self, name: &str, parameters: &[Type], result: Option<Type>) -> Function {
        let signature = Signature::new(name, parameters, result);
        let is_intrinsic = name.starts_with("llvm.") && is_identifier(&name.replace('.', "_"));
        if !is_intrinsic && !self.parts.borrow().declarations.contains_key(name) {
            self.claim(name);
        }
        self.add_declaration(&signature);
        self.add(signature)
    }

    /// Adds an array in global memory that the host can find by name, and that [`Body::global`](super::Body::global)
    /// points to.
    /// `elements` are its first contents: one constant or more, all of one type.
    #[track_caller]
    pub fn global(&self, name: &str, elements: &[Value]) {
        self.claim(name);
        let is_constant_of =
            |element: &Value, ty| element.ty == ty && matches!(element.definition, Definition::Constant(_));
        let first_type = elements.first().map(|first| first.ty);
        let Some(ty) = first_type.filter(|&ty| elements.iter().all(|element| is_constant_of(element, ty))) else {
            return self.refuse(format!("`{name}` needs one constant or more, all of one type"));
        };
        let contents: Vec<_> = elements.iter().map(|element| element.typed().to_string()).collect();
        let array = format!("[{} x {}]", elements.len(), ty.llvm());
        let parts = &mut *self.parts.borrow_mut();
        parts.text +=
            &format!("@{name} = addrspace(1) externally_initialized global {array} [{}]\n", contents.join(", "));
        parts.globals.insert(name.to_owned(), ty);
    }

    /// The module for [`Engine::compile`](crate::Engine::compile), or the first misuse. Its bytes are LLVM IR text.
    pub fn finish(self) -> Result<Input> {
        let parts = self.parts.take();
        for function in &parts.functions {
            if let Some(place) = function.awaits_body {
                self.refuse_at(place, format!("`{}` is declared, but never defined", function.name));
            }
        }
        if let Some(misuse) = self.misuse.into_inner() {
            return Err(misuse);
        }
        let declarations: String = parts.declarations.into_values().collect();
        Ok(Input::built(self.name, format!("target triple = \"nvptx64-nvidia-cuda\"\n{declarations}{}", parts.text)))
    }

    #[track_caller]
    pub(super) fn refuse(&self, message: String) {
        self.refuse_at(Location::caller(), message);
    }

    pub(super) fn refuse_at(&self, place: &Location<'_>, message: String) {
        self.misuse
            .get_or_init(|| Error::new(ErrorKind::Invalid, format!("{message}, at {place}")).in_file(&self.name));
    }

    #[track_caller]
    pub(super) fn signature(&self, Function { owner, index }: Function) -> Option<Signature> {
        if owner != self.owner {
            self.refuse("the function belongs to another module".to_owned());
            return None;
        }
        self.parts.borrow().functions.get(index).cloned()
    }

    #[track_caller]
    pub(super) fn add_declaration(&self, signature: &Signature) {
        let place = Location::caller();
        let declaration = format!("declare {}", signature.spell(|_| String::new()));
        let line = || format!("{declaration}{}\n", comment(place));
        let is_same = self
            .parts
            .borrow_mut()
            .declarations
            .entry(signature.name.clone())
            .or_insert_with(line)
            .starts_with(&declaration);
        if !is_same {
            self.refuse(format!("`{}` is imported with two signatures", signature.name));
        }
    }

    /// The signature of a declared function that is about to get its body.
    #[track_caller]
    pub(super) fn begin_definition(&self, function: Function) -> Signature {
        let signature = self.signature(function).unwrap_or_else(|| Signature::new("", &[], None));
        match signature.awaits_body {
            Some(_) => self.parts.borrow_mut().functions[function.index].awaits_body = None,
            None => self.refuse(format!("`{}` is imported, or has a body already", signature.name)),
        }
        signature
    }

    fn add(&self, signature: Signature) -> Function {
        let functions = &mut self.parts.borrow_mut().functions;
        functions.push(signature);
        Function { owner: self.owner, index: functions.len() - 1 }
    }

    #[track_caller]
    pub(super) fn claim(&self, name: &str) {
        if !is_identifier(name) {
            self.refuse(format!("`{name}` is no name that PTX can hold"));
        } else if !self.parts.borrow_mut().names.insert(name.to_owned()) {
            self.refuse(format!("the name `{name}` is taken"));
        }
    }
}

fn is_identifier(name: &str) -> bool {
    !name.contains('$') && heddle_target_ptx::identifier(name) == name
}
