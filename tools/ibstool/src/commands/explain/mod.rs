// SPDX-License-Identifier: GPL-2.0

//! `ibstool explain`.

mod effects;
mod perf;

pub use perf::Limits;

use crate::{
    cpu_option::CpuOption,
    cpu_signature::CpuSignature,
    event_syntax::Event,
    output::{write_rows, CommandOutput, Hex},
};
use anyhow::Result;
use effects::{Effects, Ldlat, ValidEvent};
use ibs::config::{Errno, EventConfig};
use perf::RecordOptions;
use perf_events::CONFIG_WORDS;
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

/// Say why amd_ibs would refuse an event, or what it would do with it
///
/// It opens no event and needs no privilege: the result comes from the driver's own code. For a
/// valid event it shows the MSR values, the hardware and software filters, and the side effects.
/// The options are those of perf record, and it applies the changes that perf makes for the user
/// who runs it. For perf mem record --ldlat N, use -d -W ibs_op/ldlat=N/.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    record: RecordOptions,
    #[command(flatten)]
    cpu: CpuOption,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
enum OpenResult {
    #[serde(rename = "refused")]
    Rejected {
        errno: &'static str,
        reason: String,
    },
    Accepted(Effects),
}

#[derive(Serialize)]
struct Explanation {
    event: String,
    pmu: &'static str,
    cpu: CpuSignature,
    config: BTreeMap<&'static str, Hex>,
    /// How perf changes or treats the event, beyond what the user wrote.
    perf_notes: Vec<String>,
    #[serde(flatten)]
    result: OpenResult,
}

#[derive(Serialize)]
pub struct Explanations(Vec<Explanation>);

pub fn explain_events(options: &Options, limits: Limits) -> Result<Explanations> {
    let events = options.record.build_events(limits)?;
    let signature = options.cpu.resolve()?;
    let explanations = events.into_iter().map(|mut event| {
        let result = validate_event(&event, signature, limits);
        if event.attr.forwarded && matches!(result, OpenResult::Rejected { .. }) {
            event.notes.push(
                "accepts IBS terms only in ibs_op/.../, and retries a refused :P without IBS"
                    .into(),
            );
        }
        let words = CONFIG_WORDS.into_iter().zip(event.attr.config.map(Hex));
        Explanation {
            result,
            pmu: event.unit.name(),
            cpu: signature,
            config: words
                .filter(|(name, word)| word.0 != 0 || *name == "config")
                .collect(),
            event: event.text,
            perf_notes: event.notes,
        }
    });
    Ok(Explanations(explanations.collect()))
}

fn validate_event(event: &Event, signature: CpuSignature, limits: Limits) -> OpenResult {
    let (cpu, &Event { unit, attr, .. }) = (signature.cpu(), event);
    let reject = |errno, reason| OpenResult::Rejected { errno, reason };
    if !unit.is_supported(&cpu) {
        return reject("ENOENT", format!("this CPU has no {} unit", unit.name()));
    }
    if let Some((errno, reason)) = limits.find_core_error(&attr) {
        return reject(errno, reason);
    }
    if attr.forwarded && event.precision == 3 {
        return reject(
            "EOPNOTSUPP",
            "the core PMU does not forward :ppp; use :P".into(),
        );
    }
    match EventConfig::new(unit, &cpu, &attr) {
        Ok(config) => OpenResult::Accepted(ValidEvent { unit, attr, config }.describe_effects()),
        Err(error) => {
            let errno = match error.errno() {
                Errno::Invalid => "EINVAL",
                Errno::NotSupported => "EOPNOTSUPP",
            };
            reject(errno, error.to_string())
        }
    }
}

impl CommandOutput for Explanations {
    fn is_success(&self) -> bool {
        self.0
            .iter()
            .all(|explanation| matches!(explanation.result, OpenResult::Accepted(_)))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_rows(f, "event", [format!("{} on CPU {}", self.event, self.cpu)])?;
        write_rows(f, "perf", &self.perf_notes)?;
        match &self.result {
            OpenResult::Rejected { errno, reason } => {
                write_rows(f, "refused", [errno])?;
                write_rows(f, "reason", [format!("{}: {reason}", self.pmu)])
            }
            OpenResult::Accepted(effects) => {
                let config = self
                    .config
                    .iter()
                    .map(|(name, word)| format!("{name}={word}"));
                let config = Vec::from_iter(config).join(",");
                write_rows(f, "accepted as", [format!("{}/{config}/", self.pmu)])?;
                write_rows(f, "period", [&effects.period])?;
                for register in &effects.registers {
                    register.write_nonzero_fields(f)?;
                }
                write_rows(f, "hardware filter", &effects.hardware_filters)?;
                write_rows(f, "software filter", &effects.software_filters)?;
                if let Some(Ldlat { applied_in, cost }) = &effects.ldlat {
                    write_rows(f, "ldlat", [&format!("applied in {applied_in}"), cost])?;
                }
                write_rows(f, "side effects", &effects.side_effects)
            }
        }
    }
}

impl fmt::Display for Explanations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Explanation::to_string)).join("\n"))
    }
}
