# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# What an event records does not depend on which other event shares the unit. Each case is named
# after its CPU-wide event and then its per-task event.
# long vm: --cpu zen5
# env: AMD_IBS_TIMEOUT=1800
# tags: exclusive

# shellcheck source=tools/testing/vm/sharing.sh
. "$added_directory/vm/sharing.sh"

for cpu_event in "${!event_options[@]}"; do
	for task_event in "${!event_options[@]}"; do
		eval "test_${cpu_event}_with_$task_event() { check_event_pair bursts cpu:$cpu_event task:$task_event; }"
	done
done

# The per-task event is stopped and restarted before every batch of patterned_loads.
test_wakeups_l3missonly_with_l3missonly() { check_event_pair wakeups cpu:l3missonly task:l3missonly; }
test_wakeups_mem_loads_with_ldlat() { check_event_pair wakeups cpu:mem_loads task:ldlat; }
