//! Compiling with the cache: the result itself if nothing has changed, or else with a precompiled header.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::inputs::{Inputs, Run};
use super::precompile::{Choice, Precompiler, decode_paths, encode_paths};
use super::prelude::{NEEDS_TEXTURES, WITHOUT_TEXTURES};
use super::search::{absolute, folder_of};
use super::session::{Preamble, Session, Source};
use super::setup::Setup;
use super::{Compiled, retry};
use crate::tools::Cache;
use crate::tools::cache::Key;
use crate::{ErrorKind, Result};

/// A file is compiled without the functions for textures, unless it names their types or has been found to need them.
pub fn compile(session: &Session, cache: &Cache, source: Source, fatbin: &[u8]) -> Result<Compiled> {
    let needs_textures = Key::default().with(NEEDS_TEXTURES).with_path(absolute(source.name().as_ref())).finish();
    let text = read(source).unwrap_or_default();
    let names_type = ["cudaTextureObject_t", "cudaSurfaceObject_t"]
        .iter()
        .any(|name| memchr::memmem::find(&text, name.as_bytes()).is_some());
    if !names_type && cache.get::<0>(needs_textures).is_none() {
        let mut clang = session.clang.clone();
        clang.arguments.push(WITHOUT_TEXTURES.into());
        let lean = Session::new(&clang, session.side, session.options, session.prelude, session.scratch);
        match compile_in(&lean, cache, source, fatbin) {
            Err(error) if error.message.contains(NEEDS_TEXTURES) => cache.insert(needs_textures, &[]),
            outcome => return outcome,
        }
    }
    compile_in(session, cache, source, fatbin)
}

fn compile_in(session: &Session, cache: &Cache, source: Source, fatbin: &[u8]) -> Result<Compiled> {
    let retry = |error| retry::after(error, session, source, fatbin);
    let Some((text, setup)) = read(source).zip(Setup::of(session, cache)) else {
        return session.compile(source, fatbin, None).or_else(retry);
    };
    let (path, folder) = match source {
        Source::File(path) => (Some(path), folder_of(path)),
        Source::Text { .. } => (None, Path::new("")),
    };
    let key = setup.key.clone().with("result").with_path(absolute(folder)).with_path(absolute(Path::new("")));
    let key = key.with(source.name()).with([u8::from(path.is_some())]).with(&text).with(fatbin).finish();
    if let Some([inputs, dependencies, log, bytes]) = cache.get(key)
        && Inputs::decode(&inputs).is_some_and(|inputs| inputs.are_unchanged())
    {
        let log = String::from_utf8_lossy(&log).into_owned();
        return Ok(Compiled { bytes, dependencies: decode_paths(&dependencies), log });
    }

    let precompiler = Precompiler { session, setup: &setup, cache };
    let Choice { header, failed } = precompiler.choose(&text, folder);
    let started = SystemTime::now();
    let mut attempt = None;
    if let Some((header, covered)) = &header {
        match session.compile(source, fatbin, Some(Preamble { path: &header.path, covered: *covered })) {
            Ok(compiled) => {
                let lists = [&Vec::from_iter(path.map(Path::to_owned)), &header.dependencies, &compiled.dependencies];
                let log = header.log.replace("<stdin>", &source.name()) + &compiled.log;
                attempt =
                    Some((Compiled { bytes: compiled.bytes, dependencies: union(lists), log }, header.inputs.clone()));
            }
            Err(error) if error.kind == ErrorKind::Cancelled || error.message.contains(NEEDS_TEXTURES) => {
                return Err(error);
            }
            // The header may be at fault. If the source is, its errors read better without one.
            Err(_) => {}
        }
    }
    let (compiled, known_inputs) = match attempt {
        Some(success) => success,
        None => {
            let outcome = session.compile(source, fatbin, None);
            if let (Ok(_), Some((header, _))) = (&outcome, &header) {
                cache.remove(header.key);
            }
            (outcome.or_else(retry)?, Inputs::default())
        }
    };
    // The source is sound, so what could not be precompiled now could not be the next time.
    precompiler.reject(&failed);

    let headers: Vec<_> = compiled.dependencies.iter().filter(|header| Some(&***header) != path).cloned().collect();
    let run =
        Run { started, search: &setup.search, main: (&text, folder), headers: &headers, prelude: session.prelude };
    if let Some(inputs) = known_inputs.extended(&run).as_ref().and_then(Inputs::encode)
        && read(source).is_some_and(|now| now == text)
    {
        cache.insert(key, &[&inputs, &encode_paths(&compiled.dependencies), compiled.log.as_bytes(), &compiled.bytes]);
    }
    Ok(compiled)
}

/// A pipe could be read only once.
fn read(source: Source) -> Option<Vec<u8>> {
    match source {
        Source::File(path) if path.is_file() => fs::read(path).ok(),
        Source::File(_) => None,
        Source::Text { text, .. } => Some(text.to_vec()),
    }
}

/// Each file under its first spelling. Clang lists those of a precompiled header by their absolute paths.
fn union(lists: [&Vec<PathBuf>; 3]) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    lists.into_iter().flatten().filter(|path| seen.insert(absolute(path))).cloned().collect()
}
