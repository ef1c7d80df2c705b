//! Names and strings from the input stay text, in PTX, in JSON and on a terminal.

use crate::common::Folder;

/// Tries to end a string, a line, a comment and a tag, and to start a directive, a field and a script.
pub const HOSTILE: &str = "x\"\n.visible .entry planted() {}\r*/ \\\", \"planted\": \"</code></title>\
    <script>document.title = 'planted'</script><img id=planted>&amp;\u{1b}[2J\u{e9} ; live 9\n; after ";

/// A kernel with the hostile text wherever a module has a name, and a call that earns a remark.
pub fn hostile_module() -> String {
    let name: String = HOSTILE.bytes().map(|byte| format!("\\{byte:02X}")).collect();
    r#"@"v NAME" = addrspace(1) global i32 1, section "NAME"
@pointer = addrspace(1) global ptr addrspace(1) @"v NAME"
declare void @"d NAME"(ptr)
define internal void @"i NAME"() alwaysinline !dbg !7 {
  store volatile i32 2, ptr addrspace(1) @"v NAME", !dbg !8
  ret void
}
define void @"f NAME"(ptr %p) noinline {
  call void @"d NAME"(ptr %p)
  ret void
}
define ptx_kernel void @"NAME"(ptr %"p NAME") !dbg !3 {
"b NAME":
  %"a NAME" = alloca i32
    #dbg_declare(ptr %"a NAME", !5, !DIExpression(), !4)
  call void @"i NAME"(), !dbg !4
  call void @"f NAME"(ptr %"a NAME"), !dbg !4
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, producer: "NAME", emissionKind: FullDebug)
!1 = !DIFile(filename: "/NAME", directory: "NAME")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "NAME", file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 2, column: 3, scope: !3)
!5 = !DILocalVariable(name: "NAME", scope: !3, type: !6)
!6 = !DIBasicType(name: "NAME", size: 32, encoding: DW_ATE_signed)
!7 = distinct !DISubprogram(name: "NAME", linkageName: "NAME", file: !1, line: 5, spFlags: DISPFlagDefinition, unit: !0)
!8 = !DILocation(line: 6, column: 1, scope: !7)
"#
    .replace("NAME", &name)
}

#[test]
fn a_name_adds_no_directive_to_ptx() {
    let folder = Folder::with(&[("hostile.ll", &hostile_module())]);
    for level in ["-O0", "-O3"] {
        let ptx = folder.run(&format!("compile hostile.ll {level}"), 0).stdout;
        assert!(ptx.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')), "{ptx}");
        let (files, code): (Vec<_>, Vec<_>) = ptx.lines().partition(|line| line.starts_with(".file "));
        assert!(!files.is_empty() && files.iter().all(|line| line.matches('"').count() == 2), "{files:?}");
        assert_eq!(code.iter().filter(|line| line.contains(".entry ")).count(), 1, "{ptx}");
        assert!(!code.iter().any(|line| line.contains(" planted") || line.contains("*/")), "{ptx}");
    }
}

#[test]
fn a_name_adds_no_field_to_json() {
    let stderr = Folder::with(&[("hostile.ll", &hostile_module())]).run("compile hostile.ll --remarks=json", 0).stderr;
    let remarks: Vec<serde_json::Value> = stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let remark = remarks.iter().find(|remark| remark["pass"] == "inline").unwrap();
    assert_eq!(remark["function"], HOSTILE);
    assert_eq!(remark["source"]["file"], format!("/{HOSTILE}"));
    assert!(remarks.iter().all(|remark| remark.get("planted").is_none()));
}

#[test]
fn a_name_does_not_steer_the_terminal() {
    let broken = hostile_module().replace("alloca i32", "alloca i9999");
    let folder = Folder::with(&[("hostile.ll", &hostile_module()), ("broken.ll", &broken)]);
    for (line, status) in [("compile hostile.ll --remarks --stats --print-after all", 0), ("compile broken.ll", 1)] {
        let stderr = folder.run(line, status).stderr;
        assert!(
            stderr.contains("planted") && !stderr.contains(['\u{1b}', '\r']) && !stderr.contains("\n.visible"),
            "{stderr}"
        );
    }
}

#[test]
fn a_symbol_is_never_taken_for_another() {
    let uses = |name: &str| format!("@\"{name}\" = global i32 0\ndefine ptr @f(i32 %x) {{\nret ptr @\"{name}\"\n}}");
    for name in ["f_param_0", "func_retval0", "__local_depot0", "$param1", "$B2"] {
        let stderr = Folder::with(&[("a.ll", &uses(name))]).run("compile a.ll", 1).stderr;
        assert!(stderr.contains(&format!("@{name} has a name that PTX needs")), "{stderr}");
    }
    Folder::with(&[("a.ll", &uses("g_param_0"))]).run("compile a.ll", 0);
    let twins = "declare void @a.b()\ndefine void @a_$_b() {\ncall void @a.b()\nret void\n}";
    assert!(Folder::with(&[("a.ll", twins)]).run("compile a.ll", 1).stderr.contains("the same name in PTX"));
}
