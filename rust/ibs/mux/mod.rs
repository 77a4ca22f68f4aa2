// SPDX-License-Identifier: GPL-2.0

//! Runs several events on one hardware counter, safely against NMIs.
//!
//! # The virtual count
//!
//! Each unit of each CPU has a *virtual count*: the sum of everything that its hardware counter has
//! counted. Each active event has a *deadline* on that count, at which its next sample is due, and
//! the counter is armed to overflow at the earliest deadline.
//!
//! An event that is alone uses the hardware filters. Events that share a unit apply them in
//! software, and alternate in time slices if some count cycles and others count ops.
//!
//! # Concurrency
//!
//! perf calls [`Multiplexer::start`], [`Multiplexer::stop`] and [`Multiplexer::read`] with
//! interrupts disabled, so an NMI can still arrive between any two instructions. In that NMI, perf
//! can call `stop` and `read` again, because throttling and group reads cross PMUs. Three rules make
//! that safe:
//!
//! - The NMI handler accesses the unit only while it is armed. Code that changes the set of active
//!   events first disarms the unit, and re-arms it last.
//! - The counter is stopped during the handler, so nested calls only change the set of active
//!   events. The handler then arms the counter for those that remain.
//! - A `stop` that interrupts an update only marks the event, and the interrupted call stops it.
//!
//! # Inlining
//!
//! `#[inline(always)]` marks only the functions of the NMI and context switch paths that the compiler
//! would otherwise leave as calls. With return thunks, a call costs more than most of them do.

mod aperf;
mod arm;
mod callbacks;
mod deadline;
mod event_state;
mod local_atomic;
mod nmi;
mod overflow;
mod platform;
mod rate_limit;
mod state;
mod stats;
mod time_slice;
mod watchdog;

pub use event_state::{Event, EventState};
pub use local_atomic::LocalAtomic;
pub use nmi::{ErratumRateLimit, Multiplexers, UnknownNmiCause, MAX_NMI_LATENCY_NS};
pub use platform::{NmiPlatform, OverflowAction, PendingSample, Platform};
pub use rate_limit::MAX_RATE_FACTOR;
pub use state::{Multiplexer, UnitState};
pub use stats::{Stat, Stats};
