// SPDX-License-Identifier: GPL-2.0

//! The kernel log.

use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;

pub struct KernelLog(BufReader<File>);

impl KernelLog {
    /// Opens the log at its end, so that only later messages are read.
    pub fn follow() -> Result<Self> {
        let mut options = File::options();
        let options = options.read(true).custom_flags(libc::O_NONBLOCK);
        let mut file = options.open("/dev/kmsg").context("/dev/kmsg")?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self(BufReader::new(file)))
    }

    /// Consumes the unread lines, and returns the number that contain `text`.
    pub fn count_lines(&mut self, text: &str) -> usize {
        let lines = (&mut self.0).lines().map_while(Result::ok);
        lines.filter(|line| line.contains(text)).count()
    }
}
