// SPDX-License-Identifier: GPL-2.0

//! Instruments each block that QEMU translates.

use super::plugin::{plugin, INSTRUMENTING, NEEDS_ACCESSES};
use super::{fatal::check_trace_io, sys, timer::InstructionTimer, vcpu_table::with_vcpu};
use crate::bits::is_kernel_address;
use crate::decode::{classify, page_offset, Block, Instruction, Kind};
use crate::{fusion::is_fused, sample::Access};
use std::ffi::{c_uint, c_void, CStr};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

/// A memory callback's argument is the instruction's page offset, ORed with these flags.
const LOCKED: usize = 1 << 16;
const STREAMING: usize = 1 << 17;

/// # Invariants
///
/// `raw` belongs to the block that is being translated.
struct InstructionHandle {
    raw: *mut sys::qemu_plugin_insn,
    instruction: Instruction,
    bytes: [u8; 16],
}

impl InstructionHandle {
    /// # Safety
    ///
    /// `tb` is being translated, and has `count` instructions, which is more than `index`.
    unsafe fn new(tb: *mut sys::qemu_plugin_tb, index: usize, count: usize) -> Self {
        let mut bytes = [0; 16];
        // SAFETY: The caller guarantees that the instruction exists, and QEMU copies at most
        // `bytes.len()` bytes.
        let (handle, address, length) = unsafe {
            let handle = sys::qemu_plugin_tb_get_insn(tb, index);
            let length = sys::qemu_plugin_insn_data(handle, bytes.as_mut_ptr().cast(), bytes.len());
            (handle, sys::qemu_plugin_insn_vaddr(handle), length)
        };
        let instruction = Instruction {
            kind: classify(&bytes[..length]),
            start: page_offset(address),
            end: page_offset(address) + length as u16,
            ends_block: index + 1 == count,
        };
        Self {
            raw: handle,
            instruction,
            bytes,
        }
    }

    fn register_exec_callback(
        &self,
        callback: sys::qemu_plugin_vcpu_udata_cb_t,
        argument: *mut c_void,
    ) {
        let flags = sys::QEMU_PLUGIN_CB_RW_REGS_PC;
        // SAFETY: The handle is valid by the invariant.
        unsafe { sys::qemu_plugin_register_vcpu_insn_exec_cb(self.raw, callback, flags, argument) }
    }

    /// Returns the instruction's `code` record for the trace.
    fn disassemble(&self) -> String {
        let length = self.instruction.end - self.instruction.start;
        // SAFETY: The handle is valid by the invariant. QEMU returns a C string that the caller
        // frees.
        unsafe {
            let address = sys::qemu_plugin_insn_vaddr(self.raw);
            let text = sys::qemu_plugin_insn_disas(self.raw);
            let assembly = CStr::from_ptr(text).to_string_lossy();
            let line = format!("code {address:x} {length:x} {assembly}\n");
            sys::g_free(text.cast());
            line
        }
    }

    fn register_memory_callback(&self) {
        let site_info = usize::from(self.instruction.start)
            | match self.instruction.kind {
                Kind::Locked => LOCKED,
                Kind::StreamingStore => STREAMING,
                _ => 0,
            };
        // SAFETY: The handle is valid by the invariant.
        unsafe {
            sys::qemu_plugin_register_vcpu_mem_cb(
                self.raw,
                Some(on_access),
                sys::QEMU_PLUGIN_CB_R_REGS,
                sys::QEMU_PLUGIN_MEM_RW,
                ptr::without_provenance_mut(site_info),
            );
        }
    }
}

pub unsafe extern "C" fn on_translate(tb: *mut sys::qemu_plugin_tb, _: *mut c_void) {
    let instrumenting = INSTRUMENTING.load(Relaxed);
    // SAFETY: QEMU passes the block that it is translating.
    let (count, address) = unsafe {
        (
            sys::qemu_plugin_tb_n_insns(tb),
            sys::qemu_plugin_tb_vaddr(tb),
        )
    };
    let mut offsets = Vec::with_capacity(if instrumenting { count + 1 } else { 0 });
    let trace = plugin().trace.as_ref();
    let trace = trace.filter(|_| instrumenting && is_kernel_address(address));
    let mut listing = String::new();
    let (mut block, mut previous, mut previous_bytes) = (ptr::null_mut(), Kind::Plain, [0xcc; 16]);
    let config = &plugin().config;
    for index in 0..count {
        // SAFETY: As above, and the index is in range.
        let handle = unsafe { InstructionHandle::new(tb, index, count) };
        let Instruction {
            kind, start, end, ..
        } = handle.instruction;
        if matches!(previous, Kind::ReadMsr | Kind::Cpuid) {
            handle
                .register_exec_callback(Some(on_result), ptr::without_provenance_mut(start.into()));
        }
        previous = kind;
        if trace.is_some() {
            listing += &handle.disassemble();
        }
        if instrumenting {
            handle.register_memory_callback();
            offsets.push(start);
        }
        if instrumenting && handle.instruction.ends_block {
            offsets.push(end);
            block = plugin().blocks.intern(Block {
                address,
                // SAFETY: The handle is valid by the invariant.
                page: unsafe { sys::qemu_plugin_insn_haddr(handle.raw) }.addr() as u64 >> 12,
                offsets: std::mem::take(&mut offsets).into(),
                last_kind: kind,
                ends_fused: config.fuse
                    && is_fused(config.cpu_model.family, &previous_bytes, &handle.bytes),
            });
        }
        previous_bytes = handle.bytes;
        let emulated = match kind {
            Kind::ReadMsr | Kind::WriteMsr | Kind::ReadPmc | Kind::Cpuid => true,
            Kind::Halt | Kind::WriteCr(0) => true,
            Kind::Prefetch(_) | Kind::Invlpg(_) | Kind::WriteCr(_) => instrumenting,
            _ => false,
        };
        if emulated {
            let instruction = plugin().instructions.intern(handle.instruction);
            handle.register_exec_callback(Some(on_instruction), instruction);
        }
    }
    if let Some(trace) = trace {
        check_trace_io(trace.write(&listing));
    }
    // SAFETY: As above. `on_block` expects a `Block` or null.
    unsafe { InstructionTimer::attach(tb, count as u64, Some(on_block), block) };
}

unsafe extern "C" fn on_block(vcpu: c_uint, block: *mut c_void) {
    // SAFETY: This is a callback of `vcpu`, and its argument is an interned `Block` or null.
    unsafe { with_vcpu(vcpu, |vcpu| vcpu.on_block(block.cast::<Block>().as_ref())) }
}

unsafe extern "C" fn on_instruction(vcpu: c_uint, instruction: *mut c_void) {
    // SAFETY: This is a callback of `vcpu`, and its argument is an interned `Instruction`.
    let next = unsafe { with_vcpu(vcpu, |vcpu| vcpu.on_instruction(&*instruction.cast())) };
    if let Some(next) = next {
        // SAFETY: The callback may set the PC. This jumps out of a frame with nothing to drop.
        unsafe { sys::qemu_plugin_set_pc(next) }
    }
}

unsafe extern "C" fn on_result(vcpu: c_uint, offset: *mut c_void) {
    // SAFETY: This is a callback of `vcpu`.
    unsafe { with_vcpu(vcpu, |vcpu| vcpu.finish_instruction(offset.addr() as u64)) }
}

unsafe extern "C" fn on_access(
    vcpu: c_uint,
    info: sys::qemu_plugin_meminfo_t,
    address: u64,
    site_info: *mut c_void,
) {
    if NEEDS_ACCESSES[vcpu as usize % NEEDS_ACCESSES.len()].load(Relaxed) {
        // SAFETY: The arguments are those of this callback.
        unsafe { forward_access(vcpu, info, address, site_info.addr()) }
    }
}

/// # Safety
///
/// The arguments are those of a memory callback that is running.
#[inline(never)]
unsafe extern "C" fn forward_access(
    vcpu: c_uint,
    info: sys::qemu_plugin_meminfo_t,
    address: u64,
    site_info: usize,
) {
    // SAFETY: By the precondition, QEMU supplied `info`.
    let (store, shift) = unsafe {
        (
            sys::qemu_plugin_mem_is_store(info),
            sys::qemu_plugin_mem_size_shift(info),
        )
    };
    let access = Access {
        address,
        offset: site_info as u16,
        bytes: 1 << shift,
        load: !store,
        store,
        locked: site_info & LOCKED != 0,
        streaming: site_info & STREAMING != 0,
        ..Access::default()
    };
    // SAFETY: This is a callback of `vcpu`.
    unsafe { with_vcpu(vcpu, |vcpu| vcpu.on_access(access)) }
}
