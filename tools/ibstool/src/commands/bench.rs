// SPDX-License-Identifier: GPL-2.0

//! `ibstool bench`.

use crate::{
    host,
    output::{create_progress_bar, write_rows, CommandOutput},
};
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, build_user_attr, find_pmu, open_event, OP_PERIOD};
use ibs_testkit::cpu::Unit::{self, Fetch, Op};
use ibs_testkit::workload::{Workload, STEADY_ITERATIONS};
use ibs_testkit::{
    driver::Driver, recorder::Recorder, recording::Recording, signals, skip::SkipReason,
};
use perf_events::{field::*, Attr, Target};
use serde::Serialize;
use std::{fmt, time::Instant};

/// Measure the time that each sample takes from a program, under the active driver
///
/// It times one loop with and without sampling, in alternate rounds, and divides the difference by
/// the number of interrupts. So the figure includes the interrupt, the MSR accesses and the perf
/// core. Run it on a quiet machine; under an emulator it measures the emulator.
#[derive(clap::Args)]
#[group(id = "bench")]
pub struct Options {
    /// The pairs of rounds for each kind of sample
    #[arg(long, value_name = "N", default_value_t = 101, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The period, in cycles; fetch events get a quarter of it, in fetches
    #[arg(long, value_name = "N", default_value_t = 100_000,
          value_parser = clap::value_parser!(u64).range(4096..=4_000_000))]
    period: u64,
}

/// A name, a unit, terms, and fields besides those that `perf record` always asks for.
const SCENARIOS: [(&str, Unit, &str, u64); 8] = [
    ("op plain", Op, "", 0),
    ("op memory", Op, "", ADDR | DATA_SRC | WEIGHT_STRUCT),
    ("op raw", Op, "", RAW),
    ("op callchain", Op, "", CALLCHAIN),
    (
        "op mem-loads",
        Op,
        "load_filter",
        ADDR | DATA_SRC | WEIGHT_STRUCT,
    ),
    ("op rejected", Op, "locked", 0),
    ("fetch plain", Fetch, "", 0),
    ("fetch raw", Fetch, "", RAW),
];

/// A round is at least this many periods long, as an iteration takes a cycle or more.
const PERIODS_PER_ROUND: u64 = 32;

#[derive(Serialize)]
struct Cost {
    interrupts: u64,
    samples: usize,
    /// The quartiles over the rounds.
    ns_per_interrupt: [i64; 3],
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Measured(Cost),
    Skipped(String),
}

#[derive(Serialize)]
struct ScenarioResult {
    name: &'static str,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
pub struct Overhead {
    driver: Driver,
    period: u64,
    rounds: u16,
    scenarios: Vec<ScenarioResult>,
}

/// The event is user-only, unless the driver cannot do that, like the built-in one of Linux 6.12.
fn build_bench_attr(unit: Unit, terms: &str) -> Result<Attr> {
    if terms.is_empty() && find_pmu(unit)?.read_file("format/swfilt").is_err() {
        return build_attr(unit, &[], OP_PERIOD, 0);
    }
    build_user_attr(unit, terms)
}

pub fn run(options: &Options) -> Result<Overhead> {
    host::ensure_ready()?;
    open_event(build_bench_attr(Op, "")?, Target::SELF)?;
    signals::defer_termination()?;
    let mut recorder = Recorder::with_pages(2)?;
    let mut scenarios = Vec::new();
    let bar = create_progress_bar("bench", SCENARIOS.len() as u64);
    for (name, unit, terms, fields) in bar.wrap_iter(SCENARIOS.into_iter()) {
        bar.set_message(name);
        let outcome = match measure_scenario(&mut recorder, options, unit, terms, fields) {
            Ok(cost) => Outcome::Measured(cost),
            Err(error) => Outcome::Skipped(error.downcast::<SkipReason>()?.0),
        };
        scenarios.push(ScenarioResult { name, outcome });
    }
    Ok(Overhead {
        driver: Driver::detect(),
        period: options.period,
        rounds: options.rounds,
        scenarios,
    })
}

fn measure_scenario(
    recorder: &mut Recorder,
    options: &Options,
    unit: Unit,
    terms: &str,
    fields: u64,
) -> Result<Cost> {
    let mut attr = build_bench_attr(unit, terms)?;
    attr.sample_type = IP | TID | TIME | PERIOD | fields;
    attr.sample_period = (options.period / if unit == Op { 1 } else { 4 }) & !0xf;
    let mut recording = Recording::from_event(open_event(attr, Target::SELF)?, 64)?;

    let iteration_count = (PERIODS_PER_ROUND * options.period) as usize / STEADY_ITERATIONS;
    let mut time_loop_ns = || -> Result<f64> {
        let start = Instant::now();
        recorder.run(Workload::Steady, iteration_count)?;
        Ok(start.elapsed().as_nanos() as f64)
    };
    let (mut costs, mut total_interrupts) = (Vec::new(), 0.0);
    for _ in 0..options.rounds {
        let baseline_ns = time_loop_ns()?;
        recording.event.enable()?;
        let sampled_ns = time_loop_ns()?;
        recording.stop()?;
        // A dropped op gives no sample, but its period is counted.
        let interrupts = recording.count_periods()? - total_interrupts;
        ensure!(
            interrupts >= 1.0,
            "{unit} counted less than one period in a round; stop other users of IBS"
        );
        total_interrupts += interrupts;
        costs.push(((sampled_ns - baseline_ns) / interrupts) as i64);
    }
    costs.sort();
    Ok(Cost {
        interrupts: total_interrupts as u64,
        samples: recording.samples.len(),
        ns_per_interrupt: [1, 2, 3].map(|quartile| costs[costs.len() * quartile / 4]),
    })
}

impl CommandOutput for Overhead {}

impl fmt::Display for Overhead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            driver,
            period,
            rounds,
            ..
        } = self;
        write_rows(
            f,
            "driver",
            [format!("{driver}, period {period}, {rounds} rounds")],
        )?;
        write_rows(f, "", ["interrupts    samples   ns each   (quartiles)"])?;
        for ScenarioResult { name, outcome } in &self.scenarios {
            let text = match outcome {
                Outcome::Skipped(reason) => format!("skipped: {reason}"),
                Outcome::Measured(cost) => {
                    let [low, median, high] = cost.ns_per_interrupt;
                    let Cost {
                        interrupts,
                        samples,
                        ..
                    } = cost;
                    format!("{interrupts:10} {samples:10} {median:9}   ({low} to {high})")
                }
            };
            write_rows(f, name, [text])?;
        }
        Ok(())
    }
}
