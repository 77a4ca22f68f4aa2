# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Test cases that cause a kernel warning or panic, and so need one VM each.
# long vm: none

# assert_kernel_error OPTION... -- COMMAND...: run-vm exits with status 125. Writes its output to the file "log".
assert_kernel_error() {
	local status=0
	/src/scripts/run-vm --driver c "$@" >log 2>&1 || status=$?
	assert_compare status "$status" -eq 125
}

test_ninth_register_crashes_the_builtin_driver() {
	assert_kernel_error --cpu 0x17:0x31:0x7ff -- differential measure raw-size
	assert_matches log 'Kernel panic.*stack is corrupted in: perf_ibs_handle_irq'
}

test_unrelated_nmi_is_not_claimed() {
	assert_kernel_error --kernel debug -- sh -c 'differential probe foreign-nmi && echo the probe passed'
	assert_matches log '^the probe passed'
	assert_matches log 'kernel reported: .*NMI received for unknown reason'
}

test_erratum_1215() {
	export AMD_IBS_MODEL=lose_val=2
	/src/scripts/run-vm --cpu zen2 --driver c -- differential probe lost-valid
	assert_kernel_error --cpu zen2 -- differential measure ioc-period
	assert_matches log 'kernel reported: .*NMI received for unknown reason'
}

# ibstool stress avoids this sequence. It needs only software events, and no IBS driver.
# shellcheck disable=SC2016
test_group_member_added_after_hotplug_uses_its_freed_leader() {
	assert_kernel_error --driver none --kernel debug --smp 2 -- perl -MPOSIX -e '
		sub open_dummy_event { syscall(298, my $attr = pack("L L Q x112", 1, 128, 9), -1, 1, $_[0], 0) }
		my $leader = open_dummy_event(-1);
		system("echo $_ >/sys/devices/system/cpu/cpu1/online") for 0, 1;
		my $member = open_dummy_event($leader);
		POSIX::close($leader);
		sleep 2;
		POSIX::close($member);'
	assert_matches log 'KASAN: slab-use-after-free in perf_event_update_time'
}
