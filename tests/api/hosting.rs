//! What a host asks of the engine beside PTX: descriptions of kernels, verifying, progress and cancelling.

use std::sync::Arc;

use heddle::{Cancel, Engine, ErrorKind, Input, Options, ParameterKind};

use super::{call_graph, compile, engine, kernel};

const DESCRIBED: &str = r#"@tile = internal addrspace(3) global [100 x float] undef
declare void @use(ptr)
define internal void @helper() noinline {
  %frame = alloca [10 x i32]
  call void @use(ptr %frame)
  call void @use(ptr addrspacecast (ptr addrspace(3) @tile to ptr))
  ret void
}
define ptx_kernel void @"first.one"(i1 %a, ptr %b, half %c, ptr byval({ i32, double }) align 8 %d, float %e) #0 {
  call void @helper()
  ret void
}
define ptx_kernel void @second() {
  ret void
}
attributes #0 = { "nvvm.maxntid"="128" }"#;

#[test]
fn kernels_come_with_their_parameters_and_resources() {
    let launches = vec!["second:block=8x4".parse().unwrap()];
    let output = compile(DESCRIBED, &Options { launches, ..Options::default() }).unwrap();
    let [first, second] = &output.kernels[..] else { panic!("{:?}", output.kernels) };
    assert!(output.text.contains(&format!(".entry {}(", first.name)));
    let parameters: Vec<_> =
        first.parameters.iter().map(|parameter| (parameter.kind, parameter.size, parameter.offset)).collect();
    use ParameterKind::*;
    assert_eq!(parameters, [(Integer, 1, 0), (Pointer, 8, 8), (Float, 2, 16), (Aggregate, 16, 24), (Float, 4, 40)]);
    assert_eq!((first.max_threads, first.required_threads), (Some([128, 1, 1]), None));
    assert_eq!(second.required_threads, Some([8, 4, 1]));
    for (kernel, shared_bytes, local_bytes) in [(first, 400, 40), (second, 0, 0)] {
        let resources = kernel.resources.unwrap();
        assert_eq!(resources.shared_bytes, shared_bytes);
        assert_eq!(resources.local_bytes, local_bytes);
        assert_eq!(resources.registers, None);
    }

    let first = |options| compile(DESCRIBED, &options).unwrap().kernels[0].resources;
    assert!(first(Options { stats: true, ..Options::default() }).unwrap().registers.unwrap().pressure > 0);
    assert_eq!(first(Options { resources: false, ..Options::default() }), None);
}

#[test]
fn verifying_reads_what_compiling_skips() {
    let unused = "define internal i32 @unused() {\n  %a = add i32 %a, 1\n  ret i32 %a\n}\n";
    let good = Input::new("good.ll", DESCRIBED);
    let bad = Input::new("bad.ll", unused);
    let engine = Engine::new();
    let both = [good.indexed().unwrap(), bad];
    engine.verify(&[good]).unwrap();
    engine.compile(&both, &Options::default()).unwrap();
    let careful = Options { verify_unused: true, ..Options::default() };
    for error in [engine.verify(&both).unwrap_err(), engine.compile(&both, &careful).unwrap_err()] {
        assert_eq!((error.kind, error.function.as_deref()), (ErrorKind::Invalid, Some("unused")));
    }
    let header = both[0].header().unwrap();
    assert_eq!(
        (header.has_triple, header.nvvm_ir_version, header.respelt_names),
        (false, None, vec!["first.one".into()])
    );
}

fn batch() -> Vec<Input> {
    (0..6).map(|n| Input::new("module.ll", if n == 2 { call_graph(200) } else { kernel("k", n) })).collect()
}

#[test]
fn progress_comes_once_for_each_input_on_the_threads_that_were_asked_for() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).thread_name(|_| "host".into()).build().unwrap();
    let here = std::thread::current().name().map(String::from);
    for (engine, thread) in [(Engine::new(), here), (Engine::with_pool(Arc::new(pool)), Some("host".into()))] {
        let mut seen = Vec::new();
        engine.compile_batch_with(&batch(), &Options::default(), |progress| {
            seen.push(progress.index);
            assert_eq!((progress.finished, progress.total), (seen.len(), 6));
            assert_eq!(progress.result.as_ref().unwrap().kernels.len() == 200, progress.index == 2);
            assert_eq!(std::thread::current().name(), thread.as_deref());
        });
        seen.sort_unstable();
        assert_eq!(seen, [0, 1, 2, 3, 4, 5]);
    }
}

#[test]
fn cancelling_stops_a_batch_and_spares_the_engine() {
    let engine = Engine::new();
    let cancel = Cancel::new();
    let options = Options { cancel: Some(cancel.clone()), ..Options::default() };
    let results = engine.compile_batch_with(&batch(), &options, |_| cancel.cancel());
    let kinds: Vec<_> = results.iter().filter_map(|result| Some(result.as_ref().err()?.kind)).collect();
    assert_eq!(kinds, [ErrorKind::Cancelled; 5]);
    assert!(engine.compile_batch(&batch(), &Options::default()).iter().all(Result::is_ok));
}

#[test]
fn cancelling_stops_a_module_that_has_begun() {
    /// A library that cancels when the linker comes to read it.
    struct Tripwire(Cancel);
    impl AsRef<[u8]> for Tripwire {
        fn as_ref(&self) -> &[u8] {
            self.0.cancel();
            b"declare void @other()"
        }
    }
    let engine = engine(2);
    let cancel = Cancel::new();
    let libraries = vec![engine.add_library(Input::new("library.ll", Tripwire(cancel.clone())))];
    let options = Options { libraries, cancel: Some(cancel.clone()), ..Options::default() };
    assert!(!cancel.is_cancelled());
    let result = engine.compile(&[Input::new("graph.ll", call_graph(200) + "declare void @missing()")], &options);
    assert_eq!(result.unwrap_err().kind, ErrorKind::Cancelled);
}

#[test]
fn resources_count_each_callee_once_however_many_kernels_share_it() {
    const KERNELS: u64 = 300;
    let mut text = "declare void @use(ptr addrspace(3))\n".to_owned();
    for index in 0..KERNELS {
        // The first two functions call each other, and each of the others calls the one before it.
        let callee = if index == 0 { 1 } else { index - 1 };
        text += &format!(
            "@cell{index} = internal addrspace(3) global i32 undef
            define internal void @f{index}() noinline {{
              call void @f{callee}()
              call void @use(ptr addrspace(3) @cell{index})
              ret void
            }}
            define ptx_kernel void @k{index}() {{\ncall void @f{index}()\ncall void @f0()\nret void\n}}\n"
        );
    }
    let kernels = compile(&text, &Options::default()).unwrap().kernels;
    let shared: Vec<_> = kernels.iter().map(|kernel| kernel.resources.unwrap().shared_bytes).collect();
    assert_eq!(shared, (1..=KERNELS).map(|cells| 4 * cells.max(2)).collect::<Vec<_>>());
}

#[test]
fn a_comment_in_assembly_is_no_indirect_call() {
    let kernel = |name: &str| {
        format!(
            "define ptx_kernel void @{name}() {{\ncall void asm sideeffect \"// .callprototype\", \"\"()\nret void\n}}\n"
        )
    };
    let output = compile(&(kernel("a") + &kernel("b")), &Options { split_kernels: true, ..Options::default() });
    assert_eq!(output.unwrap().units.len(), 2);
}
