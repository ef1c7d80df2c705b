//! The build script, which says how the command is linked.

fn main() {
    println!("cargo::rerun-if-changed=engine/link_command.rs");
    let is = |variable, value: &str| std::env::var(variable).is_ok_and(|found| found == value);
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    // At a fixed address, the loader has no ten thousand pointers to relocate, which is a tenth of a small compilation.
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bin=heddle=-no-pie");
    }
}
