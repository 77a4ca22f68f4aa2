// SPDX-License-Identifier: GPL-2.0

//! Tokens that prove which context the code runs in.
//!
//! A token is not [`Send`] and cannot outlive the callback that receives it, and neither can
//! anything that borrows its lifetime. As with the kernel's RCU and spinlock guards, the types do
//! not prevent sleeping while a token exists.

use crate::{bindings, ptrace};
use core::marker::PhantomData;
use kernel::ffi::c_ulong;

/// Proof that local interrupts are disabled for `'a`.
///
/// The task cannot be preempted or migrated, but an NMI can still interrupt it.
#[derive(Clone, Copy)]
pub struct IrqsDisabled<'a>(PhantomData<(&'a (), *mut ())>);

impl IrqsDisabled<'_> {
    /// Creates a token without disabling interrupts.
    ///
    /// # Safety
    ///
    /// Local interrupts must stay disabled for the token's lifetime.
    #[inline]
    pub unsafe fn assume_disabled() -> Self {
        Self(PhantomData)
    }

    /// Runs `f` with local interrupts disabled.
    ///
    /// The [`Send`] bounds keep interrupt guards, which are not `Send`, from crossing the boundary
    /// of `f`. Dropping an older guard inside `f` would enable interrupts while the token exists,
    /// and a guard that `f` returned would outlive the section that it relies on.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel_ext::{context::IrqsDisabled, x86::tsc};
    ///
    /// fn read_tsc() -> u64 {
    ///     IrqsDisabled::with(|irqs_disabled| tsc::rdtsc(irqs_disabled))
    /// }
    /// ```
    ///
    /// `f` cannot capture a guard:
    ///
    /// ```compile_fail,E0277
    /// fn enable_interrupts_early() {
    ///     let guard = kernel::interrupt::local_interrupt_disable();
    ///     kernel_ext::context::IrqsDisabled::with(|_| drop(guard));
    /// }
    /// ```
    ///
    /// It cannot return one:
    ///
    /// ```compile_fail,E0277
    /// fn keep_guard() {
    ///     kernel_ext::context::IrqsDisabled::with(|_| kernel::interrupt::local_interrupt_disable());
    /// }
    /// ```
    ///
    /// And the token cannot escape:
    ///
    /// ```compile_fail,E0521
    /// use kernel_ext::context::IrqsDisabled;
    ///
    /// fn keep_token(keep: fn(IrqsDisabled<'static>)) {
    ///     IrqsDisabled::with(|irqs_disabled| keep(irqs_disabled));
    /// }
    /// ```
    pub fn with<R: Send>(f: impl FnOnce(IrqsDisabled<'_>) -> R + Send) -> R {
        // SAFETY: `local_irq_save()` has no precondition.
        let flags = unsafe { bindings::local_irq_save() };
        // SAFETY: Interrupts are disabled, and `f` owns no guard whose drop could enable them. The
        // token cannot outlive `f`.
        let result = f(unsafe { IrqsDisabled::assume_disabled() });
        // SAFETY: `flags` was saved above, on this CPU.
        unsafe { bindings::local_irq_restore(flags) };
        result
    }
}

/// Proof that the code runs in the handler of a hard IRQ or an NMI for `'a`.
///
/// # Invariants
///
/// `regs` points to the registers that were saved on entry, and is valid for `'a`.
#[derive(Clone, Copy)]
pub struct InterruptContext<'a> {
    regs: *mut bindings::pt_regs,
    irqs_disabled: IrqsDisabled<'a>,
}

impl<'a> InterruptContext<'a> {
    /// # Safety
    ///
    /// The interrupt that saved `regs` must be in progress on this CPU for `'a`, with local
    /// interrupts disabled.
    #[inline]
    pub(crate) unsafe fn from_regs(regs: *mut bindings::pt_regs) -> Self {
        // INVARIANT: The caller guarantees it.
        Self {
            regs,
            // SAFETY: The caller guarantees that interrupts are disabled.
            irqs_disabled: unsafe { IrqsDisabled::assume_disabled() },
        }
    }

    /// Returns the proof that interrupts are disabled.
    #[inline]
    pub fn irqs_disabled(self) -> IrqsDisabled<'a> {
        self.irqs_disabled
    }

    /// Returns whether the interrupted code ran in kernel mode: `!user_mode(regs)`.
    #[inline]
    pub fn is_kernel_mode(self) -> bool {
        // SAFETY: `regs` is valid by the type invariant.
        !unsafe { ptrace::user_mode(self.regs) }
    }

    /// Returns whether the interrupted task was running a virtual machine: `PF_VCPU`.
    ///
    /// KVM sets the flag shortly before it enters the guest, and clears it after it has handled the
    /// interrupts that caused an exit.
    #[inline]
    pub fn is_vcpu_running(self) -> bool {
        // SAFETY: The helper only reads a field of `current`.
        unsafe { bindings::current_is_running_vcpu() }
    }

    /// Returns the saved registers. They are valid for reads for `'a`.
    #[inline]
    pub fn regs(self) -> *mut bindings::pt_regs {
        self.regs
    }
}

/// Proof that the code runs in an NMI handler for `'a`.
#[derive(Clone, Copy)]
pub struct NmiContext<'a>(InterruptContext<'a>);

impl<'a> NmiContext<'a> {
    /// Creates a token from the argument of an NMI handler.
    ///
    /// # Safety
    ///
    /// The NMI that saved `regs` must be in progress on this CPU for `'a`.
    #[inline]
    pub unsafe fn from_regs(regs: *mut bindings::pt_regs) -> Self {
        // SAFETY: The caller guarantees the NMI, and NMI handlers run with interrupts disabled.
        Self(unsafe { InterruptContext::from_regs(regs) })
    }

    /// Copies the current task's or the kernel's code at `address` to `buffer`. The bytes that cannot
    /// be read keep their value or become 0.
    #[inline]
    pub fn read_code(self, address: u64, buffer: &mut [u8]) {
        let (pointer, size) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: `buffer` is valid for writes. The helper accepts any address, and is NMI-safe.
        unsafe { bindings::copy_code_nmi(pointer, address as c_ulong, size) };
    }

    /// Returns the token for code that accepts an IRQ as well as an NMI.
    #[inline]
    pub fn interrupt(self) -> InterruptContext<'a> {
        self.0
    }

    /// Returns the proof that interrupts are disabled.
    #[inline]
    pub fn irqs_disabled(self) -> IrqsDisabled<'a> {
        self.0.irqs_disabled
    }
}
