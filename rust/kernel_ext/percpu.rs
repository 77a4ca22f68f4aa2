// SPDX-License-Identifier: GPL-2.0

//! Static per-CPU variables.
//!
//! C header: `include/linux/percpu-defs.h`

use crate::{arch, bindings, context::IrqsDisabled};
use core::{cell::UnsafeCell, ptr::with_exposed_provenance_mut};

/// One `T` for each CPU. Declare it with [`per_cpu!`](crate::per_cpu).
///
/// `T` must be [`Sync`], because an NMI can access a copy concurrently with the code it interrupts.
///
/// # Invariants
///
/// `self` is a static in the per-CPU section. Its address is never dereferenced: adding a CPU's
/// offset to it gives that CPU's copy, which lives as long as the module.
#[repr(transparent)]
pub struct PerCpu<T: Sync>(UnsafeCell<T>);

// SAFETY: Only shared references to the copies are handed out, and `T` is `Sync`.
unsafe impl<T: Sync> Sync for PerCpu<T> {}

impl<T: Sync> PerCpu<T> {
    /// # Safety
    ///
    /// The result must initialise a static in the section `.data..percpu`. `value` must be the value
    /// of a constant, because each CPU gets a bytewise copy of it.
    #[doc(hidden)]
    pub const unsafe fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Returns the current CPU's copy: `this_cpu_ptr()`.
    #[inline]
    pub fn get<'a>(&'static self, _: IrqsDisabled<'a>) -> &'a T {
        // SAFETY: The result is a valid copy by the type invariant.
        unsafe { &*arch::percpu::this_cpu_ptr(self.0.get()) }
    }

    /// Returns the number and the copy of every possible CPU.
    pub fn iter(&'static self) -> impl Iterator<Item = (u32, &'static T)> {
        // SAFETY: Each pointer is to a valid copy by the type invariant.
        for_each_possible_cpu(self.0.get()).map(|(cpu, copy)| (cpu, unsafe { &*copy }))
    }
}

/// Returns the number of every possible CPU, with `per_cpu_ptr(base, cpu)`.
pub(crate) fn for_each_possible_cpu<T>(base: *mut T) -> impl Iterator<Item = (u32, *mut T)> {
    (0..kernel::cpu::nr_cpu_ids())
        // SAFETY: The helper accepts any number.
        .filter(|&cpu| unsafe { bindings::cpu_possible(cpu) })
        .map(move |cpu| {
            // SAFETY: `cpu` is a possible CPU.
            let offset = unsafe { bindings::per_cpu_offset(cpu) } as usize;
            let address = base.expose_provenance().wrapping_add(offset);
            (cpu, with_exposed_provenance_mut(address))
        })
}

/// Declares statics of type [`PerCpu`]: `DEFINE_PER_CPU()`.
///
/// All modules share a few kilobytes for these (`PERCPU_MODULE_RESERVE`), so keep them small.
///
/// # Examples
///
/// ```
/// use kernel_ext::{context::IrqsDisabled, local64::Local64, per_cpu};
///
/// per_cpu! {
///     static LAST_VALUE: Local64 = Local64::new(0);
/// }
///
/// fn record_value(irqs_disabled: IrqsDisabled<'_>, value: u64) {
///     LAST_VALUE.get(irqs_disabled).store(value);
/// }
/// ```
#[macro_export]
macro_rules! per_cpu {
    ($($(#[$meta:meta])* $vis:vis static $name:ident: $type:ty = $value:expr;)*) => {$(
        $(#[$meta])*
        #[link_section = ".data..percpu"]
        $vis static $name: $crate::percpu::PerCpu<$type> = {
            #[allow(clippy::declare_interior_mutable_const)]
            const VALUE: $type = $value;
            // SAFETY: This initialises a static in the per-CPU section, from a constant.
            unsafe { $crate::percpu::PerCpu::new(VALUE) }
        };
    )*};
}
