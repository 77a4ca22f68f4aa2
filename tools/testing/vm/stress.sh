# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Functions shared by the suites stress and stress-long.

print_system_settings() {
	grep . /sys/devices/system/cpu/online /proc/sys/kernel/{nmi_watchdog,perf_*}
}

# run_stress OPTION...: writes ibstool's JSON to the file "summary". run-vm detects kernel warnings.
run_stress() {
	local counter_name file
	# Under emulation, multiplexing on every tick or a background kmemleak scan would use all
	# of the CPU time.
	for file in "$pmu_directory"/{cpu,ibs_*}/perf_event_mux_interval_ms; do echo 200 >"$file"; done
	echo scan=off >/sys/kernel/debug/kmemleak
	print_system_settings >before
	ibstool stress --json --seed "${vm_options[cpu]#zen}" --max-rate 1000 "$@" >summary || fail "$(<summary)"
	jq -c . summary
	for counter_name in accepted samples ioctls forks hotplugs; do assert_compare "$counter_name" "$(jq ".$counter_name" summary)" -gt 0; done
	assert_compare "skipped features" "$(jq '.left_out | length' summary)" -eq 0
	print_system_settings | diff before -

	# kmemleak reports an object that is five seconds old and was unreferenced in two scans.
	rmmod amd_ibs
	sleep 5
	for _ in 1 2; do echo scan >/sys/kernel/debug/kmemleak; done
	insmod "$module_path"
	! grep . /sys/kernel/debug/kmemleak || fail "kmemleak reported the leaks above"
}
