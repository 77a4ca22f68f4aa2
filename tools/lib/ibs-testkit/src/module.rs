// SPDX-License-Identifier: GPL-2.0

//! Loading and unloading amd_ibs.ko.
//!
//! The calling thread makes the system calls itself, so that fault injection and per-task counters
//! apply to them.

use anyhow::{ensure, Context, Result};
use nix::kmod::{delete_module, finit_module, DeleteModuleFlags, ModuleInitFlags};
use std::fs::File;
use std::path::Path;

pub const NAME: &str = "amd_ibs";

/// The path of the module in the VM of `scripts/run-vm`.
pub const GUEST_PATH: &str = "/opt/amd_ibs/amd_ibs.ko";

const MODULE_INIT_COMPRESSED_FILE: u32 = 4;

pub fn is_loaded() -> bool {
    Path::new("/sys/module").join(NAME).exists()
}

pub fn ensure_not_loaded() -> Result<()> {
    ensure!(!is_loaded(), "{NAME} is loaded; boot with --driver c");
    Ok(())
}

pub fn unload() -> Result<()> {
    delete_module(c"amd_ibs", DeleteModuleFlags::O_NONBLOCK).context("cannot unload amd_ibs")
}

/// An open module file.
pub struct ModuleFile {
    file: File,
    flags: ModuleInitFlags,
}

impl ModuleFile {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let is_compressed = path
            .extension()
            .is_some_and(|extension| ["gz", "xz", "zst"].iter().any(|known| extension == *known));
        Ok(Self {
            file: File::open(path).with_context(|| format!("cannot read {path:?}"))?,
            flags: ModuleInitFlags::from_bits_retain(
                MODULE_INIT_COMPRESSED_FILE * u32::from(is_compressed),
            ),
        })
    }

    /// Loads the module. The source of an error is a [`nix::Error`].
    pub fn load(&self) -> Result<()> {
        finit_module(&self.file, c"", self.flags).context("cannot load amd_ibs")
    }

    /// Loads the module until the result is dropped.
    pub fn load_scoped(&self) -> Result<ModuleGuard> {
        self.load().map(|()| ModuleGuard(()))
    }
}

/// Unloads the module when it is dropped, and panics if that fails.
#[must_use]
pub struct ModuleGuard(());

impl Drop for ModuleGuard {
    fn drop(&mut self) {
        unload().expect("an event still holds a reference to the module");
    }
}
