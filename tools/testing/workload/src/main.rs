// SPDX-License-Identifier: GPL-2.0

//! Small programs with known behaviour, to be profiled.
//!
//! Each does a fixed amount of work, whatever the speed of the machine, in functions whose names
//! are not mangled, so that tests can look for them in a profile.

mod arrays;
mod batches;
mod branches;
mod calls;
mod chase;
mod fields;
mod frames;
mod frontend;
mod hash_table;
mod locked;
mod memory;
mod nops;
mod pair;
mod shares;
mod sharing;
mod stream;
mod switches;
mod syscalls;
mod tlb;

use batches::OPERATIONS;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{value_parser, Arg, ArgMatches, Command};
use shares::PATTERNS;

struct Workload {
    name: &'static str,
    description: &'static str,
    /// The default iteration count, which executes a few million instructions.
    iterations: &'static str,
    run: fn(u64),
}

#[rustfmt::skip]
const WORKLOADS: [Workload; 22] = [
    Workload { name: "hash-table", iterations: "3", run: hash_table::run,
               description: "Rounds of insertions (insert_keys) and of lookups, which miss more often (lookup_keys)" },
    Workload { name: "memory", iterations: "1000000", run: memory::run,
               description: "Loads that miss every cache (cache_missing) and that hit (cache_friendly)" },
    Workload { name: "chase", iterations: "1000000", run: chase::run,
               description: "Dependent loads in random order (chase_pointers)" },
    Workload { name: "stream", iterations: "1000000", run: stream::run,
               description: "Sequential loads and stores (stream_copy)" },
    Workload { name: "non-temporal", iterations: "1000000", run: stream::run_non_temporal,
               description: "Stores that bypass the caches (stream_stores)" },
    Workload { name: "frontend", iterations: "10", run: frontend::run,
               description: "Code that is larger than the caches (execute_large_code)" },
    Workload { name: "branches", iterations: "300000", run: branches::run,
               description: "Branches that can be predicted (steady_branches) and not (random_branches)" },
    Workload { name: "syscalls", iterations: "20000", run: syscalls::make_syscalls,
               description: "A cheap system call (make_syscalls)" },
    Workload { name: "switches", iterations: "500", run: switches::run,
               description: "Two threads that wake each other on one CPU (ping_pong)" },
    Workload { name: "false-sharing", iterations: "1000000", run: sharing::run_packed,
               description: "Two CPUs that each increment a counter in one cache line (PACKED_COUNTERS)" },
    Workload { name: "padded", iterations: "1000000", run: sharing::run_padded,
               description: "The same with a cache line for each counter (PADDED_COUNTERS)" },
    Workload { name: "calls", iterations: "1000000", run: calls::call_outer,
               description: "A loop (call_leaf) under call_outer and 16 frames of call_nested" },
    Workload { name: "frames-8", iterations: "1000000", run: frames::run::<8>,
               description: "A loop under a constant chain of 8 frame pointers" },
    Workload { name: "frames-64", iterations: "1000000", run: frames::run::<64>,
               description: "The same with 64" },
    Workload { name: "nops", iterations: "10000", run: nops::execute_nops,
               description: "Long basic blocks of nop instructions (execute_nops)" },
    Workload { name: "locked", iterations: "1000000", run: locked::locked_adds,
               description: "Atomic additions (locked_adds)" },
    Workload { name: "true-sharing", iterations: "1000000", run: sharing::run_shared,
               description: "Two CPUs that increment the same counter (PACKED_COUNTERS)" },
    Workload { name: "fields", iterations: "500000", run: fields::run,
               description: "Lookups (find_value) that miss on three fields of allocated nodes (insert_node)" },
    Workload { name: "arrays", iterations: "1000000", run: arrays::run_heap,
               description: "Random loads, 75% from create_hot_array's array and 25% from create_cold_array's" },
    Workload { name: "remote", iterations: "1000000", run: arrays::run_remote,
               description: "Random loads (read_arrays), 75% from the NUMA node of the last CPU" },
    Workload { name: "small-pages", iterations: "3000000", run: tlb::run_small_pages,
               description: "Loads that hit the caches and miss the TLB (read_pages)" },
    Workload { name: "huge-pages", iterations: "3000000", run: tlb::run_huge_pages,
               description: "The same on transparent huge pages" },
];

fn create_subcommand(
    name: &'static str,
    description: &'static str,
    default_iterations: &'static str,
) -> Command {
    let iterations = Arg::new("ITERATIONS")
        .default_value(default_iterations)
        .value_parser(value_parser!(u64));
    Command::new(name).about(description).arg(iterations)
}

/// Creates an option whose value is the index of one of `choices`. The first is the default.
fn create_choice_option(name: &'static str, choices: Vec<(&'static str, &'static str)>) -> Arg {
    let values = choices
        .iter()
        .map(|&(name, description)| PossibleValue::new(name).help(description));
    let option = Arg::new(name).long(name).default_value(choices[0].0);
    option.value_parser(PossibleValuesParser::new(values).map(move |value| {
        choices
            .iter()
            .take_while(|(name, _)| *name != value)
            .count()
    }))
}

fn create_shares_subcommand() -> Command {
    let description =
        "Identical batches in two functions: 60% in reference_*, and 40% in patterned_*";
    let patterns = PATTERNS
        .iter()
        .map(|pattern| (pattern.name, pattern.description));
    let operations = OPERATIONS
        .iter()
        .map(|operation| (operation.name, operation.description));
    let gap = Arg::new("gap")
        .long("gap")
        .value_name("OPS")
        .help("The mean number of unrelated ops per patterned batch")
        .default_value("1000")
        .value_parser(value_parser!(u64));
    create_subcommand("shares", description, "1000")
        .arg(create_choice_option("pattern", patterns.collect()))
        .arg(create_choice_option("operation", operations.collect()))
        .arg(gap)
}

fn get_argument<T: Copy + Send + Sync + 'static>(arguments: &ArgMatches, name: &str) -> T {
    *arguments
        .get_one(name)
        .expect("every argument has a default")
}

fn main() {
    let subcommands = WORKLOADS.iter().map(|workload| {
        create_subcommand(workload.name, workload.description, workload.iterations)
    });
    let matches = Command::new("workload")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .arg_required_else_help(true)
        .subcommands(subcommands)
        .subcommand(create_shares_subcommand())
        .get_matches();
    for workload in &WORKLOADS {
        if let Some(arguments) = matches.subcommand_matches(workload.name) {
            (workload.run)(get_argument(arguments, "ITERATIONS"));
        }
    }
    if let Some(arguments) = matches.subcommand_matches("shares") {
        shares::run(
            &PATTERNS[get_argument::<usize>(arguments, "pattern")],
            &OPERATIONS[get_argument::<usize>(arguments, "operation")],
            get_argument(arguments, "gap"),
            get_argument(arguments, "ITERATIONS"),
        );
    }
}
