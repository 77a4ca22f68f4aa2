// SPDX-License-Identifier: GPL-2.0

//! A trace of the kernel's instructions, for the benchmark. Documentation/dev/model.rst has the
//! format.

use crate::bits::{bit, bits, is_kernel_address, Field};
use crate::decode::{Block, Branch, Kind};
use crate::sample::Access;
use std::fmt::{Arguments, Write as _};
use std::io::{self, Write};
use std::sync::Mutex;

// The CPUID leaves with which a guest program controls the trace.
const SET_NMI_ENTRY: u32 = 0x1b50_0000;
const OPEN_WINDOW: u32 = 0x1b50_0001;
const GET_REMAINING_NMIS: u32 = 0x1b50_0002;

// ECX of OPEN_WINDOW
const NMI_COUNT: Field = bits(15, 0);
const TRACE_ACCESSES: Field = bit(16);
const TRACE_OUTSIDE_NMIS: Field = bit(17);
const FROM_USER_ONLY: Field = bit(18);

struct SharedState {
    output: Box<dyn Write + Send>,
    nmi_entry: u64,
    window: u32,
    flags: u64,
    /// The number of NMIs still to be traced in this window, indexed by CPU.
    remaining_nmis: Vec<u32>,
}

pub struct Trace(Mutex<SharedState>);

impl Trace {
    pub fn new(output: impl Write + Send + 'static, cpu_count: usize) -> Self {
        Self(Mutex::new(SharedState {
            output: Box::new(output),
            nmi_entry: 0,
            window: 0,
            flags: 0,
            remaining_nmis: vec![0; cpu_count],
        }))
    }

    pub fn write(&self, lines: &str) -> io::Result<()> {
        self.0.lock().unwrap().output.write_all(lines.as_bytes())
    }
}

/// One CPU's trace buffer. It is flushed after each complete NMI, so that the records of different
/// CPUs do not interleave.
pub struct Tracer<'a> {
    trace: &'a Trace,
    cpu: usize,
    lines: String,
    flags: u64,
    /// The nesting depth: 0 outside an NMI, 1 in one, and more in an exception inside it.
    depth: u32,
    in_kernel: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(trace: &'a Trace, cpu: usize) -> Self {
        Self {
            trace,
            cpu,
            lines: String::new(),
            flags: 0,
            depth: 0,
            in_kernel: false,
        }
    }

    pub fn is_recording(&self) -> bool {
        self.depth > 0 || TRACE_OUTSIDE_NMIS.is_set(self.flags)
    }

    fn record(&mut self, line: Arguments<'_>) {
        if self.is_recording() && self.in_kernel {
            writeln!(self.lines, "{line}").unwrap();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.trace.write(&std::mem::take(&mut self.lines))
    }

    /// If `leaf` is a trace control leaf, executes it and returns the value for EAX.
    pub fn handle_cpuid(&mut self, leaf: u32, argument: u32) -> io::Result<Option<u32>> {
        if leaf == OPEN_WINDOW {
            self.flush()?;
        }
        let mut shared = self.trace.0.lock().unwrap();
        Ok(Some(match leaf {
            SET_NMI_ENTRY => {
                shared.nmi_entry = argument as i32 as u64;
                leaf
            }
            OPEN_WINDOW => {
                self.flags = argument.into();
                shared.flags = self.flags & !TRACE_OUTSIDE_NMIS.mask();
                shared.remaining_nmis.fill(NMI_COUNT.get(self.flags) as u32);
                shared.window += 1;
                self.lines = format!("window {:x}\n", shared.window);
                shared.window
            }
            GET_REMAINING_NMIS => shared.remaining_nmis.iter().sum(),
            _ => return Ok(None),
        }))
    }

    /// Records an interrupt that transfers control from address `from` to `handler`. `data3` is the
    /// current value of IbsOpData3.
    pub fn record_interrupt(&mut self, from: u64, handler: u64, data3: u64) {
        if self.depth > 0 {
            self.depth += 1;
            return;
        }
        let mut shared = self.trace.0.lock().unwrap();
        let skipped = FROM_USER_ONLY.is_set(shared.flags) && is_kernel_address(from);
        let is_requested = shared.remaining_nmis[self.cpu] > 0 && !skipped;
        if handler == shared.nmi_entry && (is_requested || self.is_recording()) {
            shared.remaining_nmis[self.cpu] = shared.remaining_nmis[self.cpu].saturating_sub(1);
            self.flags = self.flags & TRACE_OUTSIDE_NMIS.mask() | shared.flags;
            self.depth = 1;
            let (window, cpu) = (shared.window, self.cpu);
            writeln!(self.lines, "window {window:x}\nnmi {cpu:x} {data3:x}").unwrap();
        }
    }

    pub fn record_block(&mut self, block: &Block, stack_pointer: u64) -> io::Result<()> {
        let count = block.instruction_count();
        self.in_kernel = is_kernel_address(block.address);
        self.record(format_args!(
            "b {:x} {count:x} {stack_pointer:x}",
            block.address
        ));
        match block.last_kind {
            Kind::Branch(Branch::Iret) if self.depth == 1 => {
                self.record(format_args!("iret"));
                self.depth = 0;
                self.flush()?;
            }
            Kind::Branch(Branch::Iret) if self.depth > 1 => self.depth -= 1,
            _ => {}
        }
        Ok(())
    }

    pub fn record_access(&mut self, access: &Access) {
        if TRACE_ACCESSES.is_set(self.flags) {
            let kind = if access.store { "store" } else { "load" };
            self.record(format_args!("{kind} {:x}", access.address));
        }
    }

    pub fn record_msr(&mut self, number: u32, write: bool) {
        let kind = if write { "wrmsr" } else { "rdmsr" };
        self.record(format_args!("{kind} {number:x}"));
    }
}
