// SPDX-License-Identifier: GPL-2.0

//! AMD Instruction-Based Sampling (IBS), independent of the kernel.
//!
//! Kbuild compiles this crate into the driver and its KUnit suite, and cargo compiles it for
//! `ibstool` and the host tests. It therefore depends on `core` alone, and reaches the hardware and
//! perf through traits.
//!
//! Each module uses only those before it:
//!
//! 1. [`hw`] describes the registers, the capabilities and the errata.
//! 2. [`config`] validates an event's attributes in `perf_event_open`.
//! 3. [`decode`] filters a tagged op or fetch, and converts its registers to a sample.
//! 4. [`mux`] runs several events on one hardware counter, and handles its NMIs.

// Kbuild supplies `no_std` itself.
#![cfg_attr(not(MODULE), no_std)]
#![forbid(unsafe_code)]

pub mod config;
pub mod decode;
pub mod hw;
pub mod mux;
pub mod uapi;
