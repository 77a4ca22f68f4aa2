// SPDX-License-Identifier: GPL-2.0

//! The files that `--heap` needs while the command runs.

use anyhow::{Context, Result};
use ibs_analyze::heap::{self, LogFile};
use nix::sys::memfd::{memfd_create, MFdFlags};
use std::path::{self, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{ffi::OsString, fs::File, io::Write, os::fd::AsRawFd, process};

pub struct HeapTrace {
    /// A memfd, which works where /tmp is mounted noexec and leaves no file behind.
    library: File,
    log: LogFile,
    log_path: PathBuf,
}

impl HeapTrace {
    pub fn start(data_path: &Path) -> Result<Self> {
        let log_id = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64;
        let name = heap::format_library_name(log_id);
        let mut library = File::from(memfd_create(name.as_str(), MFdFlags::MFD_CLOEXEC)?);
        library.write_all(heap::LIBRARY)?;
        let log_path = path::absolute(heap::get_log_path(data_path))?;
        let log = LogFile::create(&log_path, log_id, heap::MAX_LOG_SIZE)
            .with_context(|| format!("cannot create {log_path:?}"))?;
        Ok(Self {
            library,
            log,
            log_path,
        })
    }

    pub fn build_command_prefix(&self) -> impl Iterator<Item = OsString> {
        let library_path = format!("/proc/{}/fd/{}", process::id(), self.library.as_raw_fd());
        heap::build_command_prefix(library_path.as_ref(), &self.log_path).into_iter()
    }

    /// A failure leaves the log at its full size, where it is still readable.
    pub fn finish(self) {
        if let Err(error) = self.log.finish() {
            eprintln!("ibstool: cannot truncate {:?}: {error}", self.log_path);
        }
    }
}
