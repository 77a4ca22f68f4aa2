// SPDX-License-Identifier: GPL-2.0

//! Replay files: register values that replace the modelled ones of tagged ops and fetches.

use crate::parse::{parse_number, split_name_value};
use crate::sample::{FetchRegisters, OpRegisters};
use crate::Result;
use std::{fs, path::Path};

#[derive(Debug, Default, PartialEq)]
pub struct Replay {
    pub ops: Vec<OpRegisters>,
    pub fetches: Vec<FetchRegisters>,
}

impl Replay {
    pub fn read(path: &Path) -> Result<Self> {
        fs::read(path)
            .map_err(|error| error.to_string())
            .and_then(|bytes| Self::parse(&String::from_utf8_lossy(&bytes)))
            .map_err(|error| format!("{}: {error}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        if text.contains('\0') {
            return Err("contains NUL bytes; save it as UTF-8 text, not UTF-16".into());
        }
        let mut replay = Self::default();
        let text = text.replace("\r\n", "\n").replace('\u{feff}', "");
        for (line, number) in text.split(['\n', '\r']).zip(1..) {
            replay
                .parse_line(line.split_once('#').map_or(line, |(code, _)| code))
                .map_err(|error| format!("line {number}: {error}"))?;
        }
        if replay == Self::default() {
            return Err("has no op or fetch line".into());
        }
        Ok(replay)
    }

    fn parse_line(&mut self, line: &str) -> Result {
        let mut words = line.split_whitespace();
        match words.next().map(str::to_lowercase).as_deref() {
            None => {}
            Some("op") => {
                let names = ["rip", "data", "data2", "data3", "lin", "phys", "target"];
                let [rip, data, data2, data3, lin, phys, target] = parse_fields(names, words)?;
                self.ops.push(OpRegisters {
                    rip,
                    data,
                    data2,
                    data3,
                    lin,
                    phys,
                    target,
                });
            }
            Some("fetch") => {
                let [ctl, lin, phys, ext] = parse_fields(["ctl", "lin", "phys", "ext"], words)?;
                self.fetches.push(FetchRegisters {
                    ctl,
                    lin,
                    phys,
                    ext,
                });
            }
            Some(other) => return Err(format!("expected op or fetch, found {other:?}")),
        }
        Ok(())
    }
}

fn parse_fields<'a, const N: usize>(
    names: [&str; N],
    words: impl Iterator<Item = &'a str>,
) -> Result<[u64; N]> {
    let mut values = [None; N];
    for word in words {
        let (name, value) = split_name_value(word)?;
        let index = names
            .iter()
            .position(|known| *known == name)
            .ok_or_else(|| {
                format!(
                    "unknown field {name:?}; expected one of {}",
                    names.join(", ")
                )
            })?;
        if values[index].replace(parse_number(&name, value)?).is_some() {
            return Err(format!("{name} is given twice"));
        }
    }
    Ok(values.map(Option::unwrap_or_default))
}
