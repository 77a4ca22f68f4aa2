// SPDX-License-Identifier: GPL-2.0

//! Assertions about samples and about `perf_event_open`.

use anyhow::{bail, ensure, Context, Result};
use ibs_testkit::regs::format_registers;
use perf_events::{Attr, Event, Sample, Target};

/// With this many samples, a filter that drops nothing is almost certain to fail its test.
pub const MIN_SAMPLE_COUNT: usize = 32;

/// Fails unless there is a sample, and all satisfy `predicate`, which `expectation` describes.
pub fn assert_all<'a>(
    samples: impl IntoIterator<Item = &'a Sample>,
    expectation: &str,
    predicate: impl Fn(&Sample) -> bool,
) -> Result<()> {
    let (passed, failed): (Vec<_>, Vec<_>) = samples.into_iter().partition(|s| predicate(s));
    match failed.first() {
        None if passed.is_empty() => bail!("no sample to check that {expectation}"),
        None => Ok(()),
        Some(first) => bail!(
            "expected that {expectation}, but {} of {} samples differ, such as {}",
            failed.len(),
            failed.len() + passed.len(),
            format_registers(first)
        ),
    }
}

/// Fails unless more than half of the samples satisfy `predicate`. Use it for a property that an
/// interrupt or a context switch can invalidate.
pub fn assert_majority<'a>(
    samples: impl IntoIterator<Item = &'a Sample>,
    expectation: &str,
    predicate: impl Fn(&Sample) -> bool,
) -> Result<()> {
    let (passed, failed): (Vec<_>, Vec<_>) = samples.into_iter().partition(|s| predicate(s));
    let (passed, failed) = (passed.len(), failed.len());
    ensure!(
        passed > failed,
        "expected that {expectation}: {passed} samples agree and {failed} do not"
    );
    Ok(())
}

/// Returns the exact samples of the instruction at `ip`.
pub fn samples_at_ip(samples: &[Sample], ip: u64) -> impl Iterator<Item = &Sample> {
    samples.iter().filter(move |s| s.ip == ip && s.is_exact())
}

/// Fails unless opening `attr` gives `errno`. `description` says what is invalid about it.
pub fn assert_open_fails(
    description: &str,
    errno: i32,
    attr: Attr,
    leader: Option<&Event>,
) -> Result<()> {
    let error = Event::open_in_group(attr, Target::SELF, leader).err();
    let error = error.with_context(|| format!("an event with {description} was accepted"))?;
    ensure!(
        error.raw_os_error() == Some(errno),
        "{description}: got {error}, expected errno {errno}"
    );
    Ok(())
}
