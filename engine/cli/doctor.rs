//! `heddle doctor`: which of the things that Heddle can use are installed, and whether each works.

use std::path::Path;
use std::process::ExitCode;

use heddle::run::{self, Device};
use heddle::tools::{Cache, Clang, Ptxas, Tool};
use heddle::{Engine, Input, Options, Result};

use crate::{files, interrupts};

const EMPTY: &str = "define ptx_kernel void @probe() {\nret void\n}";
const CALLS_LIBDEVICE: &str = "declare float @__nv_sinf(float)
define float @probe(float %x) {\n%y = call float @__nv_sinf(float %x)\nret float %y\n}";

/// It needs NVIDIA's headers, libdevice and the C++ library.
const SOURCE: &str = "#include <cuda_fp16.h>
__global__ void probe(__half *x) { x[threadIdx.x] = sinf(x[threadIdx.x]); }
void launch(__half *x) { probe<<<1, 32>>>(x); }";

const TOOLS: [(Tool, &str); 4] = [
    (Tool::Libdevice, "calls of __nv_ functions"),
    (Tool::Ptxas, "--emit cubin"),
    (Tool::Clang, ".cu inputs"),
    (Tool::CudaHeaders, ".cu inputs that use NVIDIA's headers"),
];

/// Fails only where something was found and does not work, since nothing here is required.
pub fn run() -> Result<ExitCode> {
    let engine = Engine::new();
    let mut status = ExitCode::SUCCESS;
    let ptx = engine.compile(&[Input::new("probe.ll", EMPTY)], &Options::default())?.text;
    let mut text = row("heddle", "ok", env!("CARGO_PKG_VERSION"), "");
    let mut has_all = true;
    for (tool, purpose) in TOOLS {
        let Ok(path) = tool.find() else {
            has_all = false;
            text += &row(tool.name(), "missing", &format!("needed for {purpose}"), &tool.advice());
            continue;
        };
        let location = path.display().to_string();
        match interrupts::defer_during(|| try_out(tool, &path, &engine, &ptx)) {
            Ok(version) => text += &row(tool.name(), "ok", &location, &version),
            Err(error) => {
                text += &row(tool.name(), "broken", &location, &error.to_string());
                status = ExitCode::FAILURE;
            }
        }
    }
    text += &match has_all.then(|| interrupts::defer_during(|| compile_source(&engine))) {
        None => row(
            "CUDA C++",
            "missing",
            "needs all of the above",
            "`pip install 'heddle-ptx[cuda]'` brings all but clang",
        ),
        Some(Ok(bytes)) => row("CUDA C++", "ok", &format!("a .cu file gave a cubin of {bytes} bytes"), ""),
        Some(Err(error)) => {
            status = ExitCode::FAILURE;
            row("CUDA C++", "broken", "a .cu file gave no cubin", &error.to_string())
        }
    };
    text += &match Cache::of_user()? {
        Some(cache) => row("cache", "ok", &cache.folder().display().to_string(), ""),
        None => row("cache", "off", "each .cu file is parsed whole", ""),
    };
    let mut launch = run::Launch::new("probe", [1; 3], [1; 3]);
    launch.device = Device::Gpu;
    text += &match run::Module::parse("probe.ptx", &ptx).and_then(|module| module.launch(&launch, &mut [])) {
        Ok(report) => row("GPU", "ok", &report.device, ""),
        Err(failure) => row("GPU", "missing", "kernels run on the simulator", &failure.to_string()),
    };
    files::write(Path::new("-"), &text).map(|()| status)
}

/// Takes a file of CUDA C++ all the way, and gives the size of its cubin.
fn compile_source(engine: &Engine) -> Result<usize> {
    let options = Options { libraries: vec![engine.add_libdevice(None)], ..Options::default() };
    let mut clang = Clang::find()?;
    clang.cancel = Some(interrupts::cancel());
    let mut ptxas = Ptxas::find()?;
    ptxas.cancel = Some(interrupts::cancel());
    let input = clang.translate_text("probe.cu", SOURCE, &options)?.input;
    Ok(ptxas.assemble(&engine.compile(&[input], &options)?.text, options.target)?.cubin.len())
}

/// Uses a tool once, and gives its version if it has one.
fn try_out(tool: Tool, path: &Path, engine: &Engine, ptx: &str) -> Result<String> {
    let options = Options { require_libdevice: false, ..Options::default() };
    match tool {
        Tool::Libdevice => {
            let options = Options { libraries: vec![engine.add_libdevice(Some(path.to_owned()))], ..options };
            engine.compile(&[Input::new("probe.ll", CALLS_LIBDEVICE)], &options).map(|_| String::new())
        }
        Tool::Ptxas => {
            let mut ptxas = Ptxas::new(path);
            ptxas.cancel = Some(interrupts::cancel());
            ptxas.assemble(ptx, options.target)?;
            ptxas.version()
        }
        Tool::Clang => {
            let mut clang = Clang::new(path);
            clang.cancel = Some(interrupts::cancel());
            clang.headers = None;
            let nothing = if cfg!(windows) { "NUL" } else { "/dev/null" };
            engine.compile(&[clang.translate(nothing.as_ref(), &options)?.input], &options)?;
            clang.version()
        }
        // `compile_source` reads them.
        _ => Ok(String::new()),
    }
}

fn row(name: &str, state: &str, summary: &str, details: &str) -> String {
    let mut text = format!("{name:<16}{state:<9}{summary}\n");
    for line in details.lines() {
        text += &format!("{:25}{line}\n", "");
    }
    text
}
