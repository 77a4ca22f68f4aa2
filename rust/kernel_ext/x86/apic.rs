// SPDX-License-Identifier: GPL-2.0

//! AMD's extended local vector table (LVT) in the local APIC.
//!
//! C header: `arch/x86/include/asm/apic.h`

use crate::{bindings, context::IrqsDisabled};
use kernel::{error::to_result, prelude::*};

/// What an extended LVT entry does when its source signals an interrupt.
#[derive(Clone, Copy)]
pub enum EilvtMode {
    /// It delivers an NMI.
    Nmi,
    /// It delivers nothing.
    Masked,
}

/// Programs entry `offset` of this CPU's extended LVT.
///
/// Fails, and the kernel logs the conflict, if the entry is in use for another vector.
pub fn setup_apic_eilvt(_: IrqsDisabled<'_>, offset: u8, mode: EilvtMode) -> Result {
    if u32::from(offset) >= bindings::APIC_EILVT_NR_AMD_10H {
        return Err(EINVAL);
    }
    let (delivery_mode, mask) = match mode {
        EilvtMode::Nmi => (bindings::APIC_DELIVERY_MODE_NMI, 0),
        EilvtMode::Masked => (bindings::APIC_DELIVERY_MODE_FIXED, 1),
    };
    // SAFETY: The entry exists, and the token keeps the call on one CPU.
    to_result(unsafe { bindings::setup_APIC_eilvt(offset, 0, delivery_mode as u8, mask) })
}
