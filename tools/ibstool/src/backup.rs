// SPDX-License-Identifier: GPL-2.0

//! Moves existing files out of the way of new ones.
//!
//! perf keeps one earlier recording as FILE.old, and overwrites that on the next run.

use anyhow::{ensure, Context, Result};
use nix::unistd::{access, AccessFlags};
use std::fs;
use std::path::{self, Path, PathBuf};

/// Fails unless a regular file can be created at `path`.
pub fn check_output_path(path: &Path) -> Result<()> {
    ensure!(
        !path.exists() || path.is_file(),
        "cannot write {path:?}: it exists and is not a regular file"
    );
    let absolute_path = path::absolute(path)?;
    let directory = absolute_path.parent().unwrap_or(&absolute_path);
    access(directory, AccessFlags::W_OK).with_context(|| format!("cannot write {path:?}"))
}

fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The original and the new path of each renamed file.
#[must_use]
pub struct Backup(Vec<(PathBuf, PathBuf)>);

impl Backup {
    /// Renames FILE, the first of `paths`, to FILE.N with the lowest unused N. Each other path is
    /// FILE.SUFFIX, and becomes FILE.N.SUFFIX.
    pub fn create(paths: &[&Path]) -> Result<Self> {
        let add_number = |index: usize, number: u32| {
            let mut name = paths[0].as_os_str().to_owned();
            name.push(format!(".{number}"));
            if let Some(suffix) = paths[index].extension().filter(|_| index > 0) {
                name.extend([".".as_ref(), suffix]);
            }
            PathBuf::from(name)
        };
        let is_unused = |&number: &u32| (0..paths.len()).all(|i| !is_taken(&add_number(i, number)));
        let number = (1..).find(is_unused).context("no backup name is unused")?;
        let mut renamed = Vec::new();
        for (index, &path) in paths.iter().enumerate().filter(|(_, path)| is_taken(path)) {
            let new_path = add_number(index, number);
            fs::rename(path, &new_path).with_context(|| format!("cannot rename {path:?}"))?;
            renamed.push((path.into(), new_path));
        }
        Ok(Self(renamed))
    }

    /// Tells the user where the files are now.
    pub fn keep(self) {
        for (path, new_path) in self.0 {
            eprintln!("ibstool: the previous {path:?} is now {new_path:?}");
        }
    }

    pub fn restore(self) -> Result<()> {
        self.0.iter().try_for_each(|(path, new_path)| {
            fs::rename(new_path, path).with_context(|| format!("cannot rename {new_path:?} back"))
        })
    }
}
