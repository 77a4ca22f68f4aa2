// SPDX-License-Identifier: GPL-2.0

//! Error codes that `kernel::error::code` lacks in some supported kernels.

use crate::bindings;
use kernel::prelude::*;

/// Returns `EOPNOTSUPP`.
pub fn eopnotsupp() -> Error {
    Error::from_errno(const { -(bindings::EOPNOTSUPP as c_int) })
}
