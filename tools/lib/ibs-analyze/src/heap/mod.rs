// SPDX-License-Identifier: GPL-2.0

//! Allocation tracing: a preload library, and the log that it writes beside the perf.data file.

mod log;

pub(crate) use log::{HeapEvent, LogReader};
pub use log::{LogFile, MAX_LOG_SIZE};

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The shared object built from preload.c.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// The name of the memfd that holds [`LIBRARY`] is this prefix and the ID of the log.
const LIBRARY_PREFIX: &str = "ibstool-heap-";

const SCRIPT: &str = r#"export LD_PRELOAD="$1${LD_PRELOAD:+:$LD_PRELOAD}" IBSTOOL_HEAP_LOG="$2"; shift 2; exec "$@""#;

/// Returns the path of the heap log that belongs to the perf.data file at `data_path`.
pub fn get_log_path(data_path: &Path) -> PathBuf {
    let mut path = data_path.as_os_str().to_owned();
    path.push(".heap");
    path.into()
}

/// perf records the name in each mapping of the library, which ties the recording to one log.
pub fn format_library_name(log_id: u64) -> String {
    format!("{LIBRARY_PREFIX}{log_id}")
}

/// Returns the ID of the log, if the mapped file at `path` is the library.
pub(crate) fn parse_library_path(path: &Path) -> Option<u64> {
    let (_, suffix) = path.file_name()?.to_str()?.split_once(LIBRARY_PREFIX)?;
    suffix.trim_end_matches(" (deleted)").parse().ok()
}

/// Returns a command prefix that loads the library into the command, but not into perf.
pub fn build_command_prefix(library: &Path, log: &Path) -> [OsString; 6] {
    let [shell, option, script, name] = ["/bin/sh", "-c", SCRIPT, "ibstool"].map(Into::into);
    [shell, option, script, name, library.into(), log.into()]
}

/// Returns `command` without that prefix.
pub(crate) fn strip_command_prefix<'a>(command: &'a [&'a str]) -> &'a [&'a str] {
    match command {
        [_, "-c", SCRIPT, _, _, _, command @ ..] => command,
        _ => command,
    }
}
