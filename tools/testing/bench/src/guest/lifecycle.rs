// SPDX-License-Identifier: GPL-2.0

//! What it costs to open and close an event, and to load and unload the module.

use super::process::run_command;
use crate::scenario::{Driver, SCENARIOS};
use anyhow::Result;
use ibs_testkit::module::{self, ModuleFile};
use perf_events::{sys, Attr, Event, Target};
use std::fs::{self, File};
use std::{io, path::Path, process};

const TRACING: &str = "/sys/kernel/tracing";

fn print_figure(driver: Driver, name: &str, value: impl std::fmt::Display) {
    println!("figure {} {value} {name}", driver.name());
}

/// Returns the kernel's instruction counts for `step` and for `reverse`. Each is the minimum of
/// `rounds` runs, which excludes timer interrupts if the step is shorter than a tick.
fn count_instructions<T>(
    rounds: usize,
    step: impl Fn() -> Result<T>,
    reverse: impl Fn(T) -> Result<()>,
) -> Result<[u64; 2]> {
    let mut attr = Attr {
        type_: sys::PERF_TYPE_HARDWARE,
        config: sys::PERF_COUNT_HW_INSTRUCTIONS.into(),
        ..Attr::default()
    };
    attr.set_exclude_user(1);
    let counter = Event::open(attr, Target::SELF)?;
    let mut minima = [u64::MAX; 3];
    for _ in 0..rounds {
        let (idle, start) = (counter.read_count()?, counter.read_count()?);
        let resource = step()?;
        let middle = counter.read_count()?;
        reverse(resource)?;
        let deltas = [start - idle, middle - start, counter.read_count()? - middle];
        minima = [0, 1, 2].map(|index| minima[index].min(deltas[index]));
    }
    Ok([minima[1] - minima[0], minima[2] - minima[0]])
}

/// Sums `field` over the hits of `tracepoints` during `step`.
fn sum_allocated_bytes<T>(
    tracepoints: &str,
    field: &str,
    step: impl Fn() -> Result<T>,
) -> Result<u64> {
    let file = |name| Path::new(TRACING).join(name);
    if !file("trace").exists() {
        run_command(&["mount", "-t", "tracefs", "tracefs", TRACING])?;
    }
    fs::write(file("tracing_on"), "0")?;
    fs::write(file("trace"), "")?;
    fs::write(file("set_event_pid"), process::id().to_string())?;
    fs::write(file("set_event"), tracepoints)?;
    let mut tracing_on = File::create(file("tracing_on"))?;
    io::Write::write_all(&mut tracing_on, b"1")?;
    let _resource = step()?;
    io::Write::write_all(&mut tracing_on, b"0")?;
    fs::write(file("set_event"), "")?;
    let trace = fs::read_to_string(file("trace"))?;
    let values = trace
        .split_whitespace()
        .filter_map(|word| word.strip_prefix(field));
    values.map(|value| Ok(value.parse::<u64>()?)).sum()
}

pub fn measure_events(driver: Driver) -> Result<()> {
    let mut attr = SCENARIOS[0].build_attr(SCENARIOS[0].rate)?;
    attr.set_disabled(1);
    let open = || Ok(Event::open(attr, Target::SELF)?);
    // The first event of a PMU allocates structures that later events share.
    let _first = open()?;
    let [opening, closing] = count_instructions(32, open, |_event| Ok(()))?;
    print_figure(driver, "perf_event_open, kernel instructions", opening);
    print_figure(driver, "close, kernel instructions", closing);
    let bytes = sum_allocated_bytes("kmem:kmalloc kmem:kmem_cache_alloc", "bytes_alloc=", open)?;
    print_figure(
        driver,
        "bytes allocated for an event, with the perf core's",
        bytes,
    );
    Ok(())
}

pub fn measure_module(file: &ModuleFile) -> Result<()> {
    let [loading, unloading] = count_instructions(2, || file.load(), |()| module::unload())?;
    print_figure(Driver::Rust, "insmod, kernel instructions", loading);
    print_figure(Driver::Rust, "rmmod, kernel instructions", unloading);
    let bytes = sum_allocated_bytes("percpu:percpu_alloc_percpu", "size=", || file.load())?;
    print_figure(
        Driver::Rust,
        "bytes allocated for each CPU by insmod",
        bytes,
    );
    let size = fs::read_to_string("/sys/module/amd_ibs/coresize")?;
    print_figure(Driver::Rust, "bytes of the loaded module", size.trim());
    module::unload()
}
