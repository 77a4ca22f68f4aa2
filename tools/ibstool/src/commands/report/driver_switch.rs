// SPDX-License-Identifier: GPL-2.0

//! Switches between amd_ibs and the built-in driver.

use anyhow::{ensure, Context, Result};
use ibs_testkit::module::{self, ModuleFile, NAME};
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// Holds the module of `--module`. `None` stands for the installed module.
pub struct DriverSwitch(Option<ModuleFile>);

/// Runs a kmod tool in its own process group, so that Ctrl-C does not kill it. Returns its output.
fn run_kmod_tool(tool: &str, arguments: &[&OsStr]) -> Result<String> {
    let output = Command::new(tool).args(arguments).process_group(0).output();
    let output = output.with_context(|| format!("cannot run {tool}, which comes with kmod"))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn check_module_name(path_or_name: &OsStr) -> Result<()> {
    let name = run_kmod_tool("modinfo", &["--field=name".as_ref(), path_or_name]);
    let name = name.context("install amd_ibs.ko, or name it with --module")?;
    ensure!(name == NAME, "that module is '{name}', not {NAME}");
    Ok(())
}

impl DriverSwitch {
    pub fn new(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self(None));
        };
        let file = ModuleFile::open(path)?;
        check_module_name(path.canonicalize()?.as_os_str())?;
        Ok(Self(Some(file)))
    }

    /// Loads the module if it is not loaded. Otherwise unloads it, unless it cannot be loaded again.
    pub fn toggle_driver(&self) -> Result<()> {
        if self.0.is_none() {
            check_module_name(NAME.as_ref())?;
        }
        match &self.0 {
            _ if module::is_loaded() => module::unload(),
            Some(file) => file.load(),
            None => run_kmod_tool("modprobe", &[NAME.as_ref()]).map(drop),
        }
    }
}
