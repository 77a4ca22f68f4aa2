# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Two million checked samples through shared units, under throttling, hotplug, forks and lost interrupts.
# long vm: --cpu zen5 --smp 2
# env: AMD_IBS_MODEL=lose_nmi=20000
# env: AMD_IBS_TIMEOUT=3600
# tags: exclusive

# The priority lets it drain the ring buffers in time.
test_two_million_samples() { chrt --fifo --reset-on-fork 1 differential sample-stress 2000000; }
