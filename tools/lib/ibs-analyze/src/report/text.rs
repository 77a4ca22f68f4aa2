// SPDX-License-Identifier: GPL-2.0

//! Formats the values that appear inside the report's strings.

/// Escapes control and other unprintable characters, so that `text` cannot drive a terminal.
pub fn sanitize_text(text: &str) -> String {
    let mut sanitized = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            // The combining diacritical marks are printable, but escape_debug() escapes them.
            ' '..='~' | '\u{300}'..='\u{36f}' => sanitized.push(character),
            _ => sanitized.extend(character.escape_debug()),
        }
    }
    sanitized
}

pub fn format_percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn format_size(bytes: u64) -> String {
    match bytes {
        ..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{} MiB", bytes >> 20),
    }
}
