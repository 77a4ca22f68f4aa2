// SPDX-License-Identifier: GPL-2.0

//! Reads the model's trace, and charges each instruction by one rule for both drivers.
//!
//! A driver is charged with every instruction from the entry of one of its functions to the return,
//! except those in the perf core and the clock. A return is detected from the stack pointer, which
//! works with return thunks, retpolines and tail calls.

use crate::symbols::{Role, Symbols};
use anyhow::{bail, Context, Result};
use std::collections::HashMap;
use std::io::BufRead;

/// `THREAD_SIZE` on x86-64 without KASAN, in bytes.
const STACK_SIZE: u64 = 16 << 10;

/// How the driver handled an NMI.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub enum Outcome {
    Delivered,
    /// The sample was not written, because the ring buffer was full.
    Lost,
    Rejected,
    /// The driver only restarted the counter, in the middle of a long period.
    Rearmed,
    /// The perf core called back into the driver, to stop the event.
    Throttled,
    /// The NMI was not for IBS.
    #[default]
    Ignored,
}

/// Consecutive instructions that executed together.
#[derive(Clone, Copy)]
pub struct InstructionRange {
    pub address: u64,
    pub instructions: u32,

    pub in_driver: bool,
}

/// The cost of one NMI, or of all that ran outside the NMIs of a window.
#[derive(Default)]
pub struct Cost {
    pub cpu: u64,
    pub outcome: Outcome,
    /// IbsOpData3 at the start of the NMI.
    pub data3: u64,
    /// The instructions charged to the driver.
    pub driver: u64,
    /// All instructions.
    pub whole: u64,
    /// The calls of the watchdog and their instructions. They depend on the elapsed time, so they are
    /// not part of the other costs.
    pub poll_count: u64,
    pub poll_instructions: u64,
    /// The calls into the driver from outside it.
    pub call_count: u64,
    /// The driver's reads of MSRs.
    pub reads: u64,
    pub writes: u64,
    /// Bytes below the handler's return address, in the driver's own frames.
    pub stack: u64,
    /// The same with the perf core's frames.
    pub whole_stack: u64,
    /// If memory accesses were traced: the cache lines that any code accessed, and those that the
    /// driver wrote.
    pub lines_used: Vec<u64>,
    pub lines_written: Vec<u64>,
    pub path: Vec<InstructionRange>,
}

#[derive(Default)]
pub struct Window {
    pub nmis: Vec<Cost>,
    pub outside: Cost,
}

/// The length and the assembly of each instruction, by address.
pub type Listing = HashMap<u64, (u64, String)>;

/// Tracks whether execution is in the driver, and accumulates its cost.
#[derive(Default)]
struct CallStack {
    cost: Cost,
    /// The stack pointer at each active call that crosses the driver's boundary. Even indices are
    /// calls into the driver, and odd indices calls from it into the core.
    entries: Vec<u64>,
    /// The stack pointer at the call of the watchdog, while that is active.
    watchdog_entry: Option<u64>,
    /// Whether an interrupt handler or another task is running, on its own stack, during a call.
    is_interrupted: bool,
}

struct Reader<'a> {
    symbols: &'a Symbols,
    overflow: u64,
    account_interrupt: u64,
    output_sample: u64,
    windows: HashMap<u64, Window>,
    window: u64,
    listing: Listing,
    outside: CallStack,
    nmi: Option<CallStack>,
}

impl CallStack {
    fn in_driver(&self) -> bool {
        self.entries.len() % 2 == 1 && !self.is_interrupted
    }

    fn charge(&mut self, instructions: u64) {
        self.cost.whole += instructions;
        self.cost.driver += instructions * u64::from(self.in_driver());
    }

    /// Returns whether the block is the first of a call from the driver to the core.
    fn enter_block(
        &mut self,
        address: u64,
        instructions: u64,
        stack_pointer: u64,
        role: Role,
    ) -> bool {
        self.watchdog_entry.take_if(|entry| stack_pointer > *entry);
        if role == Role::Watchdog && self.watchdog_entry.is_none() {
            self.watchdog_entry = Some(stack_pointer);
            self.cost.poll_count += 1;
        }
        if self.watchdog_entry.is_some() {
            self.cost.poll_instructions += instructions;
            return false;
        }
        while self
            .entries
            .last()
            .is_some_and(|&entry| stack_pointer > entry)
        {
            self.entries.pop();
        }
        let outermost_entry = self.entries.first();
        self.is_interrupted =
            outermost_entry.is_some_and(|entry| entry - stack_pointer > STACK_SIZE);
        if self.is_interrupted {
            self.charge(instructions);
            return false;
        }
        let from_driver = self.in_driver();
        let boundary_role = match from_driver {
            true => Role::Core,
            false => Role::Driver,
        };
        if role == boundary_role {
            self.cost.call_count += u64::from(self.entries.is_empty());
            self.entries.push(stack_pointer);
        }
        if let Some(entry) = self.entries.first() {
            let depth = entry - stack_pointer;
            self.cost.whole_stack = self.cost.whole_stack.max(depth);
            self.cost.stack = self.cost.stack.max(depth * u64::from(from_driver));
        }
        if self.entries.len() > 2 {
            self.cost.outcome = Outcome::Throttled;
        }
        self.charge(instructions);
        self.cost.path.push(InstructionRange {
            address,
            instructions: instructions as u32,

            in_driver: self.in_driver(),
        });
        from_driver && !self.in_driver()
    }

    fn record_outcome(&mut self, outcome: Outcome) {
        if self.cost.outcome != Outcome::Throttled {
            self.cost.outcome = self.cost.outcome.min(outcome);
        }
    }
}

impl Reader<'_> {
    fn end_window(&mut self) {
        let mut outside = std::mem::take(&mut self.outside).cost;
        if std::mem::take(&mut outside.whole) > 0 {
            outside.path.retain(|range| range.in_driver);
            self.windows.entry(self.window).or_default().outside = outside;
        }
    }

    fn parse_line(&mut self, line: &str) -> Result<()> {
        let mut words = line.trim_end().splitn(4, ' ');
        let kind = words.next().unwrap_or_default();
        let mut number =
            || Ok::<_, anyhow::Error>(u64::from_str_radix(words.next().unwrap_or_default(), 16)?);
        let call_stack = self.nmi.as_mut().unwrap_or(&mut self.outside);
        match kind {
            "b" => {
                let address = number()?;
                let symbol = self.symbols.find_containing(address);
                let (function, role) = (symbol.address, symbol.role);
                if call_stack.enter_block(address, number()?, number()?, role) {
                    if function == self.overflow {
                        call_stack.record_outcome(Outcome::Lost);
                    } else if function == self.account_interrupt {
                        call_stack.record_outcome(Outcome::Rejected);
                    }
                }
                if function == self.output_sample && call_stack.cost.outcome == Outcome::Lost {
                    call_stack.record_outcome(Outcome::Delivered);
                }
            }
            // The tick reads APERF too.
            "rdmsr" => call_stack.cost.reads += u64::from(call_stack.in_driver()),
            "wrmsr" => {
                call_stack.cost.writes += 1;
                call_stack.record_outcome(Outcome::Rearmed);
            }
            "load" | "store" => {
                let line = number()? & !63;
                call_stack.cost.lines_used.push(line);
                if kind == "store" && call_stack.in_driver() {
                    call_stack.cost.lines_written.push(line);
                }
            }
            "nmi" => {
                let cost = &mut self.nmi.insert(CallStack::default()).cost;
                (cost.cpu, cost.data3) = (number()?, number()?);
            }
            "iret" => {
                let nmi = self.nmi.take().context("an iret record outside an NMI")?;
                self.windows
                    .entry(self.window)
                    .or_default()
                    .nmis
                    .push(nmi.cost);
            }
            "window" => {
                let window = number()?;
                if window != self.window {
                    self.end_window();
                }
                self.window = window;
            }
            "code" => {
                let (address, length) = (number()?, number()?);
                let assembly = words.next().unwrap_or_default().to_owned();
                self.listing.insert(address, (length, assembly));
            }
            _ => bail!("unknown record"),
        }
        Ok(())
    }
}

/// Returns the windows by their numbers.
pub fn read(mut input: impl BufRead, symbols: &Symbols) -> Result<(HashMap<u64, Window>, Listing)> {
    let mut reader = Reader {
        symbols,
        overflow: symbols.find_address("perf_event_overflow")?,
        account_interrupt: symbols.find_address("perf_event_account_interrupt")?,
        output_sample: symbols.find_address("perf_output_sample")?,
        windows: HashMap::new(),
        window: 0,
        listing: Listing::new(),
        outside: CallStack::default(),
        nmi: None,
    };
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        reader
            .parse_line(&line)
            .with_context(|| format!("in the trace: {line}"))?;
        line.clear();
    }
    reader.end_window();
    Ok((reader.windows, reader.listing))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "\
        1000 T nmi_handle\n2000 t perf_ibs_nmi_handler\n3000 T memcpy\n4000 T perf_event_overflow\n\
        5000 T perf_event_account_interrupt\n6000 t perf_helper_in_module\t[amd_ibs]\n7000 d data\n\
        8000 T perf_output_sample\n";

    fn parse_single_nmi(blocks: &str) -> Cost {
        let trace = format!("window 1\nnmi 0 0\nb 1000 a 900\n{blocks}b 1010 a 900\niret\n");
        let (mut windows, _) = read(trace.as_bytes(), &Symbols::parse(KALLSYMS)).unwrap();
        windows.remove(&1).unwrap().nmis.remove(0)
    }

    #[test]
    fn both_drivers_are_charged_for_helpers_but_not_for_the_core() {
        for entry in ["2000", "6000"] {
            let cost = parse_single_nmi(&format!(
                "b {entry} 1 8f8\nrdmsr 0\nb 3000 2 800\nb {entry} 8 808\n\
                 b 4004 100 800\nb 8000 200 700\nb {entry} 10 808\nwrmsr 0\nb 3000 20 8f8\n"
            ));
            assert_eq!((cost.driver, cost.whole), (0x3b, 0x33b + 20));
            assert_eq!((cost.call_count, cost.reads, cost.writes), (1, 1, 1));
            assert_eq!((cost.stack, cost.whole_stack), (0xf8, 0x1f8));
            assert_eq!(cost.outcome, Outcome::Delivered);
        }
    }

    #[test]
    fn an_interrupt_on_another_stack_is_not_charged_to_the_driver() {
        let trace =
            "window 1\nb 6000 1 108f8\nb 3000 100 8f8\nrdmsr 0\nb 3000 2 10800\nb 1000 4 10900\n";
        let (windows, _) = read(trace.as_bytes(), &Symbols::parse(KALLSYMS)).unwrap();
        let cost = &windows[&1].outside;
        assert_eq!((cost.driver, cost.call_count, cost.reads), (3, 1, 0));
        assert_eq!((cost.stack, cost.whole_stack), (0xf8, 0xf8));
    }

    #[test]
    fn the_outcome_follows_from_the_drivers_calls() {
        for (blocks, outcome) in [
            ("b 2000 1 8f8\nb 5000 1 8f8\nwrmsr 0\n", Outcome::Rejected),
            ("b 2000 1 8f8\nwrmsr 0\n", Outcome::Rearmed),
            ("b 2000 1 8f8\nb 4000 1 800\n", Outcome::Lost),
            (
                "b 2000 1 8f8\nb 4000 1 800\nb 2000 1 700\nwrmsr 0\n",
                Outcome::Throttled,
            ),
            (
                "b 4000 1 8f8\nb 1000 1 900\nb 2000 1 8f8\n",
                Outcome::Ignored,
            ),
        ] {
            assert_eq!(parse_single_nmi(blocks).outcome, outcome, "{blocks}");
        }
    }
}
