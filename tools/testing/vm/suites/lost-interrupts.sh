# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Sampling continues although the model loses one interrupt in 1000.
# vm: --cpu zen5 --smp 2
# long vm: --cpu zen6 --smp 2
# long vm: AMD_IBS_LINUX=6.12 --cpu zen2 --smp 2
# env: AMD_IBS_MODEL=lose_nmi=1000

read_lost_count() {
	awk -v pmu="$1" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "lost_nmis") column = i }
		$1 == pmu { sum += $column } END { print sum }' /sys/kernel/debug/amd_ibs/counters
}

# check_recovery PMU PERIOD: the event is CPU-wide and the only source of NMIs, so nothing else restarts it.
check_recovery() {
	local initial_count
	set_sysctl kernel.nmi_watchdog 0
	initial_count=$(read_lost_count "$1")
	record_samples -C 1 -e "$1//" -c "$2" -m 1024 -- taskset -c 1 bash -c "
		$(declare -f read_lost_count)
		until ((\$(read_lost_count $1) >= $initial_count + 3 || SECONDS > 60)); do workload calls 5000000; done"
	assert_compare recoveries $(($(read_lost_count "$1") - initial_count)) -ge 3
	dump_samples time
	assert_compare "the longest gap between samples, in ms" \
		"$(awk 'NR > 1 && $1 - last > max { max = $1 - last } { last = +$1 } END { printf "%d", 1000 * max }' samples)" -lt 1000
}

test_op_unit_recovers() { check_recovery ibs_op 20000; }
test_fetch_unit_recovers() { check_recovery ibs_fetch 4096; }

test_the_watchdog_does_not_wake_an_idle_cpu() {
	local tracing=/sys/kernel/tracing
	mountpoint -q $tracing || mount -t tracefs tracefs $tracing
	echo 1 >$tracing/events/timer/timer_start/enable
	register_cleanup "echo 0 >$tracing/events/timer/timer_start/enable"
	wait_until grep -q amd_ibs $tracing/trace
	grep amd_ibs $tracing/trace >starts
	! grep -v 'flags=D|P' starts || fail "the timers above are not deferrable and pinned"
}

test_samples_reach_the_right_ring() { chrt --fifo --reset-on-fork 1 differential sample-stress 1; }
