# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# insmod replaces the built-in driver, and rmmod restores it.
# vm: --driver c --smp 2

dump_sysfs_files() { grep -rs '' "$pmu_directory"/ibs_{op,fetch}/ --exclude-dir=power | sort; }

test_insmod_replaces_and_rmmod_restores_the_builtin_driver() {
	local types operator='='
	types=$(cat "$pmu_directory"/ibs_{op,fetch}/type | xargs)
	dump_sysfs_files >builtin_files
	insmod "$module_path"
	assert_compare driver "$(get_active_driver)" = rust
	# Linux 6.12 cannot unregister the built-in PMUs, so they keep their numbers.
	[[ $(uname -r) != 6.12.* ]] || operator='!='
	assert_compare "type numbers" "$(cat "$pmu_directory"/ibs_{op,fetch}/type | xargs)" "$operator" "$types"
	check_sampling cycles:p
	rmmod amd_ibs
	assert_compare driver "$(get_active_driver)" = c
	assert_compare "type numbers" "$(cat "$pmu_directory"/ibs_{op,fetch}/type | xargs)" = "$types"
	dump_sysfs_files | diff builtin_files -
	check_sampling cycles:p
}

# check_recording_continues EVENT COMMAND...: a recording of EVENT has samples from before COMMAND and after it.
check_recording_continues() {
	start_recording open -a -e "$1" -c 20000
	workload calls
	"${@:2}"
	workload locked 4000000
	stop_recording open
	dump_samples ip,sym -i open.data
	assert_some_samples call_leaf
	assert_some_samples locked_adds
}

assert_insmod_fails() {
	assert_fails 'Device or resource busy' insmod "$module_path"
	read_kernel_log | assert_matches - '^amd_ibs: an IBS event is open'
	assert_compare driver "$(get_active_driver)" = c
}
test_insmod_fails_with_an_open_op_event() { check_recording_continues ibs_op// assert_insmod_fails; }
test_insmod_fails_with_an_open_fetch_event() { check_recording_continues ibs_fetch// assert_insmod_fails; }

test_rmmod_fails_with_an_open_forwarded_event() {
	insmod "$module_path"
	register_cleanup 'rmmod amd_ibs'
	check_recording_continues cycles:p assert_fails 'in use' rmmod amd_ibs
}

test_insmod_fails_with_the_event_of_a_sleeping_task() {
	start_recording open -e ibs_op// -c 20000
	assert_insmod_fails
	stop_recording open
}

# Opens a group of an ibs_op event and a software event, and closes only the former. The software
# event keeps using the context of ibs_op until the file "close" exists.
start_orphaned_sibling() {
	perl -MPOSIX -e '
		sub open_event {
			my ($type, $period, $group) = @_;
			my $attr = pack("L L Q Q x104", $type, 128, 0, $period);
			my $fd = syscall(298, $attr, 0, -1, $group, 0);
			$fd >= 0 or die "perf_event_open: $!";
			return $fd;
		}
		my $leader = open_event($ARGV[0], 1 << 19, -1);
		open_event(1, 0, $leader);
		POSIX::close($leader);
		open(my $file, ">", "opened");
		select(undef, undef, undef, 0.05) until -e "close";' "$(<"$pmu_directory/ibs_op/type")" &
	register_cleanup 'touch close; wait'
	wait_until test -e opened
}

test_insmod_fails_with_a_software_event_that_outlived_its_ibs_leader() {
	start_orphaned_sibling
	assert_insmod_fails
}

test_rmmod_waits_for_a_software_event_that_outlived_its_ibs_leader() {
	insmod "$module_path"
	start_orphaned_sibling
	rmmod amd_ibs &
	wait_until eval "read_kernel_log | grep '^amd_ibs: waiting until the software events'"
	assert_matches /sys/module/amd_ibs/initstate going
	touch close
	wait $!
	assert_compare driver "$(get_active_driver)" = c
}
