// SPDX-License-Identifier: GPL-2.0

//! The manual page and the shell completions, generated from the argument definitions.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use std::io::{self, Write};

/// Prints one page for all the subcommands, where `clap_mangen` would make one for each.
pub fn print_man_page(command: Command) -> Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;

    for subcommand in command.get_subcommands().filter(|c| !c.is_hide_set()) {
        let man = Man::new(subcommand.clone());
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        let title = subcommand.get_name().to_uppercase();
        let sections = String::from_utf8(sections)?.replace(".SH ", ".SS ");
        write!(page, ".SH \"IBSTOOL {title}\"\n{sections}")?;
    }
    let status = command.get_after_help().unwrap_or_default();
    writeln!(page, ".SH \"EXIT STATUS\"\n{status}")?;
    writeln!(page, ".SH \"SEE ALSO\"\n.BR perf\\-amd\\-ibs (1)")?;
    Ok(io::stdout().write_all(&page)?)
}

pub fn print_completions(mut command: Command, shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "ibstool", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
