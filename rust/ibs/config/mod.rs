// SPDX-License-Identifier: GPL-2.0

//! Event configuration: `perf_event_open` converts an [`EventAttr`] to an [`EventConfig`], or fails
//! with a [`ConfigError`].

pub mod aliases;
mod attr;
mod branch_filter;
mod count_source;
mod error;
mod event_config;
mod filter;
mod hw_config;
mod period;
mod period_mode;
pub mod terms;

pub use attr::{EventAttr, PrivilegeLevels};
pub use branch_filter::BranchFilter;
pub use count_source::CountSource;
pub use error::{ConfigError, Errno};
pub use event_config::{EventConfig, MAX_EVENTS};
pub use filter::{BitMatch, Filter, MemOpSet};
pub use hw_config::HwConfig;
pub use period::is_exact_period;
pub use period_mode::PeriodMode;
