// SPDX-License-Identifier: GPL-2.0

//! The files that the recorded processes mapped.

use crate::interner::Interner;
use crate::symbols::{Elf, FileId};
use anyhow::{Error, Result};
use std::cell::OnceCell;

#[derive(Default)]
pub struct Files(Interner<FileId, OnceCell<Result<Elf>>>);

impl Files {
    pub fn intern(&mut self, id: &FileId) -> u32 {
        self.0.intern(id)
    }

    pub fn id(&self, file: u32) -> &FileId {
        self.0.key(file)
    }

    pub fn base_name(&self, file: u32) -> String {
        let path = &self.id(file).path;
        let name = path.file_name().unwrap_or(path.as_os_str());
        name.to_string_lossy().into()
    }

    /// Reads the file on the first call.
    pub fn load_elf(&self, file: u32) -> Result<&Elf, &Error> {
        let result = self.0.value(file).get_or_init(|| Elf::load(self.id(file)));
        result.as_ref()
    }
}
