// SPDX-License-Identifier: GPL-2.0

//! Runs test cases, and prints their results as KTAP (`Documentation/dev-tools/ktap.rst` in Linux).

use crate::{driver::Driver, signals, skip::SkipReason};
use anyhow::Result;
use serde::Serialize;
use std::fmt::{self, Display};
use std::io::{self, Write};

#[derive(Serialize)]
#[serde(tag = "result", content = "reason", rename_all = "snake_case")]
enum Status {
    Pass,
    Skip(String),
    Fail(String),
}

#[derive(Serialize)]
struct CaseResult {
    number: usize,
    name: String,
    #[serde(flatten)]
    status: Status,
}

#[derive(Default, Serialize)]
pub struct Totals {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Serialize)]
struct KtapHeader {
    /// `None` if the cases switch drivers.
    driver: Option<Driver>,
    planned: usize,
}

/// The results of a run. `Display` gives KTAP.
#[derive(Serialize)]
pub struct TestResults {
    #[serde(flatten)]
    header: KtapHeader,
    cases: Vec<CaseResult>,
    #[serde(flatten)]
    pub totals: Totals,
}

/// Receives each piece of KTAP as soon as it is known, so that a crash loses no earlier result.
pub type Printer<'a> = &'a dyn Fn(&dyn Display) -> io::Result<()>;

pub fn print_to_stdout(text: &dyn Display) -> io::Result<()> {
    write!(io::stdout(), "{text}")
}

pub struct TestRunner<'a> {
    print: Printer<'a>,
    results: TestResults,
}

impl<'a> TestRunner<'a> {
    pub fn start(driver: Option<Driver>, case_count: usize, print: Printer<'a>) -> Result<Self> {
        let results = TestResults {
            header: KtapHeader {
                driver,
                planned: case_count,
            },
            cases: Vec::new(),
            totals: Totals::default(),
        };
        print(&results.header)?;
        Ok(Self { print, results })
    }

    /// Records the result of the next case. A [`SkipReason`] error marks it as skipped.
    pub fn add_result(&mut self, name: impl Into<String>, result: Result<()>) -> Result<()> {
        signals::ensure_not_interrupted()?;
        let TestResults { cases, totals, .. } = &mut self.results;
        let (status, total) = match result.map_err(anyhow::Error::downcast) {
            Ok(()) => (Status::Pass, &mut totals.passed),
            Err(Ok(SkipReason(reason))) => (Status::Skip(reason), &mut totals.skipped),
            Err(Err(error)) => (Status::Fail(format!("{error:#}")), &mut totals.failed),
        };
        *total += 1;
        let case = CaseResult {
            number: cases.len() + 1,
            name: name.into(),
            status,
        };
        (self.print)(&case)?;
        cases.push(case);
        Ok(())
    }

    pub fn finish(self) -> Result<TestResults> {
        (self.print)(&self.results.totals)?;
        Ok(self.results)
    }
}

impl Display for KtapHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "KTAP version 1\n1..{}", self.planned)?;
        self.driver
            .iter()
            .try_for_each(|driver| writeln!(f, "# driver: {driver}"))
    }
}

impl Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, name, .. } = self;
        match &self.status {
            Status::Pass => writeln!(f, "ok {number} {name}"),
            Status::Skip(reason) => writeln!(f, "ok {number} {name} # SKIP {reason}"),
            Status::Fail(reason) => {
                let reason = reason.replace('\n', "\n# ");
                writeln!(f, "# {name}: {reason}\nnot ok {number} {name}")
            }
        }
    }
}

impl Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            passed,
            failed,
            skipped,
        } = self;
        writeln!(f, "# Totals: pass:{passed} fail:{failed} skip:{skipped}")
    }
}

impl Display for TestResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.header.fmt(f)?;
        self.cases.iter().try_for_each(|case| case.fmt(f))?;
        self.totals.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skip::skip_case;
    use std::cell::RefCell;

    #[test]
    fn streamed_and_final_output_are_the_same_ktap() -> Result<()> {
        let output = RefCell::new(String::new());
        let print = |text: &dyn Display| {
            output.borrow_mut().push_str(&text.to_string());
            Ok(())
        };
        let mut runner = TestRunner::start(Some(Driver::AmdIbs), 3, &print)?;
        runner.add_result("first", Ok(()))?;
        runner.add_result("second", skip_case("no PMU"))?;
        runner.add_result("third", Err(anyhow::anyhow!("line 1\nline 2")))?;
        let expected = "KTAP version 1\n1..3\n# driver: amd_ibs\nok 1 first\n\
            ok 2 second # SKIP no PMU\n# third: line 1\n# line 2\nnot ok 3 third\n\
            # Totals: pass:1 fail:1 skip:1\n";
        assert_eq!(runner.finish()?.to_string(), expected);
        assert_eq!(*output.borrow(), expected);
        Ok(())
    }
}
