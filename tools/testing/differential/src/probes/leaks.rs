// SPDX-License-Identifier: GPL-2.0

//! Information leaks. Each probe returns the percentage of samples with data that the user who opened
//! the event may not see.
//!
//! Two children and an unrelated task share the CPU. The children inherit the event under test, and
//! root samples the other task. The model fills invalid registers with random values, and its
//! `nmi_delay` lets an NMI arrive after a context switch.

use super::cold_memory::ColdMemory;
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, restrict_to_user, sample_regs};
use ibs_testkit::process::{allow_unprivileged_profiling, run_with_privilege, Child};
use ibs_testkit::regs::{fetch, op, parse_u64_values, read_raw_registers};
use ibs_testkit::{cpu::Unit, probe::compute_percentage, recording::Recording};
use perf_events::{field::*, sys, Attr, Event, Sample, Target};
use std::arch::asm;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};

/// The cycles of a period, and approximately of a task's time slice. The debug kernel's NMIs and context
/// switches would leave no time for user mode with the shorter period.
fn get_period() -> u64 {
    match Path::new("/sys/kernel/debug/kmemleak").exists() {
        true => 48_000,
        false => 6000,
    }
}

/// About 200 samples.
const MIN_RECORDED_BYTES: usize = 96 << 10;

/// The top page holds errnos and the markers of call chains.
const KERNEL_ADDRESSES: Range<u64> = 0xffff_8000_0000_0000..0xffff_ffff_ffff_f000;

/// What the debug kernel fills its stacks with.
const STACK_INIT_PATTERN: u32 = 0xaaaa_aaaa;

/// Stops itself, then loads, stores, branches and yields for ever. Its registers, its stack and its
/// data addresses hold nothing but addresses of `arena` and of its own code.
fn run_yielding_loop(arena: &mut [u64; 512]) -> ! {
    // SAFETY: It writes only to `arena`, and never returns.
    unsafe {
        asm!(
            "lea rsp, [r12 + 2048]",
            ".irp name, ebx, ecx, edx, ebp, r8d, r9d, r10d, r11d, r14d, r15d",
            "xor \\name, \\name",
            ".endr",
            "syscall",
            "2: mov rbx, r13",
            "3: mov rax, [r12]",
            "mov [r12 + 8], rax",
            "call 4f",
            "dec ebx",
            "jnz 3b",
            "mov eax, {sched_yield}",
            "syscall",
            "jmp 2b",
            "4: ret",
            sched_yield = const libc::SYS_sched_yield,
            in("rax") libc::SYS_kill,
            in("rdi") u64::from(process::id()),
            in("rsi") i64::from(libc::SIGSTOP),
            in("r12") arena.as_mut_ptr(),
            in("r13") get_period() / 7,
            options(noreturn),
        );
    }
}

fn start_yielding_child(arena: &mut [u64; 512]) -> Result<Child> {
    let child = Child::fork(|| run_yielding_loop(arena))?;
    child.wait()?;
    child.resume()?;
    Ok(child)
}

struct LeakTestConfig {
    unit: Unit,
    attr: Attr,
    privileged: bool,
}

impl LeakTestConfig {
    /// A user-only event with every field that the user may request.
    fn new(unit: Unit, privileged: bool) -> Result<Self> {
        let fields = TID | ADDR | CALLCHAIN | RAW | REGS_USER | REGS_INTR | STACK_USER;
        let fields = fields | WEIGHT_STRUCT | DATA_SRC | DATA_PAGE_SIZE | CODE_PAGE_SIZE;
        let period = if unit == Unit::Op {
            get_period()
        } else {
            get_period() / 3
        };
        let mut attr = restrict_to_user(build_attr(unit, &[], period, fields)?);
        attr.set_inherit(1);
        attr.set_exclude_callchain_kernel((!privileged).into());
        attr.sample_regs_user = sample_regs::ALL;
        attr.sample_regs_intr = sample_regs::ALL;
        attr.sample_stack_user = 64;
        Ok(Self {
            unit,
            attr,
            privileged,
        })
    }

    /// Starts an event that samples kernel mode and physical addresses.
    fn start_root_event(&self, target: Target) -> Result<Event> {
        let attr = build_attr(self.unit, &[], self.attr.sample_period, RAW | PHYS_ADDR)?;
        let event = Event::open(attr, target)?;
        event.enable()?;
        Ok(event)
    }

    fn find_leak(&self, sample: &Sample, other_task: &Range<u64>) -> Option<&'static str> {
        let registers = read_raw_registers(sample);
        let (linear, physical): (&[usize], _) = match self.unit {
            Unit::Fetch => (&[fetch::LIN_ADDR.index], fetch::PHYS_ADDR.index),
            Unit::Op => (
                &[op::RIP.index, op::DC_LIN_ADDR.index, op::BR_TARGET.index],
                op::DC_PHYS_ADDR.index,
            ),
        };
        let mut values = vec![sample.ip, sample.addr];
        values.extend(linear.iter().map(|&index| registers[index]));
        values.extend(
            sample
                .branches
                .iter()
                .flat_map(|branch| [branch.from, branch.to]),
        );
        values.extend(parse_u64_values(&sample.stack_user));
        values.extend(
            [
                &sample.callchain,
                &sample.regs_user.values,
                &sample.regs_intr.values,
            ]
            .into_iter()
            .flatten(),
        );

        let others = [sample.weight, sample.data_src, sample.branch_index];
        let flags = sample.branches.iter().map(|branch| &branch.flags);
        let mut all = values.iter().chain(&registers).chain(&others).chain(flags);
        let has_uninitialized_bytes =
            all.any(|&word| [word as u32, (word >> 32) as u32].contains(&STACK_INIT_PATTERN));
        let leaks = [
            (
                "a kernel address",
                values.iter().any(|value| KERNEL_ADDRESSES.contains(value)),
            ),
            (
                "another task's address",
                values.iter().any(|value| other_task.contains(value)),
            ),
            (
                "a physical address",
                !self.privileged && registers[physical] != 0,
            ),
            (
                "uninitialised bytes",
                has_uninitialized_bytes || sample.weights().2 != 0,
            ),
            (
                "kernel mode",
                sample.cpu_mode() != sys::PERF_RECORD_MISC_USER,
            ),
        ];
        leaks.iter().find(|leak| leak.1).map(|leak| leak.0)
    }

    fn run(&self) -> Result<i64> {
        let _paranoid = allow_unprivileged_profiling()?;
        let mut arenas = Box::new([[0; 512]; 2]);
        let [own, foreign] = &mut *arenas;
        let other_task = start_yielding_child(foreign)?;
        let event = run_with_privilege(self.privileged, || {
            Event::open(self.attr, Target::TaskOnCpu(0, 0))
        })?;
        let mut recording = Recording::from_event(event, 256)?;
        let mut child = || run_with_privilege(self.privileged, || start_yielding_child(own));
        let children = [child()?, child()?];
        let _root_event = self.start_root_event(Target::Task(other_task.id()))?;

        let deadline = Instant::now() + Duration::from_secs(500);
        recording.event.enable()?;
        while recording.ring.pending_bytes() < MIN_RECORDED_BYTES {
            ensure!(
                Instant::now() < deadline,
                "timed out with fewer than {MIN_RECORDED_BYTES} bytes of samples"
            );
            thread::sleep(Duration::from_millis(50));
        }
        recording.event.disable()?;
        let ids = children.each_ref().map(Child::id);
        drop((children, other_task));
        let mut samples = recording.ring.read_samples()?;
        samples.retain(|sample| sample.pid != process::id());
        let inherited = |sample: &Sample| ids.contains(&sample.pid);
        ensure!(samples.iter().all(inherited), "a sample is of another task");
        if self.attr.sample_type & BRANCH_STACK != 0 {
            ensure!(
                samples.iter().any(|sample| !sample.branches.is_empty()),
                "no branch records"
            );
        }

        let foreign = foreign.as_ptr_range();
        let foreign = foreign.start as u64..foreign.end as u64;
        let leaks = Vec::from_iter(
            samples
                .iter()
                .filter_map(|sample| Some((self.find_leak(sample, &foreign)?, sample))),
        );
        if let Some((description, sample)) = leaks.first() {
            println!(
                "# the first leak is {description}: ip {:#x}, raw {:x?}",
                sample.ip,
                read_raw_registers(sample)
            );
        }
        compute_percentage(leaks.len(), samples.len())
    }
}

pub fn measure_op_leaks() -> Result<i64> {
    LeakTestConfig::new(Unit::Op, false)?.run()
}

pub fn measure_fetch_leaks() -> Result<i64> {
    LeakTestConfig::new(Unit::Fetch, false)?.run()
}

/// Root may see physical addresses, but asked for user mode alone.
pub fn measure_root_leaks() -> Result<i64> {
    let mut config = LeakTestConfig::new(Unit::Op, true)?;
    config.attr.sample_type |= PHYS_ADDR;
    config.run()
}

pub fn measure_branch_leaks() -> Result<i64> {
    let mut config = LeakTestConfig::new(Unit::Op, false)?;
    config.attr.sample_type |= BRANCH_STACK;
    let kinds = sys::PERF_SAMPLE_BRANCH_USER
        | sys::PERF_SAMPLE_BRANCH_ANY
        | sys::PERF_SAMPLE_BRANCH_HW_INDEX;
    config.attr.branch_sample_type = (kinds | sys::PERF_SAMPLE_BRANCH_PRIV_SAVE).into();
    config.run()
}

/// A CPU-wide event of root's shares the unit, and samples kernel ops and physical addresses.
pub fn measure_shared_unit_leaks() -> Result<i64> {
    let config = LeakTestConfig::new(Unit::Op, false)?;
    let _root_event = config.start_root_event(Target::Cpu(0))?;
    config.run()
}

/// The percentage of loads that missed and have something in the third weight, which is unused.
pub fn measure_weight_padding() -> Result<i64> {
    let memory = ColdMemory::new(40_000);
    let attr = build_attr(Unit::Op, &[], 10_000, WEIGHT_STRUCT)?;
    let mut samples =
        Recording::open_large(attr, Target::SELF)?.record(|| memory.load_each_line())?;
    samples.retain(|sample| sample.weights().0 != 0);
    compute_percentage(
        samples
            .iter()
            .filter(|sample| sample.weights().2 != 0)
            .count(),
        samples.len(),
    )
}
