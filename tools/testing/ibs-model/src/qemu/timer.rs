// SPDX-License-Identifier: GPL-2.0

//! A per-vCPU timer that counts guest instructions.

use super::{plugin::plugin, sys};
use std::ffi::{c_uint, c_void};
use std::sync::atomic::Ordering::Relaxed;

/// A counter that translated code increments inline, by the instruction count of each block. QEMU
/// calls the block callback only while the counter is at or above [`Self::EXPIRED`].
pub struct InstructionTimer {
    vcpu: c_uint,
    start_value: u64,
}

impl InstructionTimer {
    const EXPIRED: u64 = 1 << 63;

    pub fn new(vcpu: c_uint) -> Self {
        Self {
            vcpu,
            start_value: 0,
        }
    }

    fn entry() -> sys::qemu_plugin_u64 {
        sys::qemu_plugin_u64 {
            score: plugin().scoreboard.load(Relaxed),
            offset: 0,
        }
    }

    /// Instruments `tb` to advance the timer, and to call `callback` if it has expired.
    ///
    /// # Safety
    ///
    /// `tb` is being translated, and `argument` is what `callback` expects.
    pub unsafe fn attach(
        tb: *mut sys::qemu_plugin_tb,
        instructions: u64,
        callback: sys::qemu_plugin_vcpu_udata_cb_t,
        argument: *mut c_void,
    ) {
        // SAFETY: The caller guarantees that the arguments are valid, and the scoreboard is never
        // freed.
        unsafe {
            sys::qemu_plugin_register_vcpu_tb_exec_cond_cb(
                tb,
                callback,
                sys::QEMU_PLUGIN_CB_RW_REGS,
                sys::QEMU_PLUGIN_COND_GE,
                Self::entry(),
                Self::EXPIRED,
                argument,
            );
            sys::qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(
                tb,
                sys::QEMU_PLUGIN_INLINE_ADD_U64,
                Self::entry(),
                instructions,
            );
        }
    }

    /// The number of instructions since the last call of [`Self::set`].
    pub fn elapsed(&self) -> u64 {
        // SAFETY: The scoreboard is never freed, and has an entry for each vCPU.
        unsafe { sys::qemu_plugin_u64_get(Self::entry(), self.vcpu) - self.start_value }
    }

    /// Makes the timer expire after `instructions` more instructions.
    pub fn set(&mut self, instructions: u64) {
        self.start_value = Self::EXPIRED.saturating_sub(instructions);
        // SAFETY: As in `elapsed`.
        unsafe { sys::qemu_plugin_u64_set(Self::entry(), self.vcpu, self.start_value) }
    }
}
