//! `--cache`: PTX and cubins, kept by all that decides them.
//!
//! An entry is one file, named by the hash of that, which is written aside and renamed into place. It starts with a
//! checksum of its name and its contents, so one that is damaged or misplaced is a miss. Nothing is locked: processes
//! that race write the same bytes. Each of sixteen folders holds a sixteenth of the limit, so that making room means
//! listing only that one.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use blake3::{Hash, Hasher};
use heddle::tools::Ptxas;
use heddle::{Input, Options, Output, Result, Target, Unit};

use crate::{files, interrupts, report};

const SHARDS: usize = 16;
/// A temporary file of this age was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

pub struct Cache {
    folder: PathBuf,
    shard_limit: u64,
    /// This build of Heddle with its libdevice, and ptxas with its arguments.
    compiler: Hash,
    assembler: Hash,
    /// The hits and the misses, for modules and for cubins.
    tallies: [[AtomicU64; 2]; 2],
    /// The bytes that each folder has gained since room was last made in it.
    added: [AtomicU64; SHARDS],
    has_warned: AtomicBool,
}

fn hash<'p>(parts: impl IntoIterator<Item = &'p [u8]>) -> Hash {
    let mut hasher = Hasher::new();
    parts.into_iter().for_each(|part| _ = hasher.update(&(part.len() as u64).to_le_bytes()).update(part));
    hasher.finalize()
}

fn encode<'p>(parts: impl IntoIterator<Item = &'p [u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    bytes
}

fn decode(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let part;
        (part, bytes) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        Some(part)
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Cache {
    pub fn open(folder: &Path, size: u64, libdevice: Option<&Input>, ptxas: Option<&Ptxas>) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|error| files::failure("make", folder, &error))?;
        // Two builds of one version may differ. The link leads to this one even after another has taken its name.
        let program = fs::metadata("/proc/self/exe").or_else(|_| fs::metadata(std::env::current_exe()?));
        let program = program.map(|file| (file.len(), file.modified().ok()));
        let build = format!("heddle {} {:?}", env!("CARGO_PKG_VERSION"), program.ok());
        let assembler = ptxas.map(|ptxas| -> Result<_> {
            let version = interrupts::put_off(|| ptxas.version())?;
            Ok(format!("ptxas {version} {:?} {:?}", ptxas.contraction, ptxas.arguments))
        });
        Ok(Self {
            folder: folder.to_owned(),
            shard_limit: size / SHARDS as u64,
            compiler: hash([build.as_bytes()].into_iter().chain(libdevice.map(Input::bytes))),
            assembler: hash(assembler.transpose()?.as_deref().map(str::as_bytes)),
            tallies: Default::default(),
            added: Default::default(),
            has_warned: AtomicBool::new(false),
        })
    }

    /// What `compile` gives for these inputs. From an entry, that is only the text and the units.
    pub fn module(&self, inputs: &[Input], options: &Options, compile: impl Fn() -> Result<Output>) -> Result<Output> {
        let Options { time_passes, stats, remarks, .. } = *options;
        if time_passes || stats || remarks || options.bisect.is_some() || !options.print_after.is_empty() {
            return compile();
        }
        let described = format!("{:?}", Options { libraries: Vec::new(), ..options.clone() });
        let key =
            hash([self.compiler.as_bytes(), described.as_bytes()].into_iter().chain(inputs.iter().map(Input::bytes)));
        if let Some(entry) = self.find(key, &self.tallies[0]) {
            let (mut parts, mut output) = (decode(&entry), Output::default());
            output.text = parts.next().map(text).unwrap_or_default();
            while let (Some(ptx), Some(kernels), Some(variables)) = (parts.next(), parts.next(), parts.next()) {
                let (mut unit, names) = (Unit::default(), |list| decode(list).map(text).collect());
                (unit.text, unit.kernels, unit.variables) = (text(ptx), names(kernels), names(variables));
                output.units.push(unit);
            }
            return Ok(output);
        }
        let (output, names) = (compile()?, |list: &[String]| encode(list.iter().map(String::as_bytes)));
        let units =
            output.units.iter().map(|it| encode([it.text.as_bytes(), &names(&it.kernels), &names(&it.variables)]));
        self.store(key, &[encode([output.text.as_bytes()])].into_iter().chain(units).collect::<Vec<_>>().concat());
        Ok(output)
    }

    /// The cubin and the log that `assemble` gives for this PTX.
    pub fn cubin(
        &self,
        ptx: &str,
        target: Target,
        assemble: impl Fn() -> Result<(Vec<u8>, String)>,
    ) -> Result<(Vec<u8>, String)> {
        let key = hash([self.assembler.as_bytes(), target.to_string().as_bytes(), ptx.as_bytes()]);
        if let Some(entry) = self.find(key, &self.tallies[1])
            && let [cubin, log] = decode(&entry).collect::<Vec<_>>()[..]
        {
            return Ok((cubin.to_vec(), text(log)));
        }
        assemble().inspect(|(cubin, log)| self.store(key, &encode([cubin, log.as_bytes()])))
    }

    fn shard(&self, index: usize) -> PathBuf {
        self.folder.join(format!("{index:x}"))
    }

    fn place(&self, key: Hash) -> (usize, PathBuf) {
        let index = usize::from(key.as_bytes()[0]) % SHARDS;
        (index, self.shard(index).join(key.to_hex()))
    }

    fn find(&self, key: Hash, [hits, misses]: &[AtomicU64; 2]) -> Option<Vec<u8>> {
        let read = || {
            let (mut file, mut checksum, mut entry) = (File::open(self.place(key).1).ok()?, [0; 32], Vec::new());
            file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut entry)).ok()?;
            // The time says which entries were used last. A cache that is read-only works without it.
            let _ = file.set_modified(SystemTime::now());
            (hash([key.as_bytes(), &entry[..]]) == checksum).then_some(entry)
        };
        let entry = read();
        if entry.is_some() { hits } else { misses }.fetch_add(1, Relaxed);
        entry
    }

    /// A failure to store is no failure to compile.
    fn store(&self, key: Hash, entry: &[u8]) {
        let ((shard, path), file) = (self.place(key), [hash([key.as_bytes(), entry]).as_bytes(), entry].concat());
        if file.len() as u64 > self.shard_limit {
            return;
        }
        let _ = fs::create_dir(self.shard(shard));
        if let Err(error) = files::write(&path, &file)
            && !self.has_warned.swap(true, Relaxed)
        {
            report::say(&format!("warning: the cache is not filled: {error}\n"));
        }
        if self.added[shard].fetch_add(file.len() as u64, Relaxed) > self.shard_limit / 4 {
            self.make_room(shard);
        }
    }

    /// Removes the entries that were used least recently. It touches no file that a cache did not write.
    fn make_room(&self, shard: usize) {
        self.added[shard].store(0, Relaxed);
        let mut entries = Vec::new();
        for file in fs::read_dir(self.shard(shard)).into_iter().flatten().flatten() {
            let Ok((time, size)) = file.metadata().and_then(|it| Ok((it.modified()?, it.len()))) else { continue };
            let name = file.file_name();
            if Hash::from_hex(name.as_encoded_bytes()).is_ok() {
                entries.push((time, size, file.path()));
            } else if files::is_temporary(&name) && time.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(file.path());
            }
        }
        entries.sort_unstable();
        let mut total = 0;
        for (_, size, path) in entries.iter().rev() {
            total += size;
            if total > self.shard_limit {
                let _ = fs::remove_file(path);
            }
        }
    }

    pub fn summary(&self) -> String {
        let part = |(what, [hits, misses]): (&str, &[AtomicU64; 2])| {
            let (hits, misses) = (hits.load(Relaxed), misses.load(Relaxed));
            (hits + misses > 0).then(|| format!("{what} {hits} hit, {misses} missed"))
        };
        let parts: Vec<_> = ["modules", "cubins"].into_iter().zip(&self.tallies).filter_map(part).collect();
        if parts.is_empty() { String::new() } else { format!("cache: {}\n", parts.join("; ")) }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        (0..SHARDS).filter(|&shard| self.added[shard].load(Relaxed) > 0).for_each(|shard| self.make_room(shard));
    }
}
