// SPDX-License-Identifier: GPL-2.0

//! Maps QEMU's vCPU index to the plugin's state for that vCPU.

use super::vcpu::Vcpu;
use crate::memory::MAX_CPUS;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ffi::c_uint, ptr};

static VCPUS: [AtomicPtr<Vcpu>; MAX_CPUS] = [const { AtomicPtr::new(ptr::null_mut()) }; MAX_CPUS];

/// Stores the state of vCPU `index`. It is never freed.
pub fn register_vcpu(index: usize, vcpu: Vcpu) {
    VCPUS[index].store(Box::into_raw(Box::new(vcpu)), Relaxed);
}

/// Runs `action` on the state of vCPU `index`.
///
/// # Safety
///
/// The caller is a callback of vCPU `index`. QEMU serializes a vCPU's callbacks, and the first one,
/// `on_vcpu_init`, calls [`register_vcpu`].
#[inline]
pub unsafe fn with_vcpu<T>(index: c_uint, action: impl FnOnce(&mut Vcpu) -> T) -> T {
    // SAFETY: By the precondition, the pointer is set and no other reference to its target exists.
    action(unsafe { &mut *VCPUS[index as usize % MAX_CPUS].load(Relaxed) })
}
