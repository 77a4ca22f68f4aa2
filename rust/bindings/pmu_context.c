// SPDX-License-Identifier: GPL-2.0

/*
 * Finds the users of a PMU through their contexts.
 *
 * A software event in a group belongs to the context of the group's hardware PMU, and stays there
 * when the hardware event is closed. It holds no reference to that PMU's module, and
 * perf_pmu_unregister() does not revoke it, so the next context switch would use freed memory.
 */

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "helpers.h"

#define POLL_INTERVAL_MS 100

static bool task_context_has_pmu(struct perf_event_context *context, struct pmu *pmu)
{
	struct perf_event_pmu_context *pmu_context;

	guard(raw_spinlock_irqsave)(&context->lock);
	list_for_each_entry(pmu_context, &context->pmu_ctx_list, pmu_ctx_entry) {
		if (pmu_context->pmu == pmu)
			return true;
	}
	return false;
}

/* It misses an event that is being opened or inherited, and one whose task has exited. */
bool rust_perf_pmu_has_contexts(struct pmu *pmu)
{
	struct task_struct *process, *thread;
	unsigned int cpu;

	/* epc.ctx is no use here: some kernels leave it set after the last event is closed. */
	for_each_possible_cpu(cpu) {
		if (READ_ONCE(get_cpu_pmu_context(pmu, cpu)->epc.nr_events))
			return true;
	}

	guard(rcu)();
	for_each_process_thread(process, thread) {
		struct perf_event_context *context = rcu_dereference(thread->perf_event_ctxp);

		if (context && task_context_has_pmu(context, pmu))
			return true;
	}
	return false;
}

void rust_perf_pmu_wait_for_contexts(struct pmu *pmu)
{
	if (!rust_perf_pmu_has_contexts(pmu))
		return;

	pr_warn("%s: waiting until the software events that were grouped with %s are closed\n",
		THIS_MODULE->name, pmu->name);
	while (rust_perf_pmu_has_contexts(pmu))
		msleep(POLL_INTERVAL_MS);
}
