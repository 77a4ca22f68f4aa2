// SPDX-License-Identifier: GPL-2.0

//! Temporary changes of sysctls and sysfs files.

use crate::text_file::{add_path_to_error, read_text};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Restores the previous value of a file of /proc/sys or /sys when it is dropped.
#[must_use]
pub struct SysctlGuard {
    path: PathBuf,
    previous_value: Option<String>,
}

impl SysctlGuard {
    /// The name of the sysctl that limits the rate of samples.
    pub const MAX_SAMPLE_RATE: &str = "perf_event_max_sample_rate";

    /// Saves the current value without changing it, for a value that the kernel itself may change.
    pub fn preserve(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        let previous_value = Some(read_text(&path)?);
        Ok(Self {
            path,
            previous_value,
        })
    }

    pub fn set(path: impl Into<PathBuf>, value: impl ToString) -> io::Result<Self> {
        let guard = Self::preserve(path)?;
        write_value(&guard.path, &value.to_string())?;
        Ok(guard)
    }

    /// Sets `kernel.NAME`.
    pub fn set_kernel(name: &str, value: impl ToString) -> io::Result<Self> {
        Self::set(sysctl_path(name), value)
    }

    /// Restores the previous value now, so that the caller can handle an error.
    pub fn restore(&mut self) -> io::Result<()> {
        let Some(value) = self.previous_value.take() else {
            return Ok(());
        };
        write_value(&self.path, &value).map_err(|error| {
            let message = format!("cannot restore {} to {value}: {error}", self.path.display());
            io::Error::new(error.kind(), message)
        })
    }
}

impl Drop for SysctlGuard {
    fn drop(&mut self) {
        if let Err(error) = self.restore() {
            eprintln!("{error}");
        }
    }
}

/// The path of `kernel.NAME`.
pub fn sysctl_path(name: &str) -> PathBuf {
    Path::new("/proc/sys/kernel").join(name)
}

fn write_value(path: &Path, value: &str) -> io::Result<()> {
    if read_text(path)? == value {
        return Ok(());
    }
    // The kernel rejects a new rate while `perf_cpu_time_max_percent` is 0 or 100.
    let cpu_time_limit = path
        .ends_with(SysctlGuard::MAX_SAMPLE_RATE)
        .then(|| SysctlGuard::set_kernel("perf_cpu_time_max_percent", 99));
    let cpu_time_limit = cpu_time_limit.transpose()?;
    fs::write(path, value).map_err(add_path_to_error(path))?;
    cpu_time_limit.map_or(Ok(()), |mut cpu_time_limit| cpu_time_limit.restore())
}
