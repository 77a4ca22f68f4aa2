// SPDX-License-Identifier: GPL-2.0

//! A workload of loads that miss all of the model's caches.

use anyhow::Result;
use std::hint::black_box;

/// Memory that is in none of the model's caches, provided that IBS is off while it is allocated.
/// It is never freed, because the next allocation would reuse its cached pages.
pub struct ColdMemory(&'static [u8]);

impl ColdMemory {
    const LINE: usize = 64;

    pub fn new(lines: usize) -> Self {
        Self(vec![1; lines * Self::LINE].leak())
    }

    pub fn load_each_line(&self) -> Result<()> {
        for byte in self.0.iter().step_by(Self::LINE) {
            black_box(*byte);
        }
        Ok(())
    }
}
