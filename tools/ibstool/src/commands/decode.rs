// SPDX-License-Identifier: GPL-2.0

//! `ibstool decode`.

use crate::{
    cpu_option::CpuOption,
    data_src::describe_data_src,
    event_syntax::set_branch_types,
    output::{write_rows, CommandOutput, Hex},
    register::{parse_registers, Register},
};
use anyhow::{anyhow, ensure, Result};
use ibs::{
    config::{EventAttr, EventConfig},
    decode::{DecodedSample, RegisterSnapshot},
    hw::{CpuInfo, Msr, Unit},
    uapi::sample,
};
use serde::Serialize;
use std::fmt;

/// Explain raw register values, and show the sample that amd_ibs would produce from them
///
/// The registers are IbsOpCtl, IbsOpCtl2, IbsOpRip, IbsOpData, IbsOpData2, IbsOpData3, IbsOpData4,
/// IbsDcLinAd, IbsDcPhysAd, IbsBrTarget, IbsFetchCtl, IbsFetchCtl2, IbsFetchLinAd, IbsFetchPhysAd,
/// IcIbsExtdCtl and IbsCtl. MSR numbers work too, as do lines pasted from perf report -D.
#[derive(clap::Args)]
pub struct Options {
    /// A register and its value in hex, such as IbsOpData3=0x12c00160081; the others are 0
    #[arg(required = true, value_name = "REGISTER=VALUE")]
    registers: Vec<String>,
    #[command(flatten)]
    cpu: CpuOption,
}

#[derive(Serialize)]
struct Sample {
    pmu: &'static str,
    period: Option<u64>,
    /// Why the driver would drop the sample.
    dropped: Option<String>,
    ip: Option<Hex>,
    address: Option<Hex>,
    physical_address: Option<Hex>,
    data_src: Option<Hex>,
    access: Option<String>,
    latency: Option<u64>,
    instruction_latency: Option<u64>,
    branch: Option<String>,
}

#[derive(Serialize)]
pub struct DecodeOutput {
    registers: Vec<Register>,
    samples: Vec<Sample>,
}

pub fn decode_registers(options: &Options) -> Result<DecodeOutput> {
    let registers = parse_registers(&options.registers)?;
    for (index, Register { msr, name, .. }) in registers.iter().enumerate() {
        ensure!(
            registers[..index].iter().all(|r| r.msr != *msr),
            "{name} is given twice"
        );
    }
    let cpu = options.cpu.resolve()?.cpu();
    let values = Vec::from_iter(registers.iter().map(|r| (r.msr, r.value.0)));
    let units = Unit::ALL.into_iter();
    let units = units.filter(|unit| {
        values
            .iter()
            .any(|(msr, _)| find_sampling_unit(*msr) == Some(*unit))
    });
    Ok(DecodeOutput {
        samples: units
            .map(|unit| decode_sample(unit, &cpu, &values))
            .collect::<Result<_>>()?,
        registers,
    })
}

/// Returns the unit whose samples include `msr`.
fn find_sampling_unit(msr: Msr) -> Option<Unit> {
    use Msr::*;
    match msr {
        IbsCtl | OpCtl2 | FetchCtl2 => None,
        FetchCtl | FetchLinAd | FetchPhysAd | IcExtdCtl => Some(Unit::Fetch),
        _ => Some(Unit::Op),
    }
}

fn decode_sample(unit: Unit, cpu: &CpuInfo, values: &[(Msr, u64)]) -> Result<Sample> {
    let mut attr = EventAttr {
        period: unit.min_period(),
        sample_type: sample::ADDR | sample::PHYS_ADDR | sample::DATA_SRC | sample::WEIGHT_STRUCT,
        ..EventAttr::default()
    };
    let config_without_branches = EventConfig::new(unit, cpu, &attr);
    set_branch_types(&mut attr, "any,u,k")?;
    let config = EventConfig::new(unit, cpu, &attr)
        .or(config_without_branches)
        .map_err(|error| anyhow!("{error}"))?;

    let result = RegisterSnapshot::new(values).read_sample(unit, &config);
    let DecodedSample {
        ip,
        addr,
        phys_addr,
        data_src,
        weight,
        branch,
        ..
    } = result.unwrap_or_default();
    let ctl = values.iter().find(|(msr, _)| *msr == unit.ctl_msr());
    // A register that was not given reads as 0, so zero values are omitted.
    let nonzero = |value: Option<u64>| value.filter(|value| *value != 0);
    Ok(Sample {
        pmu: unit.name(),
        period: ctl.map(|(_, ctl)| unit.max_count(*ctl)),
        dropped: result
            .err()
            .map(|reason| format!("{reason:?}").to_lowercase()),
        ip: nonzero(ip).map(Hex),
        address: nonzero(addr).map(Hex),
        physical_address: nonzero(phys_addr).map(Hex),
        data_src: data_src.map(Hex),
        access: data_src.map(describe_data_src),
        latency: nonzero(weight.map(|weight| weight & 0xffff_ffff)),
        instruction_latency: nonzero(weight.map(|weight| weight >> 32)),
        branch: branch.map(|branch| {
            let outcome = if branch.mispredicted {
                "mispredicted"
            } else {
                "predicted"
            };
            format!(
                "to {:#x}, {outcome}, type {:?}",
                branch.to, branch.branch_type
            )
            .to_lowercase()
        }),
    })
}

impl CommandOutput for DecodeOutput {}

impl fmt::Display for DecodeOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for register in &self.registers {
            register.write_all_fields(f)?;
        }
        for sample in &self.samples {
            writeln!(f)?;
            write_rows(f, "sample of", [sample.pmu])?;
            write_rows(f, "period", sample.period)?;
            write_rows(f, "dropped for", &sample.dropped)?;
            write_rows(f, "ip", sample.ip)?;
            write_rows(f, "address", sample.address)?;
            write_rows(f, "physical address", sample.physical_address)?;
            write_rows(f, "data_src", sample.data_src)?;
            write_rows(f, "", &sample.access)?;
            write_rows(f, "latency", sample.latency)?;
            write_rows(f, "tag to retire", sample.instruction_latency)?;
            write_rows(f, "branch", &sample.branch)?;
        }
        Ok(())
    }
}
