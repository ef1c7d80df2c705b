//! Empties the bodies of kernels and device functions in preprocessed host code, as nvcc does.
//!
//! Clang checks them on the host side too, without `__CUDA_ARCH__`, where what they use is often not declared.

use std::ops::Range;

use super::tokens::{Tokens, is_line_marker};

/// With one of these words a function's body may decide a type or a constant, or the braces may be an initialiser.
const BODY_MATTERS: [&[u8]; 5] = [b"auto", b"constexpr", b"consteval", b"decltype", b"alignas"];
/// What stands before the brace that opens a function's body.
const BEFORE_BODY: [&[u8]; 5] = [b")", b"const", b"noexcept", b"override", b"final"];

/// The text with spaces in place of those bodies, or none if it has none. System headers and line markers stay.
pub fn without_device_bodies(text: &[u8]) -> Option<Vec<u8>> {
    let mut tokens = Tokens::of(text);
    let mut emptied = None;
    let mut declaration = Declaration::default();
    while let Some(span) = tokens.next() {
        match &text[span] {
            b"__attribute__" => {
                tokens.next()?;
                declaration.note_attributes(&tokens.rest_of_group(b"(", b")")?, text);
            }
            b"(" => {
                tokens.rest_of_group(b"(", b")")?;
                declaration.note(b")");
            }
            b"{" if declaration.opens_device_body() && !tokens.is_in_system_header => {
                let emptied = emptied.get_or_insert_with(|| text.to_vec());
                let start = tokens.at;
                tokens.rest_of_group(b"{", b"}")?;
                let lines = emptied[start..tokens.at - 1].split_mut(|&byte| byte == b'\n');
                lines.filter(|line| !is_line_marker(line)).for_each(|line| line.fill(b' '));
                declaration = Declaration::default();
            }
            b"{" | b"}" | b";" => declaration = Declaration::default(),
            token => declaration.note(token),
        }
    }
    emptied
}

/// What the tokens since the last brace or semicolon say.
#[derive(Default)]
struct Declaration<'t> {
    is_kernel: bool,
    is_for_device: bool,
    is_for_host: bool,
    body_matters: bool,
    /// Whether parentheses follow the execution space.
    has_parameters: bool,
    /// The last token outside attributes.
    last: &'t [u8],
}

impl<'t> Declaration<'t> {
    fn note(&mut self, token: &'t [u8]) {
        let has_space = self.is_kernel || self.is_for_device;
        self.body_matters |= BODY_MATTERS.contains(&token) || has_space && token == b"=";
        self.has_parameters |= has_space && token == b")";
        self.last = token;
    }

    fn note_attributes(&mut self, words: &[Range<usize>], text: &[u8]) {
        for word in words {
            match &text[word.clone()] {
                b"global" => self.is_kernel = true,
                b"device" => self.is_for_device = true,
                b"host" => self.is_for_host = true,
                _ => continue,
            }
            // It is a lambda's, whose captures and result are part of the host's types.
            self.body_matters |= self.last == b"]";
        }
    }

    fn opens_device_body(&self) -> bool {
        let is_for_device_alone = self.is_kernel || self.is_for_device && !self.is_for_host && !self.body_matters;
        is_for_device_alone && self.has_parameters && BEFORE_BODY.contains(&self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn emptied(text: &str) -> Option<String> {
        let text = text.replace("DEVICE", "__attribute__((device))").replace("HOST", "__attribute__((host))");
        let bytes = without_device_bodies(text.replace("KERNEL", "__attribute__((global, optnone))").as_bytes())?;
        Some(String::from_utf8(bytes).unwrap().replace(' ', ""))
    }

    #[test]
    fn a_body_goes_and_its_lines_stay() {
        let body = "{ if (1'0) { f('}', \"}\\\"\", R\"x(}\")\n)x\"); }\n#pragma unroll\n# 9 \"k.cu\"\n }";
        let kernel = format!("template <int N = 4> KERNEL void k(S s = {{1}}) {body} int after() {{ return 1; }}");
        assert!(emptied(&kernel).unwrap().ends_with("k(Ss={1}){\n\n\n#9\"k.cu\"\n}intafter(){return1;}"));
        assert!(emptied("struct S { DEVICE int f() const { return g(); } };").unwrap().ends_with("f()const{}};"));
    }

    #[test]
    fn what_the_host_may_need_stays() {
        for text in [
            "HOST DEVICE int f() { return 1; }",
            "constexpr DEVICE int f() { return 1; }",
            "DEVICE auto f() { return 1; }",
            "DEVICE const int x{4}; DEVICE int f(); int g() { return 1; }",
            "int f(int x) { return [=] DEVICE () { return x; }; }",
            "# 1 \"library.h\" 1 3\nDEVICE int f() { return 1; }",
            "KERNEL void cut_short() { ",
        ] {
            assert_eq!(emptied(text), None, "{text}");
        }
    }
}
