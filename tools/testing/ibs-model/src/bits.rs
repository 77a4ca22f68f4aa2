// SPDX-License-Identifier: GPL-2.0

//! Fields of 64-bit registers.

/// A contiguous bit field of a register, stored as its mask.
#[derive(Clone, Copy)]
pub struct Field(u64);

/// Returns the field of bits `high:low`, both inclusive.
pub const fn bits(high: u32, low: u32) -> Field {
    Field((u64::MAX >> (63 - high)) & (u64::MAX << low))
}

pub const fn bit(number: u32) -> Field {
    bits(number, number)
}

/// Returns the union of the masks of `fields`.
pub fn combined_mask(fields: &[Field]) -> u64 {
    fields.iter().fold(0, |mask, field| mask | field.0)
}

impl Field {
    pub fn get(self, register: u64) -> u64 {
        (register & self.0) >> self.0.trailing_zeros()
    }

    pub fn is_set(self, register: u64) -> bool {
        register & self.0 != 0
    }

    /// Shifts `value` into the field. A value that does not fit saturates, like the hardware's
    /// latency counters.
    pub fn encode(self, value: impl Into<u64>) -> u64 {
        value.into().min(self.get(u64::MAX)) << self.0.trailing_zeros()
    }

    pub fn mask(self) -> u64 {
        self.0
    }

    pub fn mask_if(self, condition: bool) -> u64 {
        self.0 * u64::from(condition)
    }
}

/// Whether `address` is in the upper half of the address space, which is the kernel's.
pub fn is_kernel_address(address: u64) -> bool {
    bit(63).is_set(address)
}
