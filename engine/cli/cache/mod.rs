//! `--cache`: PTX and cubins, keyed by a hash of all that decides them.
//!
//! An entry is a list of byte strings, each after its length in eight bytes. A module's entry has its text and
//! Heddle's own cubin or nothing, and then for each unit those two, the list of kernels and the list of variables. That
//! of a cubin from ptxas has the cubin and the log.

mod store;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use blake3::Hash;
use heddle::tools::Ptxas;
use heddle::{Input, Options, Output, Result, Target, Unit};

use crate::interrupts;
use store::{Store, hash};

pub struct Cache {
    store: Store,
    /// This build of Heddle with its libdevice.
    compiler: Hash,
    /// ptxas with its arguments.
    assembler: Hash,
    modules: Lookups,
    cubins: Lookups,
}

#[derive(Default)]
struct Lookups {
    hits: AtomicU64,
    misses: AtomicU64,
}

/// What ptxas gave.
pub struct Cubin {
    pub bytes: Vec<u8>,
    pub log: String,
}

impl Cache {
    pub fn open(folder: &Path, size: u64, libdevice: Option<&Input>, ptxas: Option<&Ptxas>) -> Result<Self> {
        let store = Store::open(folder, size)?;
        let build = describe_build();
        let assembler = ptxas.map(describe_assembler).transpose()?;
        Ok(Self {
            store,
            compiler: hash([build.as_bytes()].into_iter().chain(libdevice.map(Input::bytes))),
            assembler: hash(assembler.as_deref().map(str::as_bytes)),
            modules: Lookups::default(),
            cubins: Lookups::default(),
        })
    }

    /// What `compile` gives for these inputs. From an entry, that is only the text, the cubin and the units.
    pub fn module(&self, inputs: &[Input], options: &Options, compile: impl Fn() -> Result<Output>) -> Result<Output> {
        let wants_report = options.time_passes || options.stats || options.remarks;
        let wants_log = options.bisect.is_some() || !options.print_after.is_empty();
        if wants_report || wants_log {
            return compile();
        }
        let described = format!("{:?}", Options { libraries: Vec::new(), ..options.clone() });
        let settings = [self.compiler.as_bytes(), described.as_bytes()];
        let key = hash(settings.into_iter().chain(inputs.iter().map(Input::bytes)));
        if let Some(entry) = self.look_up(key, &self.modules) {
            return Ok(decode_module(&entry));
        }
        let output = compile()?;
        self.store.insert(key, &encode_module(&output));
        Ok(output)
    }

    /// What `assemble` gives for this PTX.
    pub fn cubin(&self, ptx: &str, target: Target, assemble: impl Fn() -> Result<Cubin>) -> Result<Cubin> {
        let key = hash([self.assembler.as_bytes(), target.to_string().as_bytes(), ptx.as_bytes()]);
        if let Some(entry) = self.look_up(key, &self.cubins)
            && let [bytes, log] = decode(&entry)[..]
        {
            return Ok(Cubin { bytes: bytes.to_vec(), log: to_string(log) });
        }
        let cubin = assemble()?;
        self.store.insert(key, &encode([&cubin.bytes, cubin.log.as_bytes()]));
        Ok(cubin)
    }

    fn look_up(&self, key: Hash, lookups: &Lookups) -> Option<Vec<u8>> {
        let entry = self.store.get(key);
        let counter = if entry.is_some() { &lookups.hits } else { &lookups.misses };
        counter.fetch_add(1, Relaxed);
        entry
    }

    pub fn summary(&self) -> String {
        let mut parts = Vec::new();
        for (what, lookups) in [("modules", &self.modules), ("cubins", &self.cubins)] {
            let hits = lookups.hits.load(Relaxed);
            let misses = lookups.misses.load(Relaxed);
            if hits + misses > 0 {
                parts.push(format!("{what} {hits} hit, {misses} missed"));
            }
        }
        if parts.is_empty() { String::new() } else { format!("cache: {}\n", parts.join("; ")) }
    }
}

/// Two builds of one version may differ, so the program's size and time count too.
fn describe_build() -> String {
    // The link leads to this program even after another has taken its name.
    let program = fs::metadata("/proc/self/exe").or_else(|_| fs::metadata(std::env::current_exe()?));
    let stamp = program.ok().map(|file| (file.len(), file.modified().ok()));
    format!("heddle {} {stamp:?}", env!("CARGO_PKG_VERSION"))
}

fn describe_assembler(ptxas: &Ptxas) -> Result<String> {
    let version = interrupts::defer_during(|| ptxas.version())?;
    Ok(format!("ptxas {version} {:?} {:?}", ptxas.contraction, ptxas.arguments))
}

fn encode_module(output: &Output) -> Vec<u8> {
    let mut entry = encode([output.text.as_bytes(), output.cubin.as_deref().unwrap_or_default()]);
    for unit in &output.units {
        let kernels = encode(unit.kernels.iter().map(String::as_bytes));
        let variables = encode(unit.variables.iter().map(String::as_bytes));
        entry.extend(encode([unit.text.as_bytes(), unit.cubin.as_deref().unwrap_or_default(), &kernels, &variables]));
    }
    entry
}

fn decode_module(entry: &[u8]) -> Output {
    let mut output = Output::default();
    let parts = decode(entry);
    let [text, cubin, units @ ..] = &parts[..] else { return output };
    let to_cubin = |bytes: &[u8]| (!bytes.is_empty()).then(|| bytes.to_vec());
    output.text = to_string(text);
    output.cubin = to_cubin(cubin);
    for [text, cubin, kernels, variables] in units.as_chunks().0 {
        let mut unit = Unit::default();
        unit.text = to_string(text);
        unit.cubin = to_cubin(cubin);
        unit.kernels = decode(kernels).into_iter().map(to_string).collect();
        unit.variables = decode(variables).into_iter().map(to_string).collect();
        output.units.push(unit);
    }
    output
}

fn encode<'p>(parts: impl IntoIterator<Item = &'p [u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    bytes
}

fn decode(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk()
        && let Some((part, rest)) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)
    {
        parts.push(part);
        bytes = rest;
    }
    parts
}

fn to_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
