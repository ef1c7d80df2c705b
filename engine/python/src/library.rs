//! A library that an engine holds for as long as Python holds this.

use std::sync::Arc;

use heddle::{Engine, LibraryId};
use pyo3::prelude::*;

#[pyclass(frozen)]
pub struct Library {
    pub id: LibraryId,
    pub engine: Arc<Engine>,
}

impl Drop for Library {
    fn drop(&mut self) {
        self.engine.remove_library(self.id);
    }
}
