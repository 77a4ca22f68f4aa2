// SPDX-License-Identifier: GPL-2.0

//! Decides whether an instruction and the conditional branch after it become one op.
//!
//! The rules are those of "Branch Fusion" in AMD's software optimization guides.

/// The first family that fuses arithmetic and logic instructions, and not only CMP and TEST.
const FIRST_ALU_FUSION_FAMILY: u8 = 0x19;

fn strip_prefixes(bytes: &[u8]) -> &[u8] {
    let is_prefix =
        |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67);
    &bytes[bytes.iter().take_while(is_prefix).count()..]
}

/// Returns whether a CPU of `family` fuses the instructions `first` and `second`.
pub fn is_fused(family: u8, first: &[u8], second: &[u8]) -> bool {
    matches!(
        strip_prefixes(second),
        [0x70..=0x7f, ..] | [0x0f, 0x80..=0x8f, ..]
    ) && is_fusible(strip_prefixes(first), family >= FIRST_ALU_FUSION_FAMILY)
}

fn is_fusible(bytes: &[u8], fuses_alu: bool) -> bool {
    const ADD_OR_AND_SUB_XOR: [u8; 5] = [0, 1, 4, 5, 6];
    const CMP: u8 = 7;
    let [opcode, modrm, ref rest @ ..] = *bytes else {
        return false;
    };
    let (mode, extension, base) = (modrm >> 6, (modrm >> 3) & 7, modrm & 7);
    let is_register = mode == 3;
    let is_rip_relative = mode == 0 && base == 5;
    let has_no_base = mode == 0 && base == 4 && rest.first().is_some_and(|sib| sib & 7 == 5);
    let has_displacement = matches!(mode, 1 | 2) || is_rip_relative || has_no_base;
    // Only CMP and TEST can have a memory operand as their first, because they do not write it.
    let is_selected = |operation, has_register_destination| {
        operation == CMP
            || (fuses_alu && has_register_destination && ADD_OR_AND_SUB_XOR.contains(&operation))
    };
    match opcode {
        ..0x40 => match opcode & 7 {
            0 | 1 => is_selected(opcode >> 3, is_register) && !is_rip_relative,
            2 | 3 => is_selected(opcode >> 3, true) && !is_rip_relative,
            // These have the accumulator and an immediate, and no ModRM byte.
            4 | 5 => is_selected(opcode >> 3, true),
            _ => false,
        },
        // An instruction with both an immediate and a displacement is not fused.
        0x80 | 0x81 | 0x83 => is_selected(extension, is_register) && !has_displacement,
        0xf6 | 0xf7 => extension == 0 && !has_displacement,
        0x84 | 0x85 => !is_rip_relative,
        0xa8 | 0xa9 => true,
        // INC and DEC
        0xfe | 0xff => fuses_alu && is_register && extension < 2,
        _ => false,
    }
}
