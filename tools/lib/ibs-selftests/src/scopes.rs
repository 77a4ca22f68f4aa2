// SPDX-License-Identifier: GPL-2.0

//! Repeats a test with and without privileges.

use ibs_testkit::process::is_root;
use perf_events::{Attr, Target};

/// Returns `user_attr` on the calling thread. For root, it is followed by the widest scope: the same
/// event on `root_target`, with kernel mode included.
pub fn list_scopes(user_attr: Attr, root_target: Target) -> impl Iterator<Item = (Attr, Target)> {
    let mut root_attr = user_attr;
    root_attr.set_exclude_kernel(0);
    let root_scope = is_root().then_some((root_attr, root_target));
    [(user_attr, Target::SELF)].into_iter().chain(root_scope)
}
