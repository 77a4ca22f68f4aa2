# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Loading and unloading while recordings start at random, under KASAN, lockdep and kmemleak.
# long vm: --driver c --kernel debug --smp 2
# env: AMD_IBS_TIMEOUT=3600

# perf_event_open may fail if it races with insmod or rmmod, so only successful recordings are counted.
record_random_events() {
	local events=(ibs_op// ibs_fetch// cycles:p ibs_op/ldlat=256/) scopes=(--all-cpus --no-inherit --sample-cpu)
	until [[ -e finished ]]; do
		# A recording takes some 15 seconds on this kernel. Without the pause, most reloads would wait for one.
		sleep "$((RANDOM % 30)).$((RANDOM % 10))"
		{
			flock 9
			! record_samples -q -e "${events[RANDOM % 4]}" "${scopes[RANDOM % 3]}" -c 200000 -m 8 -- true || echo >>recordings
		} 9>lock
	done
}

# switch_driver COMMAND...: insmod or rmmod may fail while an event is open, but must succeed between recordings.
switch_driver() {
	! "$@" 2>error || return 0
	assert_matches error 'busy|in use|temporarily unavailable'
	flock lock "$@"
}

test_100_reloads_leak_no_memory() {
	local cycle kmemleak=/sys/kernel/debug/kmemleak
	record_random_events &
	register_cleanup 'touch finished; wait'
	for ((cycle = 0; cycle < 100; cycle++)); do
		switch_driver insmod "$module_path"
		sleep "0.0$((RANDOM % 10))"
		switch_driver rmmod amd_ibs
	done
	touch finished
	wait $!
	assert_compare recordings "$(wc -l <recordings)" -ge 3
	assert_compare driver "$(get_active_driver)" = c
	# On the debug kernel, a shorter period would expire inside the other unit's NMI handler.
	check_sampling cycles:p 200000

	# kmemleak reports an object that is five seconds old and unchanged since the scan before.
	echo scan >$kmemleak
	sleep 5
	echo scan >$kmemleak
	assert_no_match $kmemleak .
	assert_matches /proc/lockdep_stats 'debug_locks: +1'
}
