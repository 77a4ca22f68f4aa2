# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The differential test over all combinations of the register bits that data_src depends on, on a Zen 3 without Milan's errata.
# add: "$CARGO_TARGET_DIR"/release/differential replay --crossed 0x3ff build/crossed.replay
# A flush would move an NMI out of the system call in which both drivers must take it.
# env: AMD_IBS_MODEL=flush=0
# long vm: --cpu 0x19:0x21:0x3ff --driver c --replay build/crossed.replay

test_all_differences_are_documented() { differential compare --crossed 10000; }
