// SPDX-License-Identifier: GPL-2.0

//! Connects a QEMU vCPU to the model's CPU, and emulates the instructions that access the model.

use super::fatal::{check_trace_io, exit_with_error};
use super::guest::{Guest, Register};
use super::plugin::{enable_instrumentation, Plugin, NEEDS_ACCESSES};
use super::timer::InstructionTimer;
use crate::bits::bit;
use crate::cpu::{Cpu, Machine, Msr};
use crate::decode::{page_offset, Block, Instruction, Kind, PAGE_MASK};
use crate::{sample::Access, trace::Tracer};
use std::sync::atomic::Ordering::Relaxed;

/// A result that overwrites QEMU's, after QEMU has executed the instruction.
///
/// Skipping the instruction would be simpler, but loses the flags that QEMU computes lazily.
#[derive(Clone, Copy)]
enum Patch {
    Msr(u64),
    Cpuid(u32),
    Eax(u32),
}

pub struct Vcpu {
    plugin: &'static Plugin,
    index: usize,
    cpu: Cpu<'static>,
    guest: Guest,
    timer: InstructionTimer,
    tracer: Option<Tracer<'static>>,
    /// The pending patch, and the page offset of the instruction before which it must be applied.
    patch: Option<(Patch, u16)>,
}

impl Vcpu {
    pub fn new(
        plugin: &'static Plugin,
        index: usize,
        guest: Guest,
        timer: InstructionTimer,
    ) -> Self {
        Self {
            plugin,
            index,
            cpu: Cpu::new(index, &plugin.config, &plugin.fabric),
            guest,
            timer,
            tracer: plugin.trace.as_ref().map(|trace| Tracer::new(trace, index)),
            patch: None,
        }
    }

    /// Called at the start of a block when the timer has expired. `block` is `None` for code that
    /// was translated before instrumentation was enabled.
    #[inline]
    pub fn on_block(&mut self, block: Option<&'static Block>) {
        if self.patch.is_some() {
            let rip = self.guest.rip();
            self.finish_instruction(rip);
        }
        if let (true, Some(block)) = (self.is_traced(), block) {
            self.trace_block(block);
        }
        match block {
            Some(block) if self.cpu.is_observed() => {
                self.cpu.enter_block(block, &mut self.guest);
                self.cpu.deliver_due_nmi(&mut self.guest);
            }
            _ => self.synchronize(|_| ()),
        }
    }

    fn is_traced(&self) -> bool {
        self.tracer.as_ref().is_some_and(Tracer::is_recording)
    }

    #[cold]
    fn trace_block(&mut self, block: &Block) {
        if let Some(tracer) = &mut self.tracer {
            check_trace_io(tracer.record_block(block, self.guest.read(Register::RSP)));
        }
    }

    #[inline]
    pub fn on_access(&mut self, access: Access) {
        if let Some(tracer) = &mut self.tracer {
            tracer.record_access(&access);
        }
        self.cpu.access(access, &mut self.guest);
    }

    pub fn on_interrupt(&mut self, from: u64, to: u64) {
        self.finish_instruction(from);
        self.cpu.exit_block(from, &mut self.guest);
        if let Some(tracer) = &mut self.tracer {
            tracer.record_interrupt(from, to, self.cpu.op_data3());
            self.synchronize(|_| ());
        }
    }

    pub fn on_exception(&mut self, from: u64) {
        self.finish_instruction(from);
        self.cpu.abort_block(&mut self.guest);
    }

    /// Updates the CPU's cycle and instruction counts, runs `change`, delivers an NMI that is due,
    /// and sets the timer to the next deadline.
    #[inline(never)]
    fn synchronize<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        if !self.cpu.is_observed() {
            self.cpu.advance_unobserved(self.timer.elapsed());
        }
        let result = change(self);
        self.cpu.deliver_due_nmi(&mut self.guest);
        if self.cpu.is_observed() {
            enable_instrumentation();
        }
        let needs_accesses = self.cpu.is_observed() || self.is_traced();
        if NEEDS_ACCESSES[self.index].load(Relaxed) != needs_accesses {
            NEEDS_ACCESSES[self.index].store(needs_accesses, Relaxed);
        }
        let needs_every_block = needs_accesses || self.patch.is_some();
        self.timer.set(if needs_every_block {
            0
        } else {
            self.cpu.instructions_until_deadline()
        });
        result
    }

    /// Called before QEMU executes `instruction`. If QEMU must skip it, returns the address at
    /// which execution resumes.
    pub fn on_instruction(&mut self, instruction: &Instruction) -> Option<u64> {
        match instruction.kind {
            Kind::ReadMsr | Kind::WriteMsr | Kind::ReadPmc => {
                return self.emulate_msr_access(instruction)
            }
            Kind::Cpuid => self.emulate_cpuid(instruction),
            Kind::Halt => self.synchronize(|this| {
                this.cpu.retire_until(instruction.end, &mut this.guest);
                this.cpu.halt(&mut this.guest);
            }),
            // A CPU leaves real mode only after a reset, a resume or coming online, so this write
            // stands for all three.
            Kind::WriteCr(0) if !bit(0).is_set(self.guest.read(Register::CR0)) => {
                self.synchronize(|this| this.cpu.reset());
            }
            Kind::WriteCr(3 | 4) => self.cpu.flush_user_pages(),
            Kind::Invlpg(operand) => {
                let address = operand.address(0, |number| self.guest.read(Register(number)));
                self.cpu.invalidate_page(address);
            }
            Kind::Prefetch(operand) if self.cpu.is_observed() => {
                let next = self.next_address(instruction);
                let address = operand.address(next, |number| self.guest.read(Register(number)));
                self.on_access(Access {
                    address,
                    offset: instruction.start,
                    load: true,
                    prefetch: true,
                    ..Access::default()
                });
            }
            _ => {}
        }
        None
    }

    fn emulate_cpuid(&mut self, instruction: &Instruction) {
        let [leaf, argument] = [Register::RAX, Register::RCX].map(|r| self.guest.read(r) as u32);
        let tracer = self.tracer.as_mut();
        let eax = tracer.and_then(|tracer| check_trace_io(tracer.handle_cpuid(leaf, argument)));
        self.defer_patch(eax.map_or(Patch::Cpuid(leaf), Patch::Eax), instruction);
        if eax.is_some() {
            enable_instrumentation();
            self.synchronize(|_| ());
        }
    }

    fn next_address(&mut self, instruction: &Instruction) -> u64 {
        (self.guest.rip() & !PAGE_MASK) + u64::from(instruction.end)
    }

    fn emulate_msr_access(&mut self, instruction: &Instruction) -> Option<u64> {
        const USER_RDPMC: u32 = 8;
        let number = self.guest.read(Register::RCX) as u32;
        let rdpmc = instruction.kind == Kind::ReadPmc;
        let msr = if rdpmc {
            Msr::from_counter(number)
        } else {
            Msr::from_number(number)
        }?;
        let allowed = self.guest.is_privileged()
            || rdpmc && bit(USER_RDPMC).is_set(self.guest.read(Register::CR4));
        if !allowed || msr == Msr::CounterLvt && instruction.kind == Kind::ReadMsr {
            return None;
        }
        if let (Msr::Ibs(_) | Msr::CycleCount, Some(tracer)) = (msr, &mut self.tracer) {
            tracer.record_msr(number, instruction.kind == Kind::WriteMsr);
        }
        let result = self.synchronize(|this| {
            this.cpu.retire_until(instruction.start, &mut this.guest);
            if instruction.kind != Kind::WriteMsr {
                return this.cpu.read_msr(msr).map(|value| Some(Patch::Msr(value)));
            }
            let [low, high] = [Register::RAX, Register::RDX].map(|r| this.guest.read(r));
            let value = (high << 32) | low & 0xffff_ffff;
            this.cpu.write_msr(msr, value).map(|()| None)
        });
        let patch = result.unwrap_or_else(|error| {
            let address =
                self.next_address(instruction) - u64::from(instruction.end - instruction.start);
            exit_with_error(format!("CPU {} at {address:#x}: {error}", self.index))
        });
        // QEMU treats unknown MSRs as read-as-zero and write-ignored, but raises a fault for RDPMC
        // and the extended LVT, so it must skip those instructions.
        let skip = rdpmc || matches!(msr, Msr::ExtendedLvt(_));
        match patch {
            Some(patch) if skip => self.apply_patch(patch),
            Some(patch) => self.defer_patch(patch, instruction),
            None => {}
        }
        skip.then(|| self.next_address(instruction))
    }

    fn defer_patch(&mut self, patch: Patch, instruction: &Instruction) {
        self.patch = Some((patch, page_offset(instruction.end.into())));
        if instruction.ends_block {
            self.synchronize(|_| ());
        }
    }

    /// Applies the pending patch if `next` is the address of the following instruction. Otherwise
    /// the instruction did not complete, and the patch is discarded.
    pub fn finish_instruction(&mut self, next: u64) {
        match self.patch.take() {
            Some((patch, offset)) if offset == page_offset(next) => self.apply_patch(patch),
            _ => {}
        }
    }

    fn apply_patch(&mut self, patch: Patch) {
        match patch {
            Patch::Msr(value) => {
                self.guest.write(Register::RAX, value & 0xffff_ffff);
                self.guest.write(Register::RDX, value >> 32);
            }
            Patch::Eax(value) => self.guest.write(Register::RAX, value.into()),
            Patch::Cpuid(leaf) => {
                let registers = [Register::RAX, Register::RBX, Register::RCX, Register::RDX];
                let mut values = registers.map(|register| self.guest.read(register) as u32);
                self.plugin.config.cpu_model.patch_cpuid(leaf, &mut values);
                for (register, value) in registers.into_iter().zip(values) {
                    self.guest.write(register, value.into());
                }
            }
        }
    }
}
