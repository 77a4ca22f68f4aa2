# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The built-in driver's bugs, measured under both drivers.
# long vm: --driver c

test_probes() {
	differential probe fork inherit-privilege reasons live-read counting switch-losses remainder \
		op-overcount hardware-filter flushed-count short-tasks shared-unit shortest-period \
		throttle-rejected ioc-period ioc-refresh sigtrap bpf nmi-frame ninth-event
}
