// SPDX-License-Identifier: GPL-2.0

//! Tests of the model without QEMU. They use literal register values, so that they detect a wrong
//! field definition in the model.

mod counters;
mod fetch;
mod instructions;
mod memory;
mod op;
mod parsers;
mod speculation;
mod trace;

use crate::config::Config;
use crate::cpu::{Cpu, Machine, Msr};
use crate::decode::{Block, Branch, Kind, PAGE_MASK};
use crate::memory::{Fabric, Page};
use crate::sample::Access;
use crate::{cpu_model::CpuModel, replay::Replay, Result};

const fn cpu_model(family: u8, model: u8, caps: u32) -> CpuModel {
    CpuModel {
        family,
        model,
        caps,
    }
}
const ZEN2: CpuModel = cpu_model(0x17, 0x31, 0x3ff);
const MILAN: CpuModel = cpu_model(0x19, 0x01, 0x3ff);
const ZEN4: CpuModel = cpu_model(0x19, 0x11, 0xbff);
const ZEN5: CpuModel = CpuModel::ZEN5;
const ZEN6: CpuModel = cpu_model(0x1a, 0x50, 0x9fbff);

const IBS_LVT: u32 = 0x850;
const LVT_NMI: u64 = 0x400;
const CODE: u64 = 0x40_1000;

/// Maps each address to itself.
#[derive(Default)]
struct FakeMachine {
    rip: u64,
    nmi_count: u32,
}

impl Machine for FakeMachine {
    fn rip(&mut self) -> u64 {
        self.rip
    }

    fn walk_page_table(&mut self, address: u64) -> Option<Page> {
        Some(Page {
            frame: address & 0xffff_f000,
            ..Page::default()
        })
    }

    fn raise_nmi(&mut self) {
        self.nmi_count += 1;
    }
}

/// A block of four-byte instructions.
fn create_block(address: u64, instructions: u16, last_kind: Kind) -> &'static Block {
    let start = (address & PAGE_MASK) as u16;
    Box::leak(Box::new(Block {
        address,
        page: address >> 12,
        offsets: (0..=instructions).map(|index| start + 4 * index).collect(),
        last_kind,
        ends_fused: false,
    }))
}

fn create_config(cpu_model: CpuModel, replay: &str) -> Config {
    Config {
        cpu_model,
        nmi_delay: 0,
        // The predictor's training would add ops to the counts that the tests expect.
        flush: false,
        replay: if replay.is_empty() {
            Replay::default()
        } else {
            Replay::parse(replay).unwrap()
        },
        ..Config::default()
    }
}

/// A CPU that runs a loop of ten instructions: a load, a store, seven others and a branch.
struct Fixture {
    cpu: Cpu<'static>,
    machine: FakeMachine,
    body: &'static Block,
    load_from: u64,
    load_stride: u64,
}

impl Fixture {
    fn new(cpu_model: CpuModel) -> Self {
        Self::with_config(create_config(cpu_model, ""))
    }

    fn with_config(config: Config) -> Self {
        let fabric = Box::leak(Box::new(Fabric::new(1, 0)));
        let mut fixture = Self {
            cpu: Cpu::new(0, Box::leak(Box::new(config)), fabric),
            machine: FakeMachine {
                rip: CODE,
                nmi_count: 0,
            },
            body: create_block(CODE, 10, Kind::Branch(Branch::Conditional)),
            load_from: 0x100_0000,
            load_stride: 0,
        };
        fixture.write(IBS_LVT, LVT_NMI);
        fixture
    }

    fn try_read(&mut self, number: u32) -> Result<u64> {
        self.cpu.read_msr(Msr::from_number(number).unwrap())
    }

    fn try_write(&mut self, number: u32, value: u64) -> Result {
        self.cpu.write_msr(Msr::from_number(number).unwrap(), value)
    }

    fn read(&mut self, number: u32) -> u64 {
        self.try_read(number).unwrap()
    }

    fn write(&mut self, number: u32, value: u64) {
        self.try_write(number, value).unwrap();
    }

    fn run(&mut self, iterations: u64) {
        for _ in 0..iterations {
            self.cpu.enter_block(self.body, &mut self.machine);
            self.load_from += self.load_stride;
            for (offset, address) in [(0, self.load_from), (4, 0x80_0040)] {
                let (load, store) = (offset == 0, offset != 0);
                let access = Access {
                    address,
                    offset,
                    bytes: 8,
                    load,
                    store,
                    ..Access::default()
                };
                self.cpu.access(access, &mut self.machine);
            }
            self.cpu.exit_block(self.machine.rip, &mut self.machine);
            self.cpu.deliver_due_nmi(&mut self.machine);
        }
    }

    /// Returns the number of iterations until the next NMI, or `None` if it exceeds `limit`.
    fn run_until_nmi(&mut self, limit: u64) -> Option<u64> {
        let before = self.machine.nmi_count;
        (1..=limit).find(|_| {
            self.run(1);
            self.machine.nmi_count > before
        })
    }
}
