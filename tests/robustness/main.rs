//! That Heddle survives any input and any mishap, and the tools for when it goes wrong.

#[cfg(unix)]
mod claims;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod html;
mod limits;
mod names;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod outputs;
#[cfg(target_os = "linux")]
mod signals;
