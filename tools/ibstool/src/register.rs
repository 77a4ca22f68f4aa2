// SPDX-License-Identifier: GPL-2.0

//! An IBS register value: how it is parsed from the command line, and split into fields.

use crate::output::{write_rows, Hex};
use anyhow::{ensure, Context, Result};
use ibs::hw::{regs, FieldInfo, Msr};
use serde::Serialize;
use std::{fmt, str::FromStr};

type Layout = &'static [FieldInfo];

const REGISTERS: [(Msr, &str, Layout); Msr::COUNT] = [
    (Msr::FetchCtl, "IbsFetchCtl", regs::FetchCtl::FIELDS),
    (Msr::FetchLinAd, "IbsFetchLinAd", &[]),
    (Msr::FetchPhysAd, "IbsFetchPhysAd", &[]),
    (Msr::OpCtl, "IbsOpCtl", regs::OpCtl::FIELDS),
    (Msr::OpRip, "IbsOpRip", &[]),
    (Msr::OpData, "IbsOpData", regs::OpData::FIELDS),
    (Msr::OpData2, "IbsOpData2", regs::OpData2::FIELDS),
    (Msr::OpData3, "IbsOpData3", regs::OpData3::FIELDS),
    (Msr::DcLinAd, "IbsDcLinAd", &[]),
    (Msr::DcPhysAd, "IbsDcPhysAd", &[]),
    (Msr::IbsCtl, "IbsCtl", regs::IbsCtl::FIELDS),
    (Msr::BrTarget, "IbsBrTarget", &[]),
    (Msr::IcExtdCtl, "IcIbsExtdCtl", regs::IcExtdCtl::FIELDS),
    (Msr::OpData4, "IbsOpData4", &[]),
    (Msr::OpCtl2, "IbsOpCtl2", regs::OpCtl2::FIELDS),
    (Msr::FetchCtl2, "IbsFetchCtl2", regs::FetchCtl2::FIELDS),
];

#[derive(Clone, Debug, Serialize)]
struct FieldValue {
    name: String,
    value: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Register {
    #[serde(skip)]
    pub msr: Msr,
    pub name: &'static str,
    pub value: Hex,
    fields: Vec<FieldValue>,
    /// The bits that are set but belong to no field.
    reserved_bits: Option<Hex>,
}

impl Register {
    pub fn new(msr: Msr, value: u64) -> Self {
        let (_, name, layout) = REGISTERS[msr.index()];
        let known = layout.iter().fold(0, |all, field| all | field.bits.mask());
        let fields = layout.iter().map(|field| FieldValue {
            name: field.to_string(),
            value: field.bits.get(value),
        });
        Self {
            msr,
            name,
            value: Hex(value),
            fields: fields.collect(),
            reserved_bits: (known != 0 && value & !known != 0).then_some(Hex(value & !known)),
        }
    }

    fn write_fields(
        &self,
        f: &mut fmt::Formatter<'_>,
        is_shown: fn(&&FieldValue) -> bool,
    ) -> fmt::Result {
        let fields = self.fields.iter().filter(is_shown);
        let fields = Vec::from_iter(fields.map(|field| format!("{}={}", field.name, field.value)));
        write_rows(f, self.name, [format!("{:#018x}", self.value.0)])?;
        write_rows(f, "", fields.chunks(5).map(|line| line.join(" ")))?;
        write_rows(
            f,
            "",
            self.reserved_bits
                .map(|bits| format!("reserved bits {bits}")),
        )
    }

    pub fn write_all_fields(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_fields(f, |_| true)
    }

    pub fn write_nonzero_fields(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_fields(f, |field| field.value != 0)
    }
}

fn parse_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

/// Parses command-line arguments of the form `REGISTER=VALUE`, or lines of `perf report -D`, which
/// have the form `register: VALUE` followed by decoded fields.
pub fn parse_registers(arguments: &[String]) -> Result<Vec<Register>> {
    // The decoded fields include words such as `3=DRAM`.
    let starts_register = |word: &str| {
        word.find(['=', ':'])
            .is_some_and(|index| !matches!(index, 1 | 2))
    };
    let text = arguments.join(" ");
    let mut words = text.split_whitespace().peekable();
    let mut registers = Vec::new();
    while let Some(word) = words.next() {
        let mut assignment = word.to_owned();
        assignment.extend(words.next_if(|word| word.starts_with(['=', ':'])));
        if assignment.ends_with(['=', ':']) {
            assignment.extend(words.next());
        }
        let register = assignment.parse();
        registers.push(register.with_context(|| format!("invalid register {assignment:?}"))?);
        if assignment.contains(':') {
            while words.next_if(|word| !starts_register(word)).is_some() {}
        }
    }
    ensure!(!registers.is_empty(), "expected REGISTER=VALUE");
    Ok(registers)
}

impl FromStr for Register {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_lowercase().replace('_', "");
        let (name, value) = text
            .split_once(['=', ':'])
            .context("expected REGISTER=VALUE")?;
        // perf prints IcIbsExtdCtl as ic_ibs_ext_ctl.
        let name = name.trim().replace("ibsextctl", "ibsextdctl");
        let found = REGISTERS.iter().find(|(msr, known, _)| {
            known.eq_ignore_ascii_case(&name) || parse_hex(&name) == Some(*msr as u64)
        });
        let (msr, ..) = found.context("there is no such register; --help lists them")?;
        let value = parse_hex(value.trim()).context("the value must be 1 to 16 hex digits")?;
        Ok(Self::new(*msr, value))
    }
}
