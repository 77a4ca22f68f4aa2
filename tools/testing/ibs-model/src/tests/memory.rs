// SPDX-License-Identifier: GPL-2.0

use super::FakeMachine;
use crate::cpu::Machine;
use crate::memory::Request::{self, Load, Prefetch, Store, StreamingStore};
use crate::memory::{AccessResult, Fabric, Memory, MemoryType, Page, PageSize, Source, TlbLevel};
use fastrand::Rng;

const NODE1: u64 = 1 << 29;

fn create_memories<const N: usize>(fabric: &Fabric) -> [Memory<'_>; N] {
    std::array::from_fn(|cpu| Memory::new(cpu, fabric, Rng::with_seed(1)))
}

/// Performs an access. A load happens late enough for any pending fill to have completed.
fn access(memory: &mut Memory<'_>, request: Request, address: u64) -> AccessResult {
    memory.access(request, address, u64::from(request == Load) << 20, |a| {
        FakeMachine::default().walk_page_table(a)
    })
}

#[test]
fn the_working_set_decides_the_level() {
    for (bytes, stride, source, tlb) in [
        (16 << 10, 64, Source::L1, TlbLevel::L1),
        (256 << 10, 64, Source::L2, TlbLevel::L1),
        (2 << 20, 4096, Source::L3, TlbLevel::L2),
        (64 << 20, 4096, Source::Dram, TlbLevel::Walk),
    ] {
        let fabric = Fabric::new(1, NODE1);
        let [mut cpu] = create_memories(&fabric);
        let mut sweep = || -> Vec<_> {
            (0..bytes)
                .step_by(stride)
                .map(|address| access(&mut cpu, Load, address))
                .collect()
        };
        sweep();
        let outcomes = sweep();
        assert!(
            outcomes.iter().all(|o| (o.source, o.tlb) == (source, tlb)),
            "{bytes}"
        );
        if source == Source::Dram {
            let slow = outcomes
                .iter()
                .filter(|outcome| outcome.latency > 600)
                .count();
            assert!(outcomes.iter().all(|outcome| outcome.latency >= 250));
            assert!((1..outcomes.len() / 20).contains(&slow));
        }
    }
}

#[test]
fn a_modified_line_comes_from_its_writer() {
    let fabric = Fabric::new(8, NODE1);
    let mut cpus: [_; 8] = create_memories(&fabric);
    for (reader, source) in [(1, Source::L3), (2, Source::NearCcx), (4, Source::FarCcx)] {
        access(&mut cpus[0], Store, 64);
        let outcome = access(&mut cpus[reader], Load, 72);
        assert_eq!((outcome.source, outcome.modified), (source, true));
        assert_eq!(access(&mut cpus[reader], Load, 72).source, Source::L1);
        assert!(!access(&mut cpus[7], Load, 72).modified);
    }
    assert_eq!(access(&mut cpus[0], Load, NODE1).source, Source::RemoteDram);
    assert_eq!(access(&mut cpus[4], Load, NODE1 + 64).source, Source::Dram);
}

#[test]
fn a_prefetch_fills_and_a_streaming_store_evicts() {
    let fabric = Fabric::new(1, NODE1);
    let [mut cpu] = create_memories(&fabric);
    let latency = access(&mut cpu, Prefetch, 64).latency;
    let early = cpu.access(Load, 64, 100, |address| {
        FakeMachine::default().walk_page_table(address)
    });
    assert_eq!((early.in_flight, early.latency), (true, latency - 100));
    assert_eq!(access(&mut cpu, Load, 64).source, Source::L1);
    access(&mut cpu, StreamingStore, 64);
    assert_eq!(access(&mut cpu, Load, 64).source, Source::Dram);
}

#[test]
fn a_flush_keeps_kernel_entries() {
    let fabric = Fabric::new(1, NODE1);
    let [mut cpu] = create_memories(&fabric);
    let levels = |cpu: &mut _| [0x1000, 0xffff_8880_0000_1000].map(|a| access(cpu, Load, a).tlb);
    levels(&mut cpu);
    cpu.tlbs[0].flush_user_pages();
    assert_eq!(levels(&mut cpu), [TlbLevel::Walk, TlbLevel::L1]);
}

#[test]
fn a_walk_finds_the_size_and_the_type() {
    let tables = |address| match address {
        0x1000 => Some(0x2001),
        0x2000 => Some(0x3001),
        0x2008 => Some(0x8000_0000_c000_1081),
        0x3000 => Some(0x4001),
        0x3008 => Some(0x60_0089),
        0x4008 => Some(0x7019),
        _ => Some(0),
    };
    for (address, frame, size, memory) in [
        (0x1234, 0x7000, PageSize::Size4K, MemoryType::Uncached),
        (
            0x23_4567,
            0x63_4000,
            PageSize::Size2M,
            MemoryType::WriteCombining,
        ),
        (
            0x4123_4567,
            0xc123_4000,
            PageSize::Size1G,
            MemoryType::WriteBack,
        ),
    ] {
        assert_eq!(
            Page::walk(0x1000, 4, address, tables),
            Some(Page {
                frame,
                size,
                memory
            })
        );
    }
    assert_eq!(Page::walk(0x1000, 4, 0x2000, tables), None);
}
