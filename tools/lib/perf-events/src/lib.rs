// SPDX-License-Identifier: GPL-2.0

//! `perf_event_open`, its ring buffer, its samples and its sysctls.
//!
//! This crate is for testing drivers, so it passes an attribute to the kernel without validating
//! it. It has no IBS-specific code.

mod attr;
mod event;
mod pmu;
mod ring;
mod sample;
mod sysctl;
mod text_file;

pub use attr::{config_word, config_words, field, Attr, CONFIG_WORDS};
pub use event::{Event, Target};
pub use perf_event_open_sys::bindings as sys;
pub use pmu::Pmu;
pub use ring::{Record, Ring};
pub use sample::{Branch, Registers, Sample};
pub use sysctl::{sysctl_path, SysctlGuard};
pub use text_file::read_text;
