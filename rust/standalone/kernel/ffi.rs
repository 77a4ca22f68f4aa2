// SPDX-License-Identifier: GPL-2.0

//! C types as the kernel maps them: `char` is unsigned, and `long` is pointer-sized.

#![allow(missing_docs, non_camel_case_types)]

pub use core::ffi::{
    c_int, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulonglong, c_ushort, c_void,
};

pub type c_char = u8;
pub type c_long = isize;
pub type c_ulong = usize;
