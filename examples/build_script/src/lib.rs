//! Holds the PTX that `build.rs` made: `cargo test -p heddle-example-build-script`.

pub const FILL: &str = include_str!(concat!(env!("OUT_DIR"), "/fill.ptx"));
pub const NEGATE: &str = include_str!(concat!(env!("OUT_DIR"), "/negate.ptx"));

#[test]
fn each_file_gave_its_kernel() {
    assert!(FILL.contains(".entry fill(") && NEGATE.contains(".entry negate("));
}
