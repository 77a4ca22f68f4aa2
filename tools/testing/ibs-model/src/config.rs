// SPDX-License-Identifier: GPL-2.0

//! The plugin's arguments.

use crate::parse::{parse_number, split_name_value};
use crate::{cpu_model::CpuModel, replay::Replay, Result};
use std::path::PathBuf;

#[derive(Debug, PartialEq)]
pub struct Config {
    pub cpu_model: CpuModel,
    pub seed: u64,
    pub replay: Replay,
    /// The maximum number of instructions between setting Val and delivering the NMI.
    pub nmi_delay: u32,
    /// One sample in `lose_val` raises its NMI with Val clear (erratum 1215). 0 disables this.
    pub lose_val: u32,
    /// One sample in `lose_nmi` sets Val and raises no NMI. 0 disables this.
    pub lose_nmi: u32,
    /// Whether ops are dispatched, and can be tagged, on a mispredicted path.
    pub flush: bool,
    /// Whether a conditional branch is fused with the instruction before it.
    pub fuse: bool,
    /// Whether a store can pass the L3MissOnly filter. AMD does not document this.
    pub l3miss_stores: bool,
    /// The first physical address of the second NUMA node.
    pub node1_base: u64,
    pub trace: Option<PathBuf>,
    /// Installs no callbacks, so that the model's overhead can be measured against plain QEMU.
    pub disabled: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cpu_model: CpuModel::ZEN5,
            seed: 1,
            replay: Replay::default(),
            nmi_delay: 64,
            lose_val: 0,
            lose_nmi: 0,
            flush: true,
            fuse: true,
            l3miss_stores: true,
            node1_base: 512 << 20,
            trace: None,
            disabled: false,
        }
    }
}

impl Config {
    /// Parses `name=value` arguments. If a name is repeated, the last value applies.
    pub fn parse(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut config = Self::default();
        for argument in arguments {
            let (name, value) = split_name_value(argument.as_ref())?;
            match name.as_str() {
                "family" => config.cpu_model.family = parse_number(&name, value)?,
                "model" => config.cpu_model.model = parse_number(&name, value)?,
                "caps" => config.cpu_model.caps = parse_number(&name, value)?,
                "seed" => config.seed = parse_number(&name, value)?,
                "replay" => config.replay = Replay::read(value.as_ref())?,
                "nmi_delay" => config.nmi_delay = parse_number(&name, value)?,
                "lose_val" => config.lose_val = parse_number(&name, value)?,
                "lose_nmi" => config.lose_nmi = parse_number(&name, value)?,
 "flush" => config.flush = parse_number::<u64>(&name, value)? != 0,
 "fuse" => config.fuse = parse_number::<u64>(&name, value)? != 0,
 "l3miss_stores" => config.l3miss_stores = parse_number::<u64>(&name, value)? != 0,
                "node1" => config.node1_base = parse_number(&name, value)?,
                "trace" => config.trace = Some(value.into()),
                "off" => config.disabled = parse_number::<u64>(&name, value)? != 0,
                _ => {
                    return Err(format!(
                        "unknown argument {name:?}; expected one of family, model, caps, seed, replay, \
                         nmi_delay, lose_val, lose_nmi, flush, fuse, l3miss_stores, node1, trace, off"
                    ))
                }
            }
        }
        Ok(config)
    }
}
