# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The only prerequisite check of the build that runs after Kconfig is compiled.
# long vm: none

test_irreproducible_configuration_is_rejected() {
	local linux
	linux=$(/src/scripts/setup linux)
	cp -r "$linux/headers" .
	echo CONFIG_FROM_ANOTHER_SOURCE=y >>headers/.config
	assert_fails 'do not reproduce' /src/scripts/prepare-kernel "$PWD/headers" "$linux/source"
	assert_matches failure_output '^< CONFIG_FROM_ANOTHER_SOURCE=y'
	assert_no_match failure_output 'RUSTC|^> '
}
