// SPDX-License-Identifier: GPL-2.0

//! The files under `/sys/bus/event_source/devices/<pmu>/` that describe a PMU to user space.

use core::{
    fmt::{Arguments, Display},
    ops::RangeInclusive,
    ptr::null,
};
use kernel::{prelude::*, str::CString};
use perf_bindings as bindings;

const MAX_ATTRIBUTES: usize = 63;

/// A read-only file with constant contents. It owns the two strings that `attribute` points to.
#[repr(C)]
struct StringAttribute {
    attribute: bindings::dev_ext_attribute,
    _name: CString,
    _value: CString,
}

/// A directory. It is always boxed, because `group` points to `attributes`.
///
/// # Invariants
///
/// The last element of `attributes` is `None`. A `StringAttribute` starts with its
/// `struct attribute`, so the array is the null-terminated list that `group` requires.
struct AttributeGroup {
    group: bindings::attribute_group,
    attributes: [Option<KBox<StringAttribute>>; MAX_ATTRIBUTES + 1],
}

impl AttributeGroup {
    fn new(name: &'static CStr) -> Result<KBox<Self>> {
        let this = Self {
            group: Default::default(),
            attributes: [const { None }; MAX_ATTRIBUTES + 1],
        };
        let mut this = KBox::new(this, GFP_KERNEL)?;
        let Self { group, attributes } = &mut *this;
        let list = attributes.as_mut_ptr().cast();
        // SAFETY: `group` is valid for writes, and lives as long as `list`.
        unsafe { bindings::attribute_group_init(group, name.as_char_ptr(), list) };
        Ok(this)
    }

    fn add_attribute(&mut self, name: &str, value: Arguments<'_>) -> Result {
        // INVARIANT: The last element is never written.
        let [usable @ .., _terminator] = &mut self.attributes;
        let free_entry = usable
            .iter_mut()
            .find(|entry| entry.is_none())
            .ok_or(ENOSPC)?;

        let name = CString::try_from_fmt(format_args!("{name}"))?;
        let value = CString::try_from_fmt(value)?;
        let mut attribute = Default::default();
        // SAFETY: `attribute` is valid for writes, and is stored together with both strings.
        unsafe {
            bindings::string_attribute_init(&mut attribute, name.as_char_ptr(), value.as_char_ptr())
        };
        let attribute = StringAttribute {
            attribute,
            _name: name,
            _value: value,
        };
        *free_entry = Some(KBox::new(attribute, GFP_KERNEL)?);
        Ok(())
    }
}

/// The contents of a PMU's `format/`, `caps/` and `events/` directories.
///
/// Each holds up to 63 files. Adding another fails with `ENOSPC`.
///
/// # Examples
///
/// ```
/// use kernel::prelude::*;
/// use perf::AttributeGroups;
///
/// fn build_attribute_groups() -> Result<AttributeGroups> {
///     let mut groups = AttributeGroups::new()?;
///     groups.add_format("event", 0, 0..=7)?; // "config:0-7"
///     groups.add_format("edge", 1, 3..=3)?; // "config1:3"
///     groups.add_cap("max_precise", 0)?;
///     groups.add_event("stalls", "event=0x2a,edge=1")?;
///     Ok(groups)
/// }
/// ```
pub struct AttributeGroups {
    format: KBox<AttributeGroup>,
    caps: KBox<AttributeGroup>,
    events: KBox<AttributeGroup>,
}

impl AttributeGroups {
    /// Creates three empty groups.
    pub fn new() -> Result<Self> {
        Ok(Self {
            format: AttributeGroup::new(c"format")?,
            caps: AttributeGroup::new(c"caps")?,
            events: AttributeGroup::new(c"events")?,
        })
    }

    /// Adds the term `name`, which occupies `bits` of element `config_index` of
    /// [`Attr::config`](crate::Attr::config).
    pub fn add_format(
        &mut self,
        name: &str,
        config_index: usize,
        bits: RangeInclusive<u32>,
    ) -> Result {
        let suffix: &dyn Display = if config_index == 0 {
            &""
        } else {
            &config_index
        };
        let (lsb, msb) = bits.into_inner();
        if lsb == msb {
            self.format
                .add_attribute(name, format_args!("config{suffix}:{lsb}"))
        } else {
            self.format
                .add_attribute(name, format_args!("config{suffix}:{lsb}-{msb}"))
        }
    }

    /// Adds the capability `name`.
    pub fn add_cap(&mut self, name: &str, value: impl Display) -> Result {
        self.caps.add_attribute(name, format_args!("{value}"))
    }

    /// Adds the event alias `name`, which perf expands to `terms`.
    pub fn add_event(&mut self, name: &str, terms: impl Display) -> Result {
        self.events.add_attribute(name, format_args!("{terms}"))
    }
}

/// [`AttributeGroups`] in the form of `pmu::attr_groups`.
pub(crate) struct AttributeGroupList {
    list: [*const bindings::attribute_group; 4],
    _groups: AttributeGroups,
}

impl AttributeGroupList {
    /// Omits `events/` if it is empty.
    pub(crate) fn new(groups: AttributeGroups) -> Self {
        let events = match groups.events.attributes {
            [None, ..] => null(),
            _ => &raw const groups.events.group,
        };
        Self {
            list: [
                &raw const groups.format.group,
                &raw const groups.caps.group,
                events,
                null(),
            ],
            _groups: groups,
        }
    }

    /// Returns the null-terminated list. It is valid for reads until `self` moves.
    pub(crate) fn as_raw(&self) -> *mut *const bindings::attribute_group {
        self.list.as_ptr().cast_mut()
    }
}
