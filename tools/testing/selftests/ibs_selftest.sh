#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Tests the active IBS driver. kselftest nests the KTAP that ibstool prints in its own.

KSFT_SKIP=4

if [ ! -d /sys/bus/event_source/devices/ibs_op ]; then
	echo "1..0 # SKIP there is no ibs_op PMU"
	exit $KSFT_SKIP
fi
exec ibstool selftest "$@"
