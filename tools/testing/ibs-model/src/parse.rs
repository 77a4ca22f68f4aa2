// SPDX-License-Identifier: GPL-2.0

//! Parsing that the plugin arguments and the replay files share.

use crate::Result;

/// Splits `name=value`, and converts the name to lower case.
pub fn split_name_value(text: &str) -> Result<(String, &str)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| format!("expected NAME=VALUE, found {text:?}"))?;
    Ok((name.trim().to_lowercase(), value))
}

pub fn parse_number<T: TryFrom<u64>>(name: &str, text: &str) -> Result<T> {
    let value = parse_int::parse::<u64>(&text.to_lowercase()).ok();
    value
        .and_then(|value| value.try_into().ok())
        .ok_or_else(|| {
            let width = 8 * size_of::<T>();
            format!("{name} must be a number of at most {width} bits (0x for hex), not {text:?}")
        })
}
