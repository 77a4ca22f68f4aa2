// SPDX-License-Identifier: GPL-2.0

//! Reads all sysfs files of both PMUs.

use anyhow::Result;
use ibs_testkit::cpu::Unit;
use std::collections::BTreeMap;
use std::{fs, os::unix::fs::PermissionsExt, path::Path};

/// The mode and the text of each file, by its path. A directory or a symlink has no text.
pub type SysfsSnapshot = BTreeMap<String, (u32, String)>;

const DEVICES: &str = "/sys/bus/event_source/devices";

pub fn read_sysfs() -> Result<SysfsSnapshot> {
    let mut files = SysfsSnapshot::new();
    for pmu in [Unit::Fetch, Unit::Op].map(Unit::pmu_name) {
        if Path::new(DEVICES).join(pmu).exists() {
            read_directory(pmu, &mut files)?;
        }
    }
    Ok(files)
}

fn read_directory(directory: &str, files: &mut SysfsSnapshot) -> Result<()> {
    for entry in fs::read_dir(Path::new(DEVICES).join(directory))? {
        let entry = entry?;
        let path = format!("{directory}/{}", entry.file_name().to_string_lossy());
        let metadata = entry.metadata()?;
        let mut text = String::new();
        if metadata.is_file() {
            text = fs::read_to_string(entry.path())?;
        } else if metadata.is_dir() && entry.file_name() != "power" {
            read_directory(&path, files)?;
        }
        files.insert(path, (metadata.permissions().mode(), text));
    }
    Ok(())
}
