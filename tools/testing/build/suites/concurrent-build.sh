# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
# Parallel boots call scripts/build for the same target at the same time.
# long vm: none

test_floor_builds_are_serialized() {
	local pid
	mkdir -p bin tools/testing/bench
	cp -R /src/scripts .
	cp -R /src/tools/testing/bench/floor tools/testing/bench
	# Two real copies collide only within microseconds. This cp is slow, and fails on any overlap.
	printf '%s\n' '#!/bin/sh -e' 'mkdir "$0.lock"' 'sleep 2' '/bin/cp "$@"' 'rmdir "$0.lock"' >bin/cp
	chmod +x bin/cp
	PATH=$PWD/bin:$PATH scripts/build floor >first &
	pid=$!
	PATH=$PWD/bin:$PATH scripts/build floor >second
	wait "$pid"
	cmp first second
	nm "$(<first)" | assert_matches - ' init_module$'
}
