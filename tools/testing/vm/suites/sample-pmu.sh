# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The sample drivers, which use the perf crate without IBS.
# vm: --driver c --cpu 0x1a:0x02:0 --smp 4 --cores 2
# long vm: --kernel debug --driver c --cpu 0x1a:0x02:0 --smp 4 --cores 2

load_module() {
	insmod "/opt/amd_ibs/$1.ko"
	register_cleanup "rmmod $1"
}

# read_stat_count EVENT: prints the event's count from the file "counts".
read_stat_count() { awk -F, -v event="$1" '$3 == event { print $1 }' counts; }

test_clock_counts_while_the_task_runs() {
	load_module clock_pmu
	assert_compare format "$(<"$pmu_directory/clock/format/source")" = config:0
	run_perf stat -x, -o counts -e clock/ticks/,clock/tsc/ -e task-clock -- workload calls 20000000
	assert_compare ticks "$(read_stat_count clock/ticks/)" -gt 0
	local megahertz milliseconds
	megahertz=$(dmesg | sed -n 's/.*tsc: Detected \([0-9]*\).* MHz.*/\1/p')
	milliseconds=$(read_stat_count task-clock)
	assert_within_percent 20 "cycles" "$(read_stat_count clock/tsc/)" $((${milliseconds%.*} * megahertz * 1000))
}

test_clock_rejects_unsupported_events() {
	load_module clock_pmu
	assert_fails "doesn't support sampling" record_samples -e clock/tsc/ -- true
	assert_fails 'not supported|Invalid' run_perf stat -e clock/config=2/ -- true
	assert_fails 'not supported|Invalid' run_perf stat -e clock/tsc/u -- true
}

test_timer_counts_on_one_cpu_of_each_package() {
	load_module timer_pmu
	assert_compare cpumask "$(<"$pmu_directory/timer/cpumask")" = 0,2
	# Without -a: perf must learn from the cpumask file that the event cannot follow a task.
	run_perf stat -x, -A -o counts -e timer/polls/ -- sleep 0.5
	grep timer/polls/ counts >samples
	assert_compare "CPUs that count" "$(count_samples .)" -eq 2
	# The fields are the CPU, the count, the unit, the event and the nanoseconds that it ran.
	assert_compare "counts between 10 and one per millisecond" \
		"$(awk -F, '$2 >= 10 && $2 <= $5 / 1e6 + 1' samples | wc -l)" -eq 2
}

# assert_timer_period PERIOD PERF_RECORD_ARG...: sample N of CPU 0 is taken at count N * PERIOD.
assert_timer_period() {
	record_samples -e timer/polls/S -C 0 "${@:2}" -- sleep 1
	run_perf report -D | sed -n 's/.* id [0-9a-f]*, value \([0-9a-f]*\).*/\1/p' >samples
	assert_some_samples .
	local index=0 count
	while read -r count; do
		((16#$count == ++index * $1)) || fail "sample $index: expected count $((index * $1)), got $((16#$count))"
	done <samples
}

test_timer_samples_with_a_period_or_a_frequency() {
	load_module timer_pmu
	assert_timer_period 7 -c 7
	assert_timer_period 4 -F 250
}

test_timer_samples_the_interrupted_code() {
	load_module timer_pmu
	record_samples -e timer/polls/ -a -g -- taskset -c 2 workload calls 50000000
	dump_samples comm,ip,sym --hide-call-graph
	assert_some_samples 'workload .*call_leaf'
	dump_samples ip,sym
	assert_some_samples ' main$|workload::main'
}

test_timer_has_two_counters() {
	load_module timer_pmu
	local event=timer/polls/
	run_perf stat -x, -o counts -C 0 -e "{$event,$event}" -- sleep 0.2
	assert_compare "group members that ran all the time" "$(grep -c "^[1-9].*$event.*,100.00," counts)" -eq 2
	run_perf stat -x, -o counts -C 0 -e "$event,$event,$event" -- sleep 0.5
	assert_compare "multiplexed events" "$(grep -cE "^[1-9].*$event,[0-9]+,[0-9]{2}\." counts)" -eq 3
	run_perf stat -vv -C 0 -e "{$event,$event,$event}" -- true >output 2>&1 || true
	assert_matches output 'sys_perf_event_open failed, error -22'
}

test_timer_is_read_from_another_cpu_of_the_package() {
	load_module timer_pmu
	# The first interval is read while the event runs, and so is 0 unless the driver's read is called.
	run_without_kallsyms taskset -c 1 perf stat -x, -o counts -C 0 -I 500 --interval-count 1 -e timer/polls/
	assert_compare "polls in the first interval" "$(awk -F, '$4 == "timer/polls/" { print $2; exit }' counts)" -ge 10
}

test_timer_moves_to_another_cpu_of_the_package_on_hotplug() {
	load_module timer_pmu
	local online=/sys/devices/system/cpu/cpu2/online
	register_cleanup "echo 1 >$online"
	record_samples -e timer/polls/ -C 2 -c 10 --sample-cpu -- sh -c "sleep 0.5 && echo 0 >$online && sleep 1"
	assert_compare cpumask "$(<"$pmu_directory/timer/cpumask")" = 0,3
	dump_samples cpu
	assert_some_samples '\[002\]'
	assert_some_samples '\[003\]'
}
