// SPDX-License-Identifier: GPL-2.0

//! One module for each subcommand.

pub mod analyze;
pub mod bench;
pub mod decode;
pub mod events;
pub mod explain;
pub mod info;
pub mod profile;
pub mod report;
pub mod selftest;
pub mod stress;
