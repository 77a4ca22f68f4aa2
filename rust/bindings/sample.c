// SPDX-License-Identifier: GPL-2.0

/* The fields of struct perf_sample_data that depend on the kernel's internal structures. */

#include <linux/kprobes.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task_stack.h>

#include "helpers.h"
#include "unexported.h"

/*
 * perf_event_overflow(), after setting the fields that perf_prepare_sample() would get through several
 * calls. If the driver has set the other requested fields, that function then returns at once.
 *
 * primary_event is the event's parent if it has one, and otherwise the event. regs differs from
 * interrupt_regs if the sample has an exact IP.
 */
int __kprobes __noendbr rust_perf_output_sample(struct perf_event *event,
						struct perf_sample_data *data, struct pt_regs *regs,
						const struct perf_event *primary_event,
						struct pt_regs *interrupt_regs)
{
	u64 flags = data->sample_flags | PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU;
	struct task_struct *task = current;

	/*
	 * KVM holds NMIs back while it enters and leaves a guest, and perf labels a sample by the state at
	 * its NMI. So a kernel address may be the host's, and must not become an exact guest sample.
	 */
	if (unlikely(task->flags & PF_VCPU) && regs != interrupt_regs && !user_mode(regs)) {
		flags &= ~PERF_SAMPLE_IP;
		regs = interrupt_regs;
	}

	data->id = primary_event->id;
	data->cpu_entry.cpu = raw_smp_processor_id();
	data->cpu_entry.reserved = 0;

	/* These are the numbers in the initial namespace, of a task that has not been reaped. */
	if (likely(primary_event->ns == &init_pid_ns && pid_alive(task))) {
		data->tid_entry.pid = task->tgid;
		data->tid_entry.tid = task->pid;
		flags |= PERF_SAMPLE_TID;
	}
	data->sample_flags = flags;
	return call_unexported(perf_event_overflow)(event, data, regs);
}

/*
 * The kernel publishes this conversion only by writing it to a user page. It cannot write beyond the
 * defined fields there, so the rest of the page needs no room on the NMI stack.
 */
void __kprobes __noendbr __no_stack_protector
rust_perf_read_time_conversion(struct perf_event *event, struct time_conversion *conversion)
{
	u8 fields[offsetof(struct perf_event_mmap_page, __reserved)] __aligned(8) = {};
	struct perf_event_mmap_page *page = (void *)fields;

	OPTIMIZER_HIDE_VAR(page);
	call_unexported(arch_perf_update_userpage)(event, page, 0);
	conversion->zero = page->time_zero;
	conversion->multiplier = page->cap_user_time_zero ? page->time_mult : 0;
	conversion->shift = page->time_shift;
}

/*
 * An older perf core reports the kernel's IP and registers to an exclude_kernel event if the
 * interrupt arrives in kernel mode. No header shows the fix, and this is harmless with it.
 */
void __kprobes __noendbr rust_perf_scrub_sample(struct perf_sample_data *data,
						struct perf_event *event)
{
	if (!event->attr.exclude_kernel)
		return;

	if (!(data->sample_flags & PERF_SAMPLE_IP)) {
		data->ip = 0;
		data->sample_flags |= PERF_SAMPLE_IP;
	}
	if (event->attr.sample_type & PERF_SAMPLE_REGS_INTR) {
		data->regs_intr = (struct perf_regs){ .abi = PERF_SAMPLE_REGS_ABI_NONE };
		data->dyn_size += sizeof(data->regs_intr.abi);
		data->sample_flags |= PERF_SAMPLE_REGS_INTR;
	}
}

/*
 * The NMI for a user-mode instruction can arrive in kernel mode, where perf would unwind the kernel
 * stack even for an exclude_kernel event. Unwind from the task's user registers instead. Setting
 * attr.exclude_callchain_kernel has the same effect, but then perf refuses to attach a BPF program
 * that calls bpf_get_stack() to a precise event.
 */
void __kprobes __noendbr rust_perf_save_user_only_callchain(struct perf_sample_data *data,
							    struct perf_event *event)
{
	static struct perf_callchain_entry empty_callchain;
	struct pt_regs *user_regs = task_pt_regs(current);
	u64 sample_flags = data->sample_flags;

	if (!event->attr.exclude_kernel || !(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		return;

	if (user_mode(user_regs)) {
		/* perf_callchain() is not exported. Mark every other field as already set. */
		data->sample_flags = ~(u64)PERF_SAMPLE_CALLCHAIN;
		call_unexported(perf_prepare_sample)(data, event, user_regs);
	} else {
		/* This is a kernel thread. */
		data->callchain = &empty_callchain;
		data->dyn_size += sizeof(empty_callchain.nr);
	}
	data->sample_flags = sample_flags | PERF_SAMPLE_CALLCHAIN;
}
