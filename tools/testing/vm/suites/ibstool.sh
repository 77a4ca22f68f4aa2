# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# ibstool's commands, against the live driver.
# vm: --cpu zen5
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5

assert_json() { jq -e "$1" >/dev/null || fail "the JSON does not satisfy: $1"; }
short_run_options=(--rounds 1 --period 8192)

test_info_sums_the_counters() {
	ibstool selftest counters
	local nmis
	nmis=$(awk '$1 == "ibs_op" { sum += $3 } END { print sum }' /sys/kernel/debug/amd_ibs/counters)
	assert_compare NMIs "$nmis" -gt 0
	ibstool info --json |
		assert_json ".driver == \"amd_ibs\" and .cpu.caps == \"0x81bff\" and .counters.ibs_op.nmis == $nmis"
	"${unprivileged[@]}" ibstool info | assert_matches - 'counters need root'
}

test_events_match_sysfs() {
	diff <("${unprivileged[@]}" ibstool events --json | jq -r '.[] | "\(.pmu)/events/\(.name):\(.terms)"' | sort) \
		<(cd "$pmu_directory" && grep . ibs_*/events/* | sort)
}

test_explain_matches_the_kernel_log() {
	local event reason
	for event in ibs_op/period=100/ mem-stores/min_latency=9/; do
		assert_fails . record_samples -e "$event" -- true
		"${unprivileged[@]}" ibstool explain "$event" >explanation && fail "ibstool explain accepted $event"
		reason=$(sed -n 's/^reason *//p' explanation)
		read_kernel_log | grep -Fx "amd_ibs: $reason"
	done
}

test_explain_predicts_what_perf_does_for_an_ordinary_user() {
	local line expected arguments
	set_sysctl kernel.perf_event_paranoid 2
	for line in '1 ibs_op//' '0 ibs_op// -d' '0 ibs_op/ldlat=30/' '1 mem-loads:k' '1 mem-loads --phys-data'; do
		read -ra arguments <<<"$line"
		expected=${arguments[0]} arguments[0]=-e
		assert_compare "explain's status for '$line'" "$("${unprivileged[@]}" ibstool explain "${arguments[@]}" >&2 && echo 0 || echo 1)" -eq "$expected"
		assert_compare "perf's status for '$line'" "$(record_samples_as_user -o /dev/null "${arguments[@]}" -- true >&2 && echo 0 || echo 1)" -eq "$expected"
	done
	ibstool explain ibs_op// >/dev/null
}

test_info_reports_an_event_that_cannot_run() {
	local events
	events=$(printf 'ibs_op/counting/,%.0s' {1..8})ibs_op/counting/
	ibstool info | assert_no_match - 'could not run'
	run_perf stat -a -e "$events" -- true
	ibstool info | assert_matches - 'ibs_op could not run an event [1-9]'
}

test_help_reports_a_write_error() {
	assert_fails 'No space left' sh -c 'ibstool --help >/dev/full'
}

test_explain_and_decode_match_a_recorded_sample() {
	local event=ibs_op/ldlat=300,period=8192/ values
	local settings='[.fields[] | select(.name | test("^(L3|LdLat|En|CntCtl)"))]'
	record_samples -R -e "$event" -- workload memory 100000
	run_perf report -D >dump
	read -ra values < <(awk '/^ibs_op_(ctl|data3):/ { printf "%s ", $0; if (++n == 2) exit } END { print "" }' dump)
	ibstool decode --json "${values[@]}" >decoded
	assert_json '.samples[0].latency > 300' <decoded
	diff <(jq ".registers[0] | $settings" decoded) \
		<(ibstool explain --json "$event" | jq ".[0].registers[0] | $settings")
}

test_selftest_as_an_ordinary_user() {
	assert_fails 'needs root' "${unprivileged[@]}" ibstool selftest
	set_sysctl kernel.perf_event_paranoid 2
	"${unprivileged[@]}" ibstool selftest ldlat=256 kernel_only >ktap
	assert_matches ktap '^ok 1 kernel_only # SKIP this needs root'
	assert_matches ktap '^ok 2 ibs_op/ldlat=256/$'
}

is_sample_rate_below() { (($(sysctl -n kernel.perf_event_max_sample_rate) < $1)); }

# An emulated NMI is so slow that the kernel lowers the limit once perf_cpu_time_max_percent allows it.
test_interrupted_commands_restore_the_sample_rate() {
	local command rate=100000
	set_max_sample_rate $rate
	set_sysctl kernel.perf_cpu_time_max_percent 25
	for command in selftest bench; do
		ibstool $command >/dev/null 2>errors &
		wait_until is_sample_rate_below $rate
		kill -INT $!
		wait $! && fail "ibstool $command ignored SIGINT"
		assert_matches errors interrupted
		assert_compare "the limit after $command" "$(sysctl -n kernel.perf_event_max_sample_rate)" -eq $rate
	done
}

test_report_covers_both_drivers() {
	ibstool report --json --module "$module_path" "${short_run_options[@]}" -o report || fail "$(grep -A1 '"fail"' report)"
	[[ -d /sys/module/amd_ibs ]] || fail "ibstool report did not reload amd_ibs"
	assert_json '[.runs[].driver] == ["amd_ibs", "built_in"]' <report
	assert_json '[.runs[].overhead.scenarios[].measured | select(.interrupts > 0)] | length == 14' <report
	assert_json '.runs[0].selftest.skipped == 4' <report
	# The built-in driver of Linux 6.12 has no user-only events, which most cases and probes use.
	if ! is_linux_6_12; then
		assert_json '.runs[1].selftest.passed >= 20' <report
		# Two probes need a Zen 6, and two others the built-in driver's raw registers.
		assert_json '[.runs[] | [.hardware[] | select(.answer | test("^not"))] | length] == [4, 2]' <report
	fi
	jq -r '.runs[0].hardware[].answer' report | tee answers
	assert_matches answers 'are (9[0-9]|1[01][0-9])% of the cycles with predictable branches, and [3-7][0-9]% with random'
	assert_matches answers 'JS: [1-9][0-9]+ fused at the first address, 0 fused at the branch, 0 not fused; DEC'
	assert_matches answers '^0 of [0-9]+ bursts .* recovered 0'
	assert_no_match report '[0-9a-f]{10}'
	assert_compare "occurrences of the hostname" "$(grep -cF "$(uname -n)" report || true)" -eq 0
}

test_interrupted_report_restores_the_driver() {
	rmmod amd_ibs
	echo earlier >report
	ibstool report --module "$module_path" "${short_run_options[@]}" -o report 2>errors &
	wait_until grep -q 'testing the amd_ibs' errors
	kill -INT $!
	wait $! && fail "ibstool report exited with status 0 after SIGINT"
	assert_matches errors interrupted
	assert_compare "the earlier report" "$(<report)" = earlier
	# This fails if the module was left loaded.
	insmod "$module_path"
}

test_report_rejects_an_invalid_module() {
	assert_fails 'cannot read' ibstool report --module missing.ko
	assert_fails 'name it with --module' ibstool report --module /etc/passwd
	assert_fails 'only root' "${unprivileged[@]}" ibstool report
}

test_man_page_and_completions() {
	local shell
	ibstool man >page
	assert_matches page '^\.SH "IBSTOOL STRESS"'
	assert_matches page 'no\\-hotplug'
	for shell in bash zsh fish; do ibstool completions "$shell" | assert_matches - no-hotplug; done
}
