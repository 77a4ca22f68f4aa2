# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Loading and unloading on Linux 6.12 while other processes open events and fork, under KASAN and lockdep.
# long vm: AMD_IBS_LINUX=6.12 --driver c --kernel debug --smp 2
# env: AMD_IBS_TIMEOUT=3600
# kmemleak would double the run time, and the suite module-reload looks for leaks.
# env: AMD_IBS_KERNEL_ARGS=kmemleak=off
# tags: exclusive

# Until the file "finished" exists: opens an inherited event, forks, and closes it. An open may fail during a change of
# drivers, but a fork must not. Prints the number of successful opens. The pauses let a load or an unload succeed.
open_and_fork() {
	perl -MPOSIX -e '
		my ($inherit, $precise, $open_count) = (1 << 1, 1 << 15, 0);
		until (-e "finished") {
			my $pmu = ("ibs_op", "ibs_fetch", "cycles:p")[rand 3];
			my ($type, $flags) = (0, $inherit | $precise);
			if ($pmu ne "cycles:p") {
				open(my $file, "<", "$ARGV[0]/$pmu/type") or next;
				($type, $flags) = (0 + <$file> || next, $inherit);
			}
			# The emulated debug kernel nearly stops while IBS runs, so few events are enabled, and not for a fork.
			my $disabled = rand() < 0.8 ? 1 : 0;
			my $attr = pack("L L Q Q Q Q Q x80", $type, 128, 0, 1 << 19, 1, 0, $flags | $disabled);
			my $fd = syscall(298, $attr, rand() < 0.5 ? (0, -1) : (-1, 0), -1, 0);
			if ($disabled) {
				my $child = fork() // die "fork: $!";
				POSIX::_exit(0) unless $child;
				waitpid($child, 0);
			}
			$open_count++, POSIX::close($fd) if $fd >= 0;
			select(undef, undef, undef, rand 1.5);
		}
		print "$open_count\n";' "$pmu_directory"
}

# retry_while_busy COMMAND [ARG]...: appends a line to the file "refusals" for each failure.
retry_while_busy() {
	until "$@" 2>error; do
		assert_matches error 'busy|in use|temporarily unavailable'
		cat error >>refusals
	done
}

test_100_loads_race_with_opens_and_forks() {
	local cycle index pids=()
	register_cleanup 'touch finished; wait'
	for index in 0 1; do
		open_and_fork >"opens.$index" &
		pids+=($!)
	done
	for ((cycle = 0; cycle < 100; cycle++)); do
		retry_while_busy insmod "$module_path"
		sleep "0.$((RANDOM % 3))"
		retry_while_busy rmmod amd_ibs
	done
	touch finished
	for index in 0 1; do
		wait "${pids[index]}"
		assert_compare "opens of process $index" "$(<"opens.$index")" -ge 50
	done
	assert_compare refusals "$(wc -l <refusals)" -ge 1
	assert_compare driver "$(get_active_driver)" = c
	check_sampling cycles:p 200000
	[[ ${vm_options[kernel]} != debug ]] || assert_matches /proc/lockdep_stats 'debug_locks: +1'
}
