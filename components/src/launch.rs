//! A launch that the user states, so that kernels can be compiled for it alone.

use std::str::FromStr;

/// What is known of how a kernel will be launched.
///
/// Another launch fails: the driver refuses another block size, and another grid or argument traps at entry.
/// As text it reads `[KERNEL:]block=X[xY[xZ]],grid=X[xY[xZ]],argN=VALUE,unchecked`, with each part optional.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel that it is for. Without one it is for each kernel that no other launch names.
    pub kernel: Option<String>,
    /// The threads in a block.
    pub block: Option<[u32; 3]>,
    /// The blocks in the grid.
    pub grid: Option<[u32; 3]>,
    /// Scalar arguments, each as its index from 0 and a decimal number.
    pub arguments: Vec<(usize, String)>,
    /// Leave out the checks at entry. Another grid or argument then gives wrong results.
    pub unchecked: bool,
}

impl Launch {
    /// Says what no GPU could launch.
    pub fn check(&self) -> Result<(), String> {
        let fits = |extents: [u32; 3], most: [u32; 3]| {
            extents.iter().zip(most).all(|(&extent, most)| (1..=most).contains(&extent))
        };
        if self.block.is_some_and(|block| !fits(block, [1024, 1024, 64]) || block.iter().product::<u32>() > 1024) {
            return Err("a block has from 1 to 1024 threads, and at most 64 along z".to_owned());
        }
        if self.grid.is_some_and(|grid| !fits(grid, [i32::MAX as u32, 65535, 65535])) {
            return Err("a grid has from 1 to 2147483647 blocks along x, and to 65535 along y and z".to_owned());
        }
        Ok(())
    }
}

impl FromStr for Launch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kernel, parts) =
            text.rsplit_once(':').map_or((None, text), |(kernel, parts)| (Some(kernel.to_owned()), parts));
        let mut launch = Self { kernel, ..Self::default() };
        for part in parts.split(',') {
            let unknown = || format!("`{part}` is none of block=X[xY[xZ]], grid=X[xY[xZ]], argN=VALUE and unchecked");
            match part.split_once('=') {
                Some(("block", value)) => launch.block = Some(extents(value).ok_or_else(unknown)?),
                Some(("grid", value)) => launch.grid = Some(extents(value).ok_or_else(unknown)?),
                Some((name, value)) => {
                    let index = name.strip_prefix("arg").and_then(|index| index.parse().ok()).ok_or_else(unknown)?;
                    launch.arguments.push((index, value.to_owned()));
                }
                None if part == "unchecked" => launch.unchecked = true,
                None => return Err(unknown()),
            }
        }
        launch.check().map(|()| launch)
    }
}

fn extents(text: &str) -> Option<[u32; 3]> {
    let mut extents = [1; 3];
    for (axis, number) in text.split('x').enumerate() {
        *extents.get_mut(axis)? = number.parse().ok()?;
    }
    Some(extents)
}
