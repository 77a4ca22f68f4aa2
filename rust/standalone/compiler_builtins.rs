// SPDX-License-Identifier: GPL-2.0

//! rustc links this crate into every `no_std` program. It is empty, so modpost reports any use of
//! an intrinsic that the kernel does not export, such as 128-bit division.

#![feature(compiler_builtins)]
#![compiler_builtins]
#![no_builtins]
#![allow(internal_features)]
