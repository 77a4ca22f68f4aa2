// SPDX-License-Identifier: GPL-2.0

//! The guest's page tables, and the TLBs in front of them.

use super::tags::Tags;
use crate::bits::{bit, bits, is_kernel_address};
use crate::decode::PAGE_MASK;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PageSize {
    #[default]
    Size4K,
    Size2M,
    Size1G,
}

/// The memory type that a page table entry selects, with Linux's PAT setup.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MemoryType {
    #[default]
    WriteBack,
    WriteCombining,
    Uncached,
}

/// The translation of a 4 KiB range of linear addresses. `size` is that of the page that contains
/// it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Page {
    pub frame: u64,
    pub size: PageSize,
    pub memory: MemoryType,
}

impl Page {
    /// Translates `address` through `levels` levels of page tables. `read` loads a table entry from
    /// a physical address.
    pub fn walk(
        cr3: u64,
        levels: u32,
        address: u64,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<Self> {
        let frame = |entry| entry & bits(51, 12).mask();
        let mut entry = cr3;
        for level in (0..levels).rev() {
            let shift = 12 + 9 * level;
            entry = read(frame(entry) + 8 * ((address >> shift) & 0x1ff))
                .filter(|&entry| bit(0).is_set(entry))?;
            let size = match level {
                0 => PageSize::Size4K,
                1 if bit(7).is_set(entry) => PageSize::Size2M,
                2 if bit(7).is_set(entry) => PageSize::Size1G,
                _ => continue,
            };
            let memory = match bits(4, 3).get(entry) {
                0 => MemoryType::WriteBack,
                1 => MemoryType::WriteCombining,
                _ => MemoryType::Uncached,
            };
            let offset_mask = (1 << shift) - 1;
            return Some(Self {
                frame: frame(entry & !offset_mask | address & offset_mask),
                size,
                memory,
            });
        }
        None
    }

    pub fn physical_address(self, address: u64) -> u64 {
        self.frame | address & PAGE_MASK
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TlbLevel {
    #[default]
    L1,
    L2,
    Walk,
}

impl TlbLevel {
    pub fn latency(self) -> u16 {
        match self {
            Self::L1 => 0,
            Self::L2 => 7,
            Self::Walk => 40,
        }
    }
}

const WALK_CACHE_SIZE: usize = 1 << 15;

/// A two-level TLB, with 64 entries in L1 and 2048 in L2.
pub struct Tlb {
    l1: Tags<16>,
    l2: Tags<512>,
    /// Included in the tag of each user page, so incrementing it flushes them all.
    generation: u64,
    /// Caches page walks, which are slow through QEMU's API. It models no hardware structure.
    walk_cache: Box<[(u64, Page)]>,
}

impl Tlb {
    pub fn new() -> Self {
        Self {
            l1: Tags::new(),
            l2: Tags::new(),
            generation: 0,
            walk_cache: vec![(u64::MAX, Page::default()); WALK_CACHE_SIZE].into(),
        }
    }

    fn tag(&self, address: u64, size: PageSize) -> u64 {
        let generation = self.generation * u64::from(!is_kernel_address(address));
        let page_number = address << 7 >> (19 + 9 * size as u32);
        (generation << 47) | ((size as u64) << 45) | page_number
    }

    pub fn flush_user_pages(&mut self) {
        self.generation += 1;
    }

    pub fn invalidate(&mut self, address: u64) {
        self.walk_cache[(address >> 12) as usize % WALK_CACHE_SIZE].0 = u64::MAX;
    }

    #[inline]
    pub fn translate(
        &mut self,
        address: u64,
        walk: impl FnOnce(u64) -> Option<Page>,
    ) -> Option<(Page, TlbLevel)> {
        let key = self.tag(address, PageSize::Size4K);
        let entry = &mut self.walk_cache[key as usize % WALK_CACHE_SIZE];
        if entry.0 != key {
            *entry = (key, walk(address)?);
        }
        let page = entry.1;
        let tag = self.tag(address, page.size);
        let level = if self.l1.lookup_or_insert(tag) {
            TlbLevel::L1
        } else if self.l2.lookup_or_insert(tag) {
            TlbLevel::L2
        } else {
            TlbLevel::Walk
        };
        Some((page, level))
    }
}
