// SPDX-License-Identifier: GPL-2.0

//! The address space of a process, at the time of the record being read.

use rangemap::RangeMap;
use rustc_hash::FxHashSet;
use std::{collections::BTreeMap, rc::Rc};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MappingKind {
    /// A file, or a special mapping such as `[vdso]`.
    File,
    Anonymous,
    Heap,
    Stack,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    /// An index into `Profile::files`.
    pub file: u32,
    pub kind: MappingKind,
    pub is_shared: bool,
}

impl Mapping {
    pub fn to_file_offset(self, address: u64) -> u64 {
        (address - self.start).wrapping_add(self.file_offset)
    }
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub size: u64,
    /// An index into `Profile::allocation_sites`.
    pub site: u32,
}

/// The tables are copied on write, so that a fork followed by an exec is cheap.
#[derive(Clone, Default)]
pub struct AddressSpace {
    mappings: Rc<RangeMap<u64, Mapping>>,
    code_mappings: Rc<BTreeMap<u64, Mapping>>,
    allocations: Rc<BTreeMap<u64, Allocation>>,
}

#[derive(Default)]
pub struct Process {
    pub address_space: AddressSpace,
    pub thread_ids: FxHashSet<u32>,
}

impl AddressSpace {
    /// perf records no `munmap`, so a mapping lasts until another one replaces it.
    pub fn insert_mapping(&mut self, mapping: Mapping, is_executable: bool) {
        Rc::make_mut(&mut self.mappings).insert(mapping.start..mapping.end, mapping);
        if is_executable && mapping.kind == MappingKind::File {
            Rc::make_mut(&mut self.code_mappings).insert(mapping.start, mapping);
        }
    }

    pub fn find_mapping(&self, address: u64) -> Option<Mapping> {
        self.mappings.get(&address).copied()
    }

    /// Returns the code mappings on either side of `address`. A global variable, also one in an
    /// anonymous .bss mapping, belongs to one of those two binaries.
    pub fn find_adjacent_code(&self, address: u64) -> impl Iterator<Item = Mapping> + '_ {
        let below = self.code_mappings.range(..=address).next_back();
        let above = self.code_mappings.range(address..).next();
        (below.into_iter().chain(above))
            .map(|(_, mapping)| *mapping)
            .filter(|mapping| self.find_mapping(mapping.start) == Some(*mapping))
    }

    pub fn insert_allocation(&mut self, address: u64, allocation: Allocation) {
        Rc::make_mut(&mut self.allocations).insert(address, allocation);
    }

    pub fn remove_allocation(&mut self, address: u64) {
        Rc::make_mut(&mut self.allocations).remove(&address);
    }

    pub fn clear_allocations(&mut self) {
        self.allocations = Rc::default();
    }

    /// Returns the allocation that contains `address`, and the offset within it.
    pub fn find_allocation(&self, address: u64) -> Option<(Allocation, u64)> {
        let (start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.size).then_some((*allocation, address - start))
    }
}
