# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The interleaving explorer runs with a higher bound, and finds each of three past bugs of the C driver
# when it is injected into a copy of rust/ibs.
# long vm: none

# inject_bug FILE SED_SCRIPT
inject_bug() {
	[[ -e rust ]] || cp -r /src/{Cargo.toml,Cargo.lock,rust,tools} .
	cp "rust/ibs/$1" before
	sed -i -E "$2" "rust/ibs/$1"
	assert_fails differ cmp before "rust/ibs/$1"
}

# assert_violation_found REGEX
assert_violation_found() {
	CARGO_TARGET_DIR=/src/build/injected-bugs CARGO_PROFILE_TEST_DEBUG=false assert_fails "VIOLATION: $1" \
		cargo test --config profile.test.package.ibs.opt-level=0 \
		--package ibs --test host model_check::one_event
	sed -n '/panicked/,/VIOLATION/p' failure_output
}

remove_enable_check() { inject_bug hw/unit.rs 's/ && self.is_enabled\(ctl\)//'; }

# From linux-perf-users, 2026-10-08, as is the next.
test_an_nmi_just_after_stop_clears_en_rearms_the_unit() {
	remove_enable_check
	inject_bug hw/counter.rs '/if nmi_may_be_pending/,/}/s/, 0\)/, ctl \& !(1 << [48, 17][unit as usize]))/'
	inject_bug mux/arm.rs \
		'/^ *state.arm_state.store\(/d; s/.* = counter.stop\(.*/& state.arm_state.store(ArmState::DISARMED);/'
	assert_violation_found '(the count is too high|a sample has no overflow|a stopped event got a sample)'
	assert_matches failure_output '^stop, '
}

test_a_stop_inside_the_handler_counts_the_period_again() {
	inject_bug mux/callbacks.rs 's/return update\(self.state.overflow_count.load\(\)/& + U::UNIT.max_count(self.read_ctl())/'
	assert_violation_found 'the count is too high'
}

# Linux commit 1b044ff3c17e.
test_a_stale_val_becomes_a_sample_during_add() {
	remove_enable_check
	assert_violation_found '(the count is too high|a sample has no overflow)'
	assert_matches failure_output '^add over a stale Val'
}

test_one_event_with_three_disturbances() {
	AMD_IBS_DISTURBANCES=3 /src/scripts/cargo test --quiet --package ibs model_check::one_event
}
