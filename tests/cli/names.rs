//! Mangled names, as a person reads them and gives them.

use super::Folder;

/// `ns::fill<int, 2>`, `ns::fill<float, 3>` and `plain(int*)`.
const KERNELS: &str = "
define ptx_kernel void @_ZN2ns4fillIiLi2EEEvPT_(ptr %p) {\nstore i32 2, ptr %p\nret void\n}
define ptx_kernel void @_ZN2ns4fillIfLi3EEEvPT_(ptr %p) {\nstore i32 3, ptr %p\nret void\n}
define ptx_kernel void @_Z5plainPi(ptr %p) {\nstore i32 4, ptr %p\nret void\n}";

#[test]
fn a_kernel_goes_by_any_form_of_its_name() {
    let folder = Folder::with(&[("k.ll", KERNELS)]);
    let kept = |names: &str| folder.run(&format!("compile k.ll --keep {names}"), 0).stdout.matches(".entry").count();
    assert_eq!(kept("_Z5plainPi"), 1);
    assert_eq!(kept("plain(int*)"), 1);
    assert_eq!(kept("voidns::fill<int,2>(int*)"), 1);
    assert_eq!(kept("ns::fill<int,2>,plain"), 2);
    assert_eq!(kept("ns::fill"), 2);
    folder.run("compile k.ll --keep fill", 1);

    let ptx = folder.run("compile k.ll --launch ns::fill:block=64", 0).stdout;
    assert_eq!(ptx.matches(".reqntid 64").count(), 2);
    let ran = folder.run("run k.ll --device simulator --kernel ns::fill<float,3> -- i32:1", 0);
    assert_eq!(ran.stdout, "buffer 0 = 3\n");
    let refusal = folder.run("run k.ll --device simulator --kernel ns::fill -- i32:1", 2).stderr;
    assert!(refusal.contains("void ns::fill<int, 2>(int*); void ns::fill<float, 3>(float*)"), "{refusal}");
    folder.run("compile k.ll --keep ns::fill<int,2> --html k.html -o k.ptx", 0);
    assert!(folder.read("k.html").contains("<h1>void ns::fill&lt;int, 2&gt;(int*)</h1>"));
}

#[test]
fn messages_show_the_name_in_the_source() {
    let rust = "define void @_ZN4core3ptr4drop17h0123456789abcdefE() {\nbr label %nowhere\n}";
    let folder = Folder::with(&[("k.ll", KERNELS), ("rust.ll", rust)]);
    assert!(folder.run("compile k.ll --stats", 0).stderr.contains("%  plain(int*)\n"));
    assert!(folder.run("compile rust.ll", 1).stderr.contains(" in core::ptr::drop: "));
}

#[test]
fn a_remark_is_given_once() {
    let calls = "call void @_Z6helperv()\n".repeat(3);
    let module = format!(
        "declare void @outside()\ndefine void @_Z6helperv() noinline {{\ncall void @outside()\nret void\n}}\n\
         define void @_Z6callerv() {{\n{calls}ret void\n}}"
    );
    let folder = Folder::with(&[("k.ll", &module)]);
    for line in ["compile k.ll --arch sm_80,sm_90 -o k.ptx", "compile k.ll --arch sm_80,sm_90 --out-dir out"] {
        let remarks = folder.run(&format!("{line} --remarks"), 0).stderr;
        assert_eq!(remarks.matches("remark: in caller(): inline: helper() is not inlined").count(), 1, "{remarks}");
    }
}

#[test]
fn a_name_that_stands_for_too_much_stays_as_it_is() {
    // Each pair holds the last one twice.
    let pairs: String =
        (1..36).map(|level| format!("S_IS{0}_S{0}_E", char::from_digit(level - 1, 36).unwrap())).collect();
    let name = format!("_Z1f4pairIiiE{}", pairs.to_uppercase());
    assert_eq!(heddle::demangle(&name), name);
    assert_eq!(heddle::demangle("_Z1f4pairIiiES_IS0_S0_E"), "f(pair<int, int>, pair<pair<int, int>, pair<int, int> >)");
}
