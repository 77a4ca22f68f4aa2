// SPDX-License-Identifier: GPL-2.0

/*
 * Replaces the built-in driver's NMI handler with one that only claims the NMI, so that the benchmark
 * can count the instructions that no driver can avoid. It cannot be unloaded: it is for a VM that is
 * about to be discarded.
 */

#include <linux/module.h>
#include <asm/nmi.h>

static int claim_nmi(unsigned int type, struct pt_regs *regs)
{
	return NMI_HANDLED;
}

static int __init nmi_floor_init(void)
{
	unregister_nmi_handler(NMI_LOCAL, "perf_ibs");
	return register_nmi_handler(NMI_LOCAL, claim_nmi, 0, "nmi_floor");
}
module_init(nmi_floor_init);

MODULE_DESCRIPTION("An NMI handler that only claims the NMI");
MODULE_LICENSE("GPL");
