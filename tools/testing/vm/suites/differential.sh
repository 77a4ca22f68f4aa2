# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Compares both drivers on identical register values and attributes; see Documentation/admin-guide/differences.rst.
# add: for caps in 3fd 3ff bff 81bff 9fbff; do "$CARGO_TARGET_DIR"/release/differential replay 0x$caps build/$caps.replay; done
# A flush would move an NMI out of the system call in which both drivers must take it.
# env: AMD_IBS_MODEL=flush=0
# long vm: --cpu zen6 --driver c --replay build/9fbff.replay
# vm: --cpu zen5 --driver c --replay build/81bff.replay
# long vm: --cpu zen3 --driver c --replay build/3ff.replay
# long vm: --cpu zen4 --driver c --replay build/bff.replay
# long vm: --cpu 0x19:0x21:0x3fd --driver c --replay build/3fd.replay
# long vm: --cpu zen2 --driver c --replay build/3ff.replay
# long vm: --cpu zen1 --driver c --replay build/3ff.replay

test_all_differences_are_documented() { differential compare 10000; }
