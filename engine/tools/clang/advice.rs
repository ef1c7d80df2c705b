//! The usual cure for what nvcc takes and clang does not.

use crate::tools::Tool;

const THRUST: &str = "thrust/system/cuda/detail/";

/// Words of clang's message, and what to do.
const CURES: &[(&[&str], &str)] = &[
    (
        &["missing 'typename'", "use 'template' keyword"],
        "clang holds templates to the standard: write the keyword that it names, which nvcc takes too",
    ),
    (
        &["explicit qualification required", "neither visible in the template definition"],
        "clang looks names up where a template is defined: declare the name earlier, or write `this->` before a member",
    ),
    (
        &["reference to overloaded function could not be resolved"],
        "if this calls a member template of a dependent type, write `template` before its name, which nvcc takes too",
    ),
    (&["cannot overload __"], "give each declaration of a function the same __host__ and __device__ as its definition"),
    (&[THRUST], "in device code, give Thrust the policy thrust::seq, not thrust::device"),
    (
        &["call to __host__ function from", "reference to __host__ "],
        "mark what device code uses __device__ or constexpr, or put the use under `#ifndef __CUDA_ARCH__`",
    ),
    (
        &["call to __device__ function from", "reference to __device__ "],
        "clang reads both sides each time: mark the caller __device__, or put the call under `#ifdef __CUDA_ARCH__`",
    ),
    (&["overloaded operator '=' is ambiguous"], "name the type ahead of braces that are assigned, as in `x = half2{}`"),
    (&["invalid % escape"], "in inline assembly, write a register such as %laneid as %%laneid"),
    (&["<< <", ">> >"], "write the brackets of a launch without spaces, as in kernel<<<1, 32>>>()"),
    (
        &["initialization is not supported for __shared__", "dynamic initialization is not supported"],
        "declare one __shared__ variable at a time, or give the variable's type an empty or constexpr constructor",
    ),
    (&["[-Werror,"], "clang warns of other things than nvcc: turn the warning off with -Xcompiler -Wno-NAME"),
    (
        &["unknown argument", "unsupported option"],
        "clang compiles the host code of a .cu file, and lacks this flag of GCC's",
    ),
    (&["'omp.h' file not found"], "clang compiles the host code, and needs OpenMP's headers: `apt install libomp-dev`"),
    (
        &["unsupported CUDA gpu architecture", "__clang_cuda_"],
        "this clang may be too old for the target or the toolkit: install clang 22, or name it with HEDDLE_CLANG",
    ),
    (&["'cmath' file not found", "'climits' file not found"], "install the C++ library's headers: `apt install g++`"),
];

/// A line to add to clang's message, which starts with its line break.
pub fn for_failure(message: &str, has_headers: bool) -> String {
    if !has_headers {
        return format!("\nnote: there was no cuda_runtime.h. {}", Tool::CudaHeaders.advice());
    }
    let Some(first_error) = message.find("error: ") else { return String::new() };
    let line_start = message[..first_error].rfind('\n').map_or(0, |end| end + 1);
    // Clang's own headers often appear among the candidates of a call, which says nothing of its age.
    let has_sign = |line: &str, sign: &str| match sign {
        "__clang_cuda_" => line.contains(sign) && line.contains("error: "),
        THRUST => line.contains(sign) && line.contains("error: reference to __host__ "),
        _ => line.contains(sign),
    };
    let mut lines = message[line_start..].lines();
    let cure = lines.find_map(|line| CURES.iter().find(|(signs, _)| signs.iter().any(|sign| has_sign(line, sign))));
    let general = "where nvcc takes this code, it can be told apart with `#if defined(__clang__) && defined(__CUDA__)`";
    match cure {
        Some((_, cure)) => format!("\nnote: {cure}"),
        None if message.contains("' file not found") || message.contains("no such file") => String::new(),
        None => format!("\nnote: {general}"),
    }
}
