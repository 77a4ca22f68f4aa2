// SPDX-License-Identifier: GPL-2.0

//! The tables and the profiles.

use crate::derived::{compute_load_fraction, Figure};
use crate::scenario::Driver;
use crate::summary::{Column, PathCosts, Row};
use crate::vm::VmRun;
use rustc_demangle::demangle;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{Result, Write};

/// Formats `rust / c`, or `-` if either is missing.
pub fn format_ratio(rust: Option<f64>, c: Option<f64>) -> String {
    let both = rust.zip(c.filter(|&c| c > 0.0));
    both.map_or("-".into(), |(rust, c)| format!("{:.3}", rust / c))
}

/// For each column: its title, its value, the number of decimals, and whether it has a ratio.
const COLUMNS: [(&str, Column, usize, bool); 7] = [
    ("whole NMI", |row| row.whole, 0, true),
    ("above floor", |row| row.above_floor, 0, true),
    ("driver", |row| row.driver, 0, true),
    ("reads", |row| row.reads, 1, false),
    ("writes", |row| row.writes, 1, false),
    ("stack", |row| row.stack as f64, 0, false),
    ("with core", |row| row.whole_stack as f64, 0, false),
];

/// The number of leading columns that the manual shows.
pub const SHORT_COLUMN_COUNT: usize = 5;
pub const ALL_COLUMN_COUNT: usize = COLUMNS.len();

fn write_line(out: &mut String, name: &str, cells: &[[String; 3]]) -> Result {
    write!(out, "{name:30}")?;
    for ([rust, c, ratio], (.., has_ratio)) in cells.iter().zip(COLUMNS) {
        write!(out, " {rust:>5} {c:>4}")?;
        if has_ratio {
            write!(out, " {ratio:>5}")?;
        }
    }
    writeln!(out)
}

pub fn write_table(
    out: &mut String,
    vm_run: &VmRun,
    rows: &[&Row<'_>],
    column_count: usize,
) -> Result {
    write!(out, "{:30}", vm_run.cpu)?;
    for &(title, .., has_ratio) in &COLUMNS[..column_count] {
        write!(out, "{title:>0$}", if has_ratio { 17 } else { 11 })?;
    }
    writeln!(out)?;
    write_line(
        out,
        "",
        &COLUMNS.map(|_| ["ours", "C", "ratio"].map(String::from))[..column_count],
    )?;
    for row in rows {
        let summaries = [Driver::Rust, Driver::C].map(|driver| row.summary(driver));
        let cells = COLUMNS.map(|(_, get_value, decimals, has_ratio)| {
            let [rust, c] =
                summaries.map(|s| s.map(get_value).filter(|&value| value > 0.0 || !has_ratio));
            let text = |value: Option<f64>| value.map_or("-".into(), |v| format!("{v:.decimals$}"));
            [text(rust), text(c), format_ratio(rust, c)]
        });
        write_line(out, &row.name, &cells[..column_count])?;
    }
    if let Some(fraction) = compute_load_fraction(vm_run) {
        writeln!(
            out,
            "In the awk loop, {:.0}% of the tagged ops are loads.",
            100.0 * fraction
        )?;
    }
    writeln!(out)
}

/// Writes the guest's own measurements and the `derived` figures.
pub fn write_figures(out: &mut String, vm_run: &VmRun, derived: &[Figure]) -> Result {
    let mut figures: BTreeMap<_, [String; 2]> = BTreeMap::new();
    for (name, driver, value) in &vm_run.figures {
        let cells = figures
            .entry(name.as_str())
            .or_insert(["-", "-"].map(String::from));
        cells[*driver as usize] = value.to_string();
    }
    for figure in derived.iter().filter(|figure| figure.values != [None; 2]) {
        let cells = figure
            .values
            .map(|value| value.map_or("-".into(), |value| format!("{value:.0}")));
        figures.insert(figure.description, cells);
    }
    if !figures.is_empty() {
        writeln!(out, "{:56}{:>10}{:>10}", vm_run.cpu, "ours", "C")?;
        for (name, [rust, c]) in figures {
            writeln!(out, "{name:56}{rust:>10}{c:>10}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Profile {
    /// Instructions by function, the driver's and then the rest
    Functions,
    /// How often each of the driver's instructions ran, with its assembly
    Instructions,
}

/// Returns the mean execution count of each address per NMI or operation. `in_driver` selects the
/// instructions that are charged to the driver, or all the others.
fn count_executions(
    vm_run: &VmRun,
    path_costs: &PathCosts<'_>,
    in_driver: bool,
) -> BTreeMap<u64, f64> {
    let mut counts = BTreeMap::new();
    let ranges = path_costs.costs.iter().flat_map(|cost| &cost.path);
    for range in ranges.filter(|range| range.in_driver == in_driver) {
        let mut address = range.address;
        for _ in 0..range.instructions {
            *counts.entry(address).or_default() += 1.0 / path_costs.count as f64;
            address += vm_run
                .listing
                .get(&address)
                .map_or(0, |(length, _)| *length);
        }
    }
    counts
}

/// Profiles omit entries with a lower mean execution count, as noise.
const MIN_EXECUTION_COUNT: f64 = 0.05;

fn write_function_profile(out: &mut String, vm_run: &VmRun, path_costs: &PathCosts<'_>) -> Result {
    for (in_driver, title) in [(true, "the driver"), (false, "the rest")] {
        let mut totals: HashMap<&str, f64> = HashMap::new();
        for (address, count) in count_executions(vm_run, path_costs, in_driver) {
            *totals
                .entry(&vm_run.symbols.find_containing(address).name)
                .or_default() += count;
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        writeln!(
            out,
            "{:8.1}  {title}",
            totals.iter().map(|(_, count)| count).sum::<f64>()
        )?;
        for (name, count) in totals
            .iter()
            .take(30)
            .filter(|(_, count)| *count >= MIN_EXECUTION_COUNT)
        {
            writeln!(out, "{count:8.1}    {:#}", demangle(name))?;
        }
    }
    Ok(())
}

fn write_instruction_profile(
    out: &mut String,
    vm_run: &VmRun,
    path_costs: &PathCosts<'_>,
) -> Result {
    let mut function = 0;
    for (address, count) in count_executions(vm_run, path_costs, true) {
        let symbol = vm_run.symbols.find_containing(address);
        if count < MIN_EXECUTION_COUNT {
            continue;
        } else if std::mem::replace(&mut function, symbol.address) != symbol.address {
            writeln!(out, "  {:x} {:#}:", symbol.address, demangle(&symbol.name))?;
        }
        let assembly = vm_run
            .listing
            .get(&address)
            .map_or("", |(_, assembly)| assembly);
        writeln!(out, "{count:8.2}  +{:<#6x} {assembly}", address - function)?;
    }
    Ok(())
}

pub fn write_profiles(
    out: &mut String,
    vm_run: &VmRun,
    rows: &[Row<'_>],
    profile: Profile,
) -> Result {
    for row in rows {
        for (driver, path_costs) in &row.costs_by_driver {
            writeln!(
                out,
                "{} {} {}, mean of {}",
                vm_run.cpu,
                row.name,
                driver.name(),
                path_costs.count
            )?;
            match profile {
                Profile::Functions => write_function_profile(out, vm_run, path_costs)?,
                Profile::Instructions => write_instruction_profile(out, vm_run, path_costs)?,
            }
            writeln!(out)?;
        }
    }
    Ok(())
}
