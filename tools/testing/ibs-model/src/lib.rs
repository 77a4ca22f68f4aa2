// SPDX-License-Identifier: GPL-2.0

//! A model of AMD's IBS hardware, as a QEMU TCG plugin. See Documentation/dev/model.rst.
//!
//! [`qemu`] passes the guest's instructions to one [`cpu::Cpu`] for each vCPU. It contains all the
//! unsafe code, and the other modules do not depend on QEMU.

#![deny(unsafe_code)]
// QEMU's symbols exist only inside QEMU, so the tests are built without the code that calls it.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod bits;
mod config;
mod counters;
mod cpu;
mod cpu_model;
mod decode;
mod fusion;
mod ibs;
mod memory;
mod parse;
mod predictor;
#[cfg(not(test))]
#[allow(unsafe_code)]
mod qemu;
mod replay;
mod sample;
#[cfg(test)]
mod tests;
mod trace;

/// An error is a message for the user, and terminates QEMU.
type Result<T = ()> = std::result::Result<T, String>;
