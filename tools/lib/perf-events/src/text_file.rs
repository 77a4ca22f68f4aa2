// SPDX-License-Identifier: GPL-2.0

//! Text files of /proc and /sys.

use std::{fs, io, path::Path};

/// Returns the text of `path` without trailing whitespace. An error includes the path.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    let text = fs::read_to_string(&path).map_err(add_path_to_error(path.as_ref()))?;
    Ok(text.trim_end().to_owned())
}

pub(crate) fn add_path_to_error(path: &Path) -> impl Fn(io::Error) -> io::Error + '_ {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
