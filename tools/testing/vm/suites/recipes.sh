# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Runs the commands of Documentation/admin-guide/recipes.rst. Numbers vary, but every word of the
# documented output must be in the actual output.
# long vm: --smp 2
# long vm: --smp 4
# add: gcc -O2 -g -o build/list-walk tools/testing/workload/list-walk.c && echo build/list-walk
# add: echo Documentation/admin-guide/recipes.rst
# tags: exclusive

page=$added_directory/recipes.rst
PATH=$PATH:$added_directory

# print_section TITLE: prints the commands and the output under that heading.
print_section() {
	awk -v title="$1" '/^=+$/ { inside = previous == title } inside && sub(/^    /, "") { print } { previous = $0 }' "$page"
}

# find_missing_words TITLE: prints the words of the documented output that the actual output lacks, ignoring
# hexadecimal numbers.
find_missing_words() {
	local command
	print_section "$1" | sed -n 's/^\$ //p' |
		while IFS= read -r command; do translate_documented_command "$command"; done >commands
	run_without_kallsyms bash -e -o pipefail commands >output 2>&1 || { cat output >&2 && fail "a command of the recipe '$1' failed"; }
	print_section "$1" | grep -v '^\$ ' | grep -owE '[A-Za-z_][A-Za-z_0-9]{2,}' | grep -vxE '[0-9a-f]+' | sort -u >words
	assert_matches words .
	grep -aowE '\w+' output | sort -u | comm -13 - words
}

# check_recipe TITLE: false sharing occurs only while the host runs both vCPUs, so that recipe is retried.
check_recipe() {
	local missing deadline=$((SECONDS + 120))
	set_sysctl kernel.perf_event_paranoid 2
	missing=$(find_missing_words "$1")
	while [[ $missing && $1 == 'False sharing' ]] && ((SECONDS < deadline)); do missing=$(find_missing_words "$1"); done
	grep -av '^#\? *$' output | tr -s ' ' | tail -n 90
	[[ ! $missing ]] || fail "the output lacks these words: $missing"
}

while read -r title; do
	# The guest has two NUMA nodes only from 4 CPUs on.
	if [[ $title == *NUMA* ]]; then ((vm_options[smp] >= 4)); else ((vm_options[smp] < 4)); fi || continue
	name=${title,,}
	eval "test_${name//[^a-z]/_}() { check_recipe ${title@Q}; }"
done < <(awk '/^=+$/ && NR > 5 { print previous } { previous = $0 }' "$page")
