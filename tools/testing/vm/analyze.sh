# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Helpers for the suites of ibstool profile and ibstool analyze.

# profile_json [ARG]...: writes the report to "report.json".
profile_json() { run_without_kallsyms ibstool profile --json "$@" >report.json; }
profile_json_as_user() {
	set_sysctl kernel.perf_event_paranoid 2
	run_without_kallsyms "${unprivileged[@]}" ibstool profile --json "$@" >report.json
}

# assert_report LABEL JQ_FILTER EXPECTED: the filter's output is that text.
assert_report() { assert_compare "$1" "$(jq -r "$2" report.json)" = "$3"; }

# assert_share LABEL JQ_FILTER PERCENT: the filter gives a share within 5 points of PERCENT.
assert_share() {
	local actual
	actual=$(jq "[$2] | add * 1000 | round" report.json)
	((actual >= 10 * $3 - 50 && actual <= 10 * $3 + 50)) || fail "$1: expected $3% +- 5, got $actual per mille"
	echo "$1: $((actual / 10)).$((actual % 10))%, expected $3%"
}

# assert_top_finding KIND [REGEX]...: each REGEX matches a line of that finding's evidence.
assert_top_finding() {
	local regex
	assert_report "top finding" '.findings[0].kind' "$1"
	jq -r '.findings[0].evidence[]' report.json | tee evidence
	for regex in "${@:2}"; do assert_matches evidence "$regex"; done
}

assert_no_finding() {
	assert_compare "samples" "$(jq .total.samples report.json)" -ge 1000
	assert_report "findings" '[.findings[].kind] | tojson' '[]'
}

# assert_agrees_with_perf: each function with 1% of the latency in perf.data has the same share in
# perf mem report. perf counts 1 cycle for a sample without latency, hence the tolerance of 2 points.
assert_agrees_with_perf() {
	local name share expected count=0
	ibstool analyze --json >report.json
	run_perf report --mem-mode --stdio -q --field-separator='|' -F overhead,symbol -s symbol | tr -d ' %' >perf-report
	while read -r share name; do
		expected=$(awk -F'|' -v name="[.]$name" '$2 == name { sum += $1 } END { printf "%d", 100 * sum }' perf-report)
		echo "$name: $share, and $expected in perf, in units of 0.01%"
		((share - expected <= 200 && expected - share <= 200)) || fail "the shares of $name differ"
		count=$((count + 1))
	done < <(jq -r '.functions[] | select(.latency_share >= 0.01 and .binary != "[kernel]" and (.name | test("^\\w+$")))
		| "\(.latency_share * 10000 | round) \(.name)"' report.json)
	assert_compare "functions compared" "$count" -ge 2
}
