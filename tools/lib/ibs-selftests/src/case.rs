// SPDX-License-Identifier: GPL-2.0

//! A named test function.

use anyhow::Result;
use ibs_testkit::recorder::Recorder;

type TestFunction = dyn Fn(&mut Recorder) -> Result<()>;

pub struct TestCase {
    /// Users pass it to `ibstool selftest`, so it must not change.
    pub name: String,
    function: Box<TestFunction>,
}

impl TestCase {
    pub(crate) fn new(
        name: impl Into<String>,
        function: impl Fn(&mut Recorder) -> Result<()> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            function: Box::new(function),
        }
    }

    pub fn run(&self, recorder: &mut Recorder) -> Result<()> {
        (self.function)(recorder)
    }
}

/// Builds a `Vec` of cases that have the names of their functions.
macro_rules! name_cases {
    ($($function:ident),* $(,)?) => {
        vec![$($crate::case::TestCase::new(stringify!($function), $function)),*]
    };
}
pub(crate) use name_cases;
