// SPDX-License-Identifier: GPL-2.0

//! Random values for the fields that a sample marks as invalid.

use fastrand::Rng;

/// Randomizes the bits of `register` that are set in `mask`.
pub fn randomize_bits(register: &mut u64, mask: u64, rng: &mut Rng) {
    *register ^= rng.u64(..) & mask;
}

/// Returns a value for an invalid linear address. Three in four are kernel addresses, so that tests
/// detect a driver that leaks them to user-only events.
pub fn random_linear_address(rng: &mut Rng) -> u64 {
    match rng.u8(..4) {
        0 => rng.u64(0x7f00_0000_0000..0x8000_0000_0000),
        1 => rng.u64(0xffff_8880_0000_0000..0xffff_8881_0000_0000),
        _ => rng.u64(0xffff_ffff_8100_0000..0xffff_ffff_8200_0000),
    }
}

pub fn random_physical_address(rng: &mut Rng) -> u64 {
    rng.u64(1..1 << 40)
}
