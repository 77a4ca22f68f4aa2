# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A short run of ibstool stress, under KASAN, UBSAN, lockdep and kmemleak.
# long vm: --cpu zen6 --kernel debug --smp 2
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5 --kernel debug --smp 2

# shellcheck source=tools/testing/vm/stress.sh
. "${BASH_SOURCE[0]%/*}/../stress.sh"

test_stress() { run_stress --seconds 10 --opens 200; }

test_sigint_restores_system_settings() {
	print_system_settings >before
	ibstool stress --seconds 9999 --max-rate 1000 >summary &
	wait_until grep -qx 1000 /proc/sys/kernel/perf_event_max_sample_rate
	kill -INT $!
	wait $! && fail "ibstool stress exited with status 0 after SIGINT"
	assert_matches summary '^result +interrupted'
	print_system_settings | diff before -
}
