// SPDX-License-Identifier: GPL-2.0

//! `ibstool profile`.

mod command;
mod event;
mod heap_trace;
mod record;

pub use command::{profile, Options};
