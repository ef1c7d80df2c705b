//! The readers, the linker and the printer together, with no passes between them.

use std::sync::Arc;

use heddle_components::prelude::*;
use heddle_target_llvm::{Module, link, print_module};
use heddle_target_ptx::Ptx;

const OPAQUE_TEXT: &[u8] = include_bytes!("fixtures/opaque.ll");
const OPAQUE_BITCODE: &[u8] = include_bytes!("fixtures/opaque.bc");
const TYPED_TEXT: &[u8] = include_bytes!("fixtures/typed.ll");
const TYPED_BITCODE: &[u8] = include_bytes!("fixtures/typed.bc");
const RARE_TEXT: &[u8] = include_bytes!("fixtures/rare.ll");
const RARE_BITCODE: &[u8] = include_bytes!("fixtures/rare.bc");

fn open(inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Arc<Module>>> {
    let open =
        |(at, bytes): (usize, &[u8])| Module::open(&format!("input{at}"), Arc::new(bytes.to_vec())).map(Arc::new);
    inputs.iter().map(AsRef::as_ref).enumerate().map(open).collect()
}

type Functions = Vec<(SymbolId, Body)>;

/// Reads every symbol, but for the linker's own.
fn read_all(program: &Program) -> Result<(Functions, Vec<SymbolId>)> {
    let mut functions = Vec::new();
    let mut variables = Vec::new();
    let is_linkers =
        |name: &str| name.starts_with("__heddle_") || name.starts_with("__cxa_") || name.contains(".called");
    for (id, symbol) in program.symbols.iter().filter(|(_, symbol)| !is_linkers(&symbol.name)) {
        program.detail(id)?;
        if symbol.kind == SymbolKind::Variable {
            variables.push(id);
        } else if symbol.defined {
            let mut body = Body::default();
            program.source.read_body(program, id, &mut body)?;
            functions.push((id, body));
        }
    }
    Ok((functions, variables))
}

fn dump_with(inputs: &[impl AsRef<[u8]>], libraries: &[&str]) -> Result<String> {
    let program = link(&open(inputs)?, &|| open(libraries), Arc::default(), &Ptx)?;
    let (functions, variables) = read_all(&program)?;
    let functions: Vec<_> = functions.iter().map(|(id, body)| (*id, body)).collect();
    Ok(String::from_utf8(print_module(&program, &functions, &variables)?).unwrap())
}

fn dump(input: impl AsRef<[u8]>) -> String {
    dump_with(&[input], &[]).unwrap()
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    pieces.iter().for_each(|piece| assert!(text.contains(piece), "no `{piece}` in\n{text}"));
}

#[track_caller]
fn assert_refused(inputs: &[&str], kind: ErrorKind, message: &str) {
    let error = dump_with(inputs, &[]).expect_err(message);
    assert_has(&error.to_string(), &[message]);
    assert_eq!(error.0.kind, kind, "{error}");
}

#[test]
fn opaque_pointer_text_keeps_its_meaning() {
    assert_has(
        &dump(OPAQUE_TEXT),
        &[
            "@tile = internal addrspace(3) global [128 x i8] undef, align 16",
            r#"c"\FE\FF\00\00\00\00\00\00", ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(4) @text to ptr), i64 2)"#,
            r#"c"\00\00\C0?\00\00\A0\7F\00\00\00\80\0D\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\FE\FF"#,
            "@llvm.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(3) @tile to ptr)]",
            "@__unnamed_0 = internal addrspace(1) global ptr @sum",
            "define weak_odr signext i8 @sum(ptr byval({ i8, double }) align 16 %p0, ptr %p1) noinline",
            "ptr noalias readonly align 4 dereferenceable(64) %p0, ptr initializes((0, 8)) %p1",
            r#""nvvm.maxntid"="128,2,1" "nvvm.minctasm"="3""#,
            "call range(i32 0, 128) i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
            "mul nuw nsw i32",
            "getelementptr inbounds nuw i8, ptr addrspace(3) @tile, i32",
            r#"syncscope("block") acq_rel"#,
            "i32 0 acq_rel acquire, align 4",
            "i16 zeroext 7, i128 36893488147419103232)",
            "label %b2, label %b1, !llvm.loop",
            r#"!{!"llvm.loop.unroll.count", i32 4}"#,
            "!{i32 0, i32 100}",
            r#"!DIFile(filename: "/source/walk.cu""#,
            r#"name: "_Z3getv""#,
            "nvvm-reflect-ftz",
        ],
    );
}

#[test]
fn typed_pointer_text_keeps_its_meaning() {
    let text = dump(TYPED_TEXT);
    assert_has(
        &text,
        &[
            r#"ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @"head node", i64 26)"#,
            "define i16 @other_name(ptr byval({ ptr, ptr, ptr, [2 x i16] }) align 8 %p0)",
            r#"define ptx_kernel void @count(ptr addrspace(1) %p0, ptr %p1, i64 %p2) "nvvm.maxntid"="1,4,1" "nvvm.maxnreg"="40""#,
            "atomicrmw fadd ptr addrspace(1) %p0",
            "atomicrmw volatile sub ptr %p1, i64 %p2 monotonic",
            "call ptr @report(i32",
            r#"!"managed""#,
        ],
    );
    assert!(!text.contains("bitcast"), "{text}");
}

#[test]
fn bitcode_reads_as_its_text_does() {
    // Bitcode lists aliases after functions.
    let sections = |text: String| text.split("\n\n").map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(dump(OPAQUE_BITCODE), dump(OPAQUE_TEXT));
    assert_eq!(sections(dump(TYPED_BITCODE)), sections(dump(TYPED_TEXT)));

    let header = [0x0b17_c0de, 0, 20, OPAQUE_BITCODE.len() as u32, 0].map(u32::to_le_bytes).concat();
    assert_eq!(dump([&header, OPAQUE_BITCODE, &[0; 3]].concat()), dump(OPAQUE_TEXT));
}

#[test]
fn rare_features_read_alike_in_both_forms() {
    let text = dump(RARE_TEXT);
    assert_eq!(dump(RARE_BITCODE), text);
    assert_has(
        &text,
        &[
            "module asm \".global .u32 first;\"\nmodule asm \".global .u32 second;\"",
            "@llvm.nvvm.add.rp.f(float %p0, float %p0)",
            "fcmp ult",
            "extractelement <2 x i32>",
            "alignstack(16)",
            "call void @earlier()\n  call void @start()",
            "_9 = addrspace(4) constant ptr @start",
        ],
    );
}

#[test]
fn each_module_keeps_its_own_offsets() {
    let module = |layout: &str, name: &str| {
        format!(
            "target datalayout = \"{layout}\"\ndefine ptr @{name}(ptr %p) {{\n\
             %q = getelementptr {{ i8, i128 }}, ptr %p, i32 0, i32 1\n ret ptr %q\n}}"
        )
    };
    let text = dump_with(&[module("e-i64:64", "old"), module("e-i64:64-i128:128", "new")], &[]).unwrap();
    assert_has(&text, &["ptr %p0, i64 8\n", "ptr %p0, i64 16\n"]);
}

#[test]
fn a_pointer_that_another_module_takes_byval_is_the_object() {
    let caller = "declare void @f(ptr)\ndefine void @g(ptr %p) { call void @f(ptr %p) ret void }";
    let text = dump_with(&[caller, "define void @f(ptr byval({ ptr }) %wrapper) { ret void }"], &[]).unwrap();
    assert_has(&text, &["store ptr %p0, ptr %v1", "call void @f(ptr byval({ ptr }) %v1)"]);
}

#[test]
fn mathematics_of_any_type_finds_the_library_without_a_declaration() {
    let input = "define { <2 x half>, <2 x i16> } @f(<2 x half> %x, i64 %n) {\n\
                 %y = call <2 x half> @llvm.ldexp.v2f16.v2i64(<2 x half> %x, <2 x i64> <i64 1, i64 -1>)\n\
                 %z = call { <2 x half>, <2 x i16> } @llvm.frexp.v2f16.v2i16(<2 x half> %y)\n\
                 ret { <2 x half>, <2 x i16> } %z\n}";
    let library = "define float @__nv_ldexpf(float %x, i32 %n) { ret float %x }\n\
                   define float @__nv_frexpf(float %x, ptr %n) { ret float %x }";
    let text = dump_with(&[input], &[library]).unwrap();
    assert_eq!(text.matches("call float @__nv_ldexpf").count(), 2);
    assert_eq!(text.matches("call float @__nv_frexpf").count(), 2);
    assert_has(&text, &["@llvm.smin.i64(i64 %", "i64 2147483647)"]);
}

#[test]
fn messages_and_dumps_stay_short_for_a_type_that_doubles_at_each_level() {
    let types: String = (1..60).map(|level| format!("%t{level} = type {{ %t{0}, %t{0} }}\n", level - 1)).collect();
    let input = format!("%t0 = type {{}}\n{types}define void @f(%t59 %x) {{ ret %t59 %x }}");
    assert!(dump_with(&[input], &[]).unwrap_err().to_string().len() < 4096);
    let text = dump(format!("%t0 = type {{}}\n{types}define void @g(ptr byval(%t59) %x) {{ ret void }}"));
    assert!(text.len() < 100_000);
    assert_eq!(dump(&text), text);
}

#[test]
fn a_dump_reads_back() {
    // The first reading splits a `Build` into its lines. From then on nothing changes.
    let again = dump(dump(TYPED_TEXT));
    assert_eq!(dump(&again), again);
    assert_eq!(again.lines().count(), dump(TYPED_TEXT).lines().count());
    assert_has(&dump(dump(OPAQUE_TEXT)), &["i128 36893488147419103232", "!llvm.loop", "inlinedAt", "!tbaa"]);
}

#[test]
fn layout_and_encoding_do_not_matter() {
    let text = str::from_utf8(TYPED_TEXT).unwrap();
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let saved = [
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.replace("\n  ", " ; a } or a \" in a comment\n\t").into_bytes(),
        text.replace('\n', "\n    ").into_bytes(),
        text.replace("\n  ", " ").replace("; <label>:0:", "").into_bytes(),
        text.replace(", i", "\n,\ni").replace(" = ", "\n=\n").replace(" global ", "\nglobal\n").into_bytes(),
        format!("\u{feff}{text}\0").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    saved.iter().for_each(|bytes| assert_eq!(dump(bytes), dump(TYPED_TEXT)));
}

#[test]
fn damage_never_panics() {
    for original in [OPAQUE_TEXT, OPAQUE_BITCODE, TYPED_TEXT, TYPED_BITCODE, RARE_TEXT, RARE_BITCODE] {
        let mut refused = 0;
        for at in 0..original.len() {
            let mut changed = original.to_vec();
            changed[at] ^= 1 << (at % 7);
            for damaged in [&changed, &original[..at]] {
                let read = open(&[damaged])
                    .and_then(|modules| read_all(&link(&modules, &|| Ok(Vec::new()), Arc::default(), &Ptx)?));
                refused += usize::from(read.is_err());
            }
        }
        assert!(refused > original.len() / 2, "only {refused} were refused");
    }
}

#[test]
fn floating_point_literals_old_and_new() {
    for (literal, printed) in [
        ("float -inf", "float 0xFFF0000000000000"),
        ("float +qnan", "float 0x7FF8000000000000"),
        ("float -snan(0x2)", "float 0xFFF0000040000000"),
        ("float f0x3FC00000", "float 1.5"),
        ("float 0.1", "float 0x3FB99999A0000000"),
        ("double 0x1.8p-1", "double 0.75"),
        ("half 1.0e+00", "half 0xH3C00"),
        ("bfloat 0xR4000", "bfloat 0xR4000"),
        ("i16 u0xFFFE", "i16 -2"),
    ] {
        let ty = literal.split(' ').next().unwrap();
        assert_has(&dump(format!("define {ty} @f() {{ ret {literal} }}")), &[&format!("ret {printed}\n")]);
    }
}

#[test]
fn only_an_alloca_that_can_run_twice_is_dynamic() {
    let text = dump(
        "define void @f(i1 %c) {\n br label %once\nonce:\n %a = alloca i32\n br label %again\nagain:\n %b = alloca i64\n\
         br i1 %c, label %again, label %end\nend:\n ret void\n}",
    );
    assert_has(&text, &["b0:\n  %v1 = alloca [4 x i8]", "b2:\n  %v2 = alloca i8, i64 8"]);
}

#[test]
fn loop_hints_go_to_the_header_wherever_the_exit_lies() {
    let text = "define void @f(i1 %c) {\n br label %head\nhead:\n br label %latch\nexit:\n ret void\nlatch:\n\
                br i1 %c, label %exit, label %head, !llvm.loop !0\n}\n\
                !0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.full\"}";
    let program = link(&open(&[text]).unwrap(), &|| Ok(Vec::new()), Arc::default(), &Ptx).unwrap();
    let unrolls: Vec<_> = read_all(&program).unwrap().0[0].1.blocks.iter().map(|block| block.hints.unroll).collect();
    assert_eq!(unrolls, [Unroll::Unstated, Unroll::Full, Unroll::Unstated, Unroll::Unstated]);
}

#[test]
fn an_intrinsic_keeps_its_own_rule_for_subnormals() {
    let function = |attributes: &str| {
        dump(format!(
            "define float @f(float %x) {attributes} {{\n %a = call float @llvm.nvvm.floor.f(float %x)\n\
             %b = call float @llvm.nvvm.ceil.ftz.f(float %a)\n ret float %b\n}}"
        ))
    };
    assert_has(&function(""), &["@llvm.floor.f32", "@llvm.nvvm.ceil.ftz.f"]);
    assert_has(&function(r#""nvptx-f32ftz"="true""#), &["@llvm.nvvm.floor.f"]);
}

#[test]
fn a_masked_lane_never_touches_its_address() {
    let text = dump(
        "define void @f(ptr %p, <2 x i1> %m) {\n\
         %x = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr %p, i32 8, <2 x i1> %m, <2 x i32> <i32 5, i32 6>)\n\
         call void @llvm.masked.store.v2i32.p0(<2 x i32> %x, ptr align 2 %p, <2 x i1> %m)\n ret void\n}",
    );
    assert_has(
        &text,
        &["%v8 = select i1 %v5, ptr %v6, ptr %v1", "%v11 = load i32, ptr %v8, align 4", "i32 %v11, i32 6"],
    );
    assert_has(&text, &["ptr %p0, ptr %v2", "%v18 = select i1 %v15, ptr %v16, ptr %v2", "store i32 %v12, ptr %v18"]);
}

#[test]
fn an_intrinsic_with_two_results_reads_one_back_from_the_library() {
    let input = "declare { double, i32 } @llvm.frexp.f64.i32(double)\ndefine { double, i32 } @f(double %x) {\n\
                 %y = call { double, i32 } @llvm.frexp.f64.i32(double %x)\n ret { double, i32 } %y\n}";
    let text = dump_with(&[input], &["define double @__nv_frexp(double %x, ptr %e) { ret double %x }"]).unwrap();
    assert_has(&text, &["%v2 = call double @__nv_frexp(double %p0, ptr %v1)\n  %v3 = load i32, ptr %v1"]);
}

#[test]
fn the_strongest_definition_wins_and_internals_stay_apart() {
    let module = |linkage: &str, number: u32| {
        format!(
            "@own = internal global i8 {number}\ndefine {linkage} ptr @shared() {{ ret ptr @own }}\n\
             define linkonce_odr i32 @first() {{ ret i32 {number} }}"
        )
    };
    let text = dump_with(&[module("weak", 1), module("", 2), module("available_externally", 3)], &[]).unwrap();
    assert_has(&text, &["define ptr @shared() {\nb0:\n  ret ptr @own.1\n", "@own.2 = internal", "ret i32 1"]);
    assert_eq!(text.matches("define").count(), 2);
}

#[test]
fn a_library_is_asked_for_only_when_needed_and_is_internal() {
    let alone = open(&["define void @f() { call void @llvm.trap() ret void }\ndeclare void @llvm.trap()"]).unwrap();
    assert!(link(&alone, &|| panic!("nothing is missing"), Arc::default(), &Ptx).is_ok());

    let input = "declare ptr @__nv_note(half)\ndefine i32 @both() { ret i32 1 }\n\
                 declare <2 x half> @llvm.sin.v2f16(<2 x half>)\n\
                 define <2 x half> @f(<2 x half> %x) {\n call ptr @__nv_note(half 1.0)\n\
                 %y = call <2 x half> @llvm.sin.v2f16(<2 x half> %x)\n ret <2 x half> %y\n}";
    let library = "define void @__nv_note(i16 %x) { ret void }\ndefine i32 @both() { ret i32 2 }\n\
                   define float @__nv_sinf(float %x) { ret float %x }";
    let text = dump_with(&[input], &[library]).unwrap();
    assert_has(&text, &["define internal void @__nv_note", "call void @__nv_note(i16", "ret i32 1"]);
    assert_eq!(text.matches("call float @__nv_sinf").count(), 2);
    assert!(!text.contains("ret i32 2"));

    let sine =
        |flags| format!("define float @f(float %x) {{ %y = call {flags} float @llvm.sin.f32(float %x) ret float %y }}");
    assert_has(&dump(sine("afn")), &["call afn float @llvm.sin.f32"]);
    assert_refused(&[&sine("")], ErrorKind::Link, "@llvm.sin.f32 needs libdevice");
}

#[test]
fn inputs_that_do_not_fit_together_are_refused() {
    let function = "define void @f() { ret void }";
    assert_refused(&[function, function], ErrorKind::Link, "input1:1:8: @f is defined twice: here and in input0");
    assert_refused(&[function, "@f = external global i8"], ErrorKind::Link, "is a function in one");
    assert_refused(&["@v = global i8 0", "@v = external addrspace(3) global i8"], ErrorKind::Link, "address space");
    assert_refused(&[r#"target datalayout = "e""#, r#"target datalayout = "e-p3:32:32""#], ErrorKind::Link, "layout");
    assert_refused(&["@a = alias i8, ptr @b\n@b = alias i8, ptr @a"], ErrorKind::Limit, "or to itself");
    let caller = "declare void @f(i32)\ndefine void @g() { call void @f(i32 1) ret void }";
    assert_refused(&[function, caller], ErrorKind::Invalid, "@f has type void (), but is called as void (i32)");
}

#[test]
fn errors_name_the_cause_and_the_place() {
    use ErrorKind::*;
    for (body, kind, message) in [
        ("%y = add i64 %x, 1", Invalid, "input0:2:14: in @f: %x has type i32, but is used as i64"),
        ("%y = add i32 %z, 1\n%z = zext i32 %x to i64", Invalid, "2:14: in @f: %z has type i64, but is used as i32"),
        ("%x = add i32 1, 1", Invalid, "`%x` is defined twice"),
        ("store i32 %nope, ptr %p", Invalid, "the value %nope is not defined"),
        ("store\u{a0}i32 %x, ptr %p", Invalid, "expected a type, but found `\\u{a0}`"),
        ("br label %x", Invalid, "%x has type i32, but is used as label"),
        ("next:\nlater:", Invalid, "the block before `later` has no terminator"),
        ("%y = store i32 %x, ptr %p", Invalid, "%y names an instruction that has no result"),
        ("store [2 x i8] [i8 1], ptr %p", Invalid, "do not fit its type [2 x i8]"),
        ("store i32 1.0, ptr %p", Invalid, "expected a value of type i32"),
        ("store i32 %x, ptr %p, align 3", Invalid, "not a power of two"),
        ("store i32 %x, ptr %p, !tbaa !9", Invalid, "!9 is not defined"),
        ("%y = getelementptr { i8 }, ptr %p, i32 0, i32 1", Invalid, "does not select a field"),
        ("%y = call i64 @llvm.smax.i32(i32 %x, i32 %x)", Invalid, "@llvm.smax.i32 cannot be called as i64 (i32, i32)"),
        ("%y = load x86_amx, ptr %p", Unsupported, "`x86_amx`"),
        ("%y = load ptr addrspace(9), ptr %p", Unsupported, "no address space 9"),
        ("fence syncscope(\"agent\") acquire", Unsupported, "agent"),
        ("%y = load i5000, ptr %p", Limit, "4096 bits"),
        (&format!("%y = load {}i8{}, ptr %p", "{".repeat(300), "}".repeat(300)), Limit, "256 levels"),
    ] {
        assert_refused(&[&format!("define void @f(ptr %p, i32 %x) {{\n{body}\nret void\n}}")], kind, message);
    }
    assert_refused(&["%t = type { %t }\n@g = global %t undef"], Limit, "256 levels");
    assert_refused(&["@g = addrspace(3) global i8 1"], Unsupported, "@g is in shared memory");
    assert_refused(&["@g = global i8 1 2"], Invalid, "expected the end of the variable");
    assert_refused(&["@g = global i32 ptrtoint (ptr @g to i32)"], Unsupported, "whole address");
    assert_refused(&["target triple = \"nvptx-nvidia-cuda\""], Unsupported, "nvptx-nvidia-cuda");
    assert_refused(&["; only a comment"], Invalid, "empty");
}

/// The scan finds the ends of a header and of a body without parsing them.
#[test]
fn braces_in_types_strings_and_comments_neither_open_nor_close_a_body() {
    let text = dump(
        r#"%"a}" = type { i8 }
        $"f = {" = comdat any
        define void @"f = {"({ i8 } %a, <{ i8 }> %b, [1 x { i8 }] %c, ptr byval({ i8 }) %d) comdat {
          %x = alloca %"a}" ; a quote " and a brace }
          call void asm sideeffect "{ ; }} ", ""()
          ret void
        }
        define i32 @nested([1 x { i8 }] %c) { ret i32 7 }
        define i32 @commented(i8 %a, ; {
          i8 %b) { ret i32 8 }"#,
    );
    assert_has(&text, &["asm sideeffect \"{ ; }} \"", "ret i32 7", "ret i32 8"]);
}

#[test]
fn long_names_are_linked_like_short_ones() {
    let name = "n".repeat(3000);
    let caller = format!("declare i32 @{name}()\ndefine i32 @f() {{ %x = call i32 @{name}() ret i32 %x }}");
    let callee = format!("define i32 @{name}x() {{ ret i32 1 }}\ndefine i32 @{name}() {{ ret i32 2 }}");
    let text = dump_with(&[&caller, &callee], &[]).unwrap();
    assert_has(&text, &[&format!("call i32 @{name}()"), &format!("define i32 @{name}() {{\nb0:\n  ret i32 2")]);
    assert!(!text.contains("declare"));
}

#[test]
fn a_called_kernel_does_not_take_another_symbols_name() {
    let text = "define ptx_kernel void @k() { ret void }\ndefine void @k.called() { ret void }\n\
                define void @k.called_() { ret void }";
    let program = link(&open(&[text]).unwrap(), &|| Ok(Vec::new()), Arc::default(), &Ptx).unwrap();
    let names: Vec<_> = program.symbols.values().map(|symbol| &*symbol.name).collect();
    assert_eq!(names, ["k", "k.called", "k.called_", "k.called__"]);
}
