# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# A recording continues after CPU hotplug or suspend resets the IBS registers. Zen 6 must also restore CTL2.
# vm: --cpu zen5 --smp 2
# long vm: --cpu zen6 --smp 2
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5 --smp 2

# check_recording_continues FUNCTION: recordings have samples from before and after FUNCTION. The perf core
# removes the CPU-wide events of an offline CPU, so CPU 0 has CPU-wide events and CPU 1 per-task events.
check_recording_continues() {
	local unit cpu both=(-e ibs_op// -e ibs_fetch// -c 50000)
	mkfifo resumed
	start_recording cpu0 -C 0 "${both[@]}"
	record_samples -o cpu1.data "${both[@]}" -- taskset -c 1 sh -c \
		'workload calls 4000000; touch ready; cat resumed; taskset -c 1 workload locked 8000000' &
	taskset -c 0 workload calls 4000000
	wait_until test -e ready
	"$1"
	: >resumed
	wait $!
	taskset -c 0 workload locked 8000000
	stop_recording cpu0
	for cpu in 0 1; do
		dump_samples event,ip,sym -i cpu$cpu.data
		for unit in op fetch; do
			assert_some_samples "ibs_$unit.*call_leaf"
			assert_some_samples "ibs_$unit.*locked_adds"
		done
	done
}

offline_and_online_cpu() {
	echo 0 >/sys/devices/system/cpu/cpu1/online
	echo 1 >/sys/devices/system/cpu/cpu1/online
}
test_cpu_offline_and_online() { check_recording_continues offline_and_online_cpu; }

# On a busy host the RTC alarm may fire before the guest is suspended. Writing wakeup_count makes that abort
# the suspend, which is then retried with a longer delay.
suspend_to_ram() {
	local seconds events
	for seconds in 3 10 30; do
		events=$(</sys/power/wakeup_count)
		echo "$events" >/sys/power/wakeup_count
		! rtcwake -m mem -s $seconds || return 0
	done
	return 1
}

test_suspend_and_resume() {
	check_recording_continues suspend_to_ram
	assert_compare suspends "$(</sys/power/suspend_stats/success)" -eq 1
	assert_matches /sys/power/mem_sleep '\[deep\]'
}
