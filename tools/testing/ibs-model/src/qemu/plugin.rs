// SPDX-License-Identifier: GPL-2.0

//! The state that all vCPUs share.

use super::{interner::Interner, sys};
use crate::config::Config;
use crate::decode::{Block, Instruction};
use crate::memory::{Fabric, MAX_CPUS};
use crate::trace::Trace;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::{ffi::c_void, ptr, sync::OnceLock};

pub struct Plugin {
    pub id: sys::qemu_plugin_id_t,
    pub config: Config,
    pub fabric: Fabric,
    pub trace: Option<Trace>,
    /// QEMU's per-vCPU storage, which holds the count of each `InstructionTimer`.
    pub scoreboard: AtomicPtr<sys::qemu_plugin_scoreboard>,
    pub blocks: Interner<Block>,
    pub instructions: Interner<Instruction>,
    /// Registers the global callbacks, which a plugin reset removes.
    pub register_callbacks: extern "C" fn(*mut c_void),
}

pub static PLUGIN: OnceLock<Plugin> = OnceLock::new();
/// For each vCPU, whether the model or the trace needs its memory accesses. If not, the memory
/// callback returns after testing this flag.
pub static NEEDS_ACCESSES: [AtomicBool; MAX_CPUS] = [const { AtomicBool::new(false) }; MAX_CPUS];
/// Whether newly translated code reports its blocks and memory accesses. It is `false` until the
/// first CPU is observed, which keeps the boot fast.
pub static INSTRUMENTING: AtomicBool = AtomicBool::new(false);

pub fn plugin() -> &'static Plugin {
    PLUGIN
        .get()
        .expect("qemu_plugin_install sets PLUGIN before any callback runs")
}

/// Sets `INSTRUMENTING`, and makes QEMU retranslate all code before this vCPU's next block.
pub fn enable_instrumentation() {
    if !INSTRUMENTING.load(Relaxed) && !INSTRUMENTING.swap(true, Relaxed) {
        // SAFETY: The ID is this plugin's. The reset removes its callbacks, and then calls
        // `register_callbacks` to restore them.
        unsafe {
            sys::qemu_plugin_reset(
                plugin().id,
                Some(plugin().register_callbacks),
                ptr::null_mut(),
            )
        }
    }
}
