// SPDX-License-Identifier: GPL-2.0

//! The QEMU plugin's entry point and its global callbacks.

mod fatal;
mod guest;
mod interner;
mod plugin;
mod sys;
mod timer;
mod translate;
mod vcpu;
mod vcpu_table;

use crate::config::Config;
use crate::memory::{Fabric, MAX_CPUS};
use crate::trace::Trace;
use fatal::{check_trace_io, exit_with_error};
use guest::Guest;
use interner::Interner;
use plugin::{plugin, Plugin, PLUGIN};
use std::ffi::{c_char, c_int, c_uint, c_void, CStr};
use std::sync::atomic::AtomicPtr;
use std::{fs::File, ptr, slice};
use timer::InstructionTimer;
use vcpu::Vcpu;
use vcpu_table::{register_vcpu, with_vcpu};

extern "C" fn register_callbacks(_: *mut c_void) {
    let (id, none) = (plugin().id, ptr::null_mut());
    let kinds = sys::QEMU_PLUGIN_DISCON_INTERRUPT | sys::QEMU_PLUGIN_DISCON_EXCEPTION;
    // SAFETY: The ID is this plugin's, and none of the callbacks uses its argument.
    unsafe {
        sys::qemu_plugin_register_vcpu_init_cb(id, Some(on_vcpu_init), none);
        sys::qemu_plugin_register_vcpu_tb_trans_cb(id, Some(translate::on_translate), none);
        sys::qemu_plugin_register_vcpu_discon_cb(id, kinds, Some(on_discontinuity), none);
    }
}

unsafe extern "C" fn on_vcpu_init(vcpu: c_uint, _: *mut c_void) {
    let index = vcpu as usize;
    // SAFETY: This is a callback of vCPU `index`, and `with_vcpu` gives the result only to that
    // vCPU's callbacks.
    let guest = unsafe { Guest::new(index) };
    let state = Vcpu::new(plugin(), index, guest, InstructionTimer::new(vcpu));
    register_vcpu(index, state);
}

unsafe extern "C" fn on_discontinuity(
    vcpu: c_uint,
    kind: sys::qemu_plugin_discon_type,
    from: u64,
    to: u64,
    _: *mut c_void,
) {
    // SAFETY: This is a callback of `vcpu`.
    unsafe {
        with_vcpu(vcpu, |vcpu| match kind {
            sys::QEMU_PLUGIN_DISCON_EXCEPTION => vcpu.on_exception(from),
            _ => vcpu.on_interrupt(from, to),
        });
    }
}

#[no_mangle]
#[allow(non_upper_case_globals)]
static qemu_plugin_version: c_int = sys::QEMU_PLUGIN_VERSION as c_int;

#[no_mangle]
unsafe extern "C" fn qemu_plugin_install(
    id: sys::qemu_plugin_id_t,
    info: &sys::qemu_info_t,
    argc: c_int,
    argv: *const *const c_char,
) -> c_int {
    let arguments = match argc {
        0 => &[],
        // SAFETY: QEMU passes `argc` pointers in `argv`.
        _ => unsafe { slice::from_raw_parts(argv, argc as usize) },
    };
    // SAFETY: Each element of `argv` is a C string.
    let text = |&argument| unsafe { CStr::from_ptr(argument) }.to_string_lossy();
    let config =
        Config::parse(arguments.iter().map(text)).unwrap_or_else(|error| exit_with_error(error));
    // SAFETY: The union has a single member, which contains only integers.
    let cpu_count = unsafe { info.__bindgen_anon_1.system.max_vcpus } as usize;
    if !info.system_emulation || cpu_count > MAX_CPUS {
        exit_with_error(format!(
            "requires system emulation with at most {MAX_CPUS} CPUs"
        ));
    }
    if config.disabled {
        return 0;
    }
    let trace = config
        .trace
        .as_ref()
        .map(|path| check_trace_io(File::create(path)));
    PLUGIN.get_or_init(|| Plugin {
        id,
        trace: trace.map(|file| Trace::new(file, cpu_count)),
        fabric: Fabric::new(cpu_count, config.node1_base),
        config,
        // SAFETY: The function has no preconditions. 128-byte entries avoid false sharing between
        // vCPUs.
        scoreboard: AtomicPtr::new(unsafe { sys::qemu_plugin_scoreboard_new(128) }),
        blocks: Interner::new(),
        instructions: Interner::new(),
        register_callbacks,
    });
    register_callbacks(ptr::null_mut());
    0
}
