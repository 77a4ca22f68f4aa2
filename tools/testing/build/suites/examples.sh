# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The examples in the API documentation compile, and the unsound ones do not.
# vm: none

test_documented_examples() {
	/src/scripts/check-examples | tee results
	assert_matches results '^ok rust/kernel_ext/context.rs:[0-9]+ fails with E0277'
	assert_matches results '^ok rust/kernel_ext/x86/nmi.rs:[0-9]+ fails with E0200'
	assert_matches results '^ok rust/perf/ops.rs:[0-9]+ fails with E0200'
}

# assert_example_is_rejected REGEX ATTRIBUTES CODE
assert_example_is_rejected() {
	printf '/// %s\n' "\`\`\`$2" "$3" '```' >example.rs
	assert_fails "$1" /src/scripts/check-examples "$PWD/example.rs"
}

test_unexpected_results_are_reported() {
	assert_example_is_rejected 'expected no error, got E0432' '' 'use perf::Missing;'
	assert_example_is_rejected 'expected E0200, got exit status 0' compile_fail,E0200 'fn valid() {}'
	assert_example_is_rejected 'expected E0200, got E0432' compile_fail,E0200 'use perf::Missing;'
}
