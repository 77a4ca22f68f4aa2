# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A Zen 2, whose fetch counter reloads only on a rising edge of IbsFetchEn, with the IbsOpData4 of Excavator.
# vm: --cpu 0x17:0x31:0x7ff --driver c

test_probes() { differential probe raw-size fetch-spacing; }
