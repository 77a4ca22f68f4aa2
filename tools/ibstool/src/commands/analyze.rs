// SPDX-License-Identifier: GPL-2.0

//! `ibstool analyze`.

use crate::backup::{check_output_path, Backup};
use crate::output::{create_progress_bar, CommandOutput, Format};
use anyhow::{ensure, Context, Result};
use clap::Args;
use ibs_analyze::{analyze_file, heap, render_html, Report};
use std::fs;
use std::path::{self, Path, PathBuf};

/// Report what is slow in an IBS recording, and why
///
/// Reads any perf.data file with IBS samples. It needs neither perf nor an AMD CPU.
#[derive(Args)]
pub struct Options {
    /// The recording
    #[arg(default_value = "perf.data")]
    file: PathBuf,
    #[command(flatten)]
    report: ReportOptions,
}

#[derive(Args)]
pub struct ReportOptions {
    /// Also write the report as a self-contained HTML page; an existing FILE is renamed to FILE.N
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl CommandOutput for Report {}

/// Resolves the directory of `path`, which need not exist itself.
fn resolve_path(path: &Path) -> Option<PathBuf> {
    let path = path::absolute(path).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

impl ReportOptions {
    /// Fails before any long work if the page could not be written.
    pub fn validate(&self, data_path: &Path) -> Result<()> {
        let Some(html_path) = &self.html else {
            return Ok(());
        };
        check_output_path(html_path)?;
        let inputs = [data_path, &heap::get_log_path(data_path)].map(resolve_path);
        ensure!(
            !inputs.contains(&resolve_path(html_path)),
            "--html {html_path:?} is the recording; choose another name"
        );
        Ok(())
    }

    pub fn print_report(&self, report: &Report, format: Format) -> Result<bool> {
        // The page comes first, because a pager may close standard output early.
        if let Some(path) = &self.html {
            let page = render_html(report)?;
            Backup::create(&[path])?.keep();
            fs::write(path, page).with_context(|| format!("cannot write {path:?}"))?;
        }
        format.print(report)
    }
}

pub fn read_report(path: &Path) -> Result<Report> {
    analyze_file(path, &create_progress_bar("reading MiB", 0))
}

pub fn analyze(options: &Options, format: Format) -> Result<bool> {
    options.report.validate(&options.file)?;
    (options.report).print_report(&read_report(&options.file)?, format)
}
