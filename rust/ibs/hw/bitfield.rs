// SPDX-License-Identifier: GPL-2.0

//! Register types with named bit fields.

use core::fmt::{self, Write};

/// Contiguous bits of a register or of a config word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitRange {
    /// The most significant bit.
    pub msb: u32,
    /// The least significant bit.
    pub lsb: u32,
}

impl BitRange {
    /// Bits `msb` to `lsb`, inclusive.
    #[inline]
    pub const fn new(msb: u32, lsb: u32) -> Self {
        Self { msb, lsb }
    }

    /// A single bit.
    #[inline]
    pub const fn bit(bit: u32) -> Self {
        Self::new(bit, bit)
    }

    /// Returns the mask of the bits, like `GENMASK()`.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX.wrapping_shl(self.lsb) & u64::MAX.wrapping_shr(63u32.wrapping_sub(self.msb))
    }

    /// Extracts the bits from `word`, like `FIELD_GET()`.
    #[inline]
    pub const fn get(self, word: u64) -> u64 {
        (word & self.mask()).wrapping_shr(self.lsb)
    }

    /// Returns `word` with the bits replaced by `value`, which is truncated to fit.
    #[inline]
    pub const fn replace(self, word: u64, value: u64) -> u64 {
        (word & !self.mask()) | (value.wrapping_shl(self.lsb) & self.mask())
    }
}

/// Describes one field of a register, for tools. It displays as AMD's name, such as `DcMissLat`.
#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    /// The name of its getter, such as `dc_miss_lat`.
    pub getter: &'static str,
    /// Its bits.
    pub bits: BitRange,
}

impl fmt::Display for FieldInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut starts_word = true;
        for character in self.getter.chars() {
            match character {
                '_' => {}
                _ if starts_word => f.write_char(character.to_ascii_uppercase())?,
                _ => f.write_char(character)?,
            }
            starts_word = !character.is_ascii_alphabetic();
        }
        Ok(())
    }
}

/// Declares a register type, in the syntax of the kernel's `bitfield!`, which cargo builds cannot
/// use.
///
/// A field is `msb:lsb getter`, then `=> bool` if it is a flag, then `, setter` if the driver sets
/// it. The setter is spelled out because `macro_rules!` cannot concatenate identifiers.
macro_rules! bitfield {
    ($(#[$doc:meta])* pub struct $register:ident(u64) {$(
        $(#[$field_doc:meta])*
        $msb:literal:$lsb:literal $getter:ident $(=> $type:ident)? $(, $setter:ident)?;
    )*}) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $register(pub u64);

        impl $register {
            /// Every field, in ascending order of bits.
            pub const FIELDS: &[FieldInfo] = &[$(FieldInfo {
                getter: stringify!($getter),
                bits: BitRange::new($msb, $lsb),
            }),*];

            /// Reads the register.
            #[inline]
            pub fn read(msrs: &impl ReadMsr) -> Self {
                Self(msrs.read(Msr::$register))
            }

            $(
                bitfield!(@getter $(#[$field_doc])* $getter $msb $lsb $($type)?);
                bitfield!(@setter [$($setter)?] $getter $msb $lsb $($type)?);
            )*
        }

        impl From<$register> for u64 {
            #[inline]
            fn from(register: $register) -> u64 {
                register.0
            }
        }
    };
    (@getter $(#[$doc:meta])* $getter:ident $msb:literal $lsb:literal bool) => {
        $(#[$doc])*
        #[inline]
        pub const fn $getter(self) -> bool {
            self.0 & BitRange::new($msb, $lsb).mask() != 0
        }
    };
    (@getter $(#[$doc:meta])* $getter:ident $msb:literal $lsb:literal) => {
        $(#[$doc])*
        #[inline]
        pub const fn $getter(self) -> u64 {
            BitRange::new($msb, $lsb).get(self.0)
        }
    };
    (@setter [] $($field:tt)*) => {};
    (@setter [$setter:ident] $getter:ident $msb:literal $lsb:literal) => {
        bitfield!(@setter [$setter] $getter $msb $lsb u64);
    };
    (@setter [$setter:ident] $getter:ident $msb:literal $lsb:literal $type:ident) => {
        #[doc = concat!("Returns the register with [`Self::", stringify!($getter), "`] replaced.")]
        #[inline]
        pub const fn $setter(self, value: $type) -> Self {
            Self(BitRange::new($msb, $lsb).replace(self.0, value as u64))
        }
    };
}
pub(super) use bitfield;
