// SPDX-License-Identifier: GPL-2.0

#include <linux/cpufeature.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/uaccess.h>
#include <asm/irq_regs.h>

#include "helpers.h"
#include "unexported.h"

bool rust_perf_boot_cpu_has(unsigned int feature)
{
	return feature < MAX_CPU_FEATURES && boot_cpu_has(feature);
}

unsigned int rust_perf_boot_cpu_family(void)
{
	return boot_cpu_data.x86;
}

unsigned int rust_perf_boot_cpu_model(void)
{
	return boot_cpu_data.x86_model;
}

bool rust_perf_cpu_possible(unsigned int cpu)
{
	return cpu < nr_cpu_ids && cpu_possible(cpu);
}

unsigned long rust_perf_per_cpu_offset(unsigned int cpu)
{
	return per_cpu_offset(cpu);
}

void __percpu *rust_perf_alloc_percpu(size_t size, size_t align)
{
	return __alloc_percpu(size, align);
}

void rust_perf_hrtimer_setup_pinned(struct hrtimer *timer,
				    enum hrtimer_restart (*function)(struct hrtimer *))
{
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
}

void rust_perf_hrtimer_start_pinned(struct hrtimer *timer, u64 delay_ns)
{
	hrtimer_start(timer, min_t(u64, delay_ns, KTIME_MAX), HRTIMER_MODE_REL_PINNED_HARD);
}

/* A timer that was migrated when this CPU went offline can still be queued on another CPU. */
bool rust_perf_hrtimer_is_queued_on_this_cpu(struct hrtimer *timer)
{
	return hrtimer_is_queued(timer) && timer->base->cpu_base->cpu == smp_processor_id();
}

void rust_perf_timer_setup_deferrable(struct timer_list *timer,
				      void (*function)(struct timer_list *))
{
	if (!timer_pending(timer))
		timer_setup(timer, function, TIMER_DEFERRABLE | TIMER_PINNED | TIMER_IRQSAFE);
}

struct pt_regs *rust_perf_get_irq_regs(void)
{
	return get_irq_regs();
}

void rust_perf_init_irq_work(struct irq_work *work, void (*function)(struct irq_work *))
{
	init_irq_work(work, function);
}

void rust_perf_print_warning(const char *message)
{
	pr_warn("%s\n", message);
}

unsigned long rust_perf_local_irq_save(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

void rust_perf_local_irq_restore(unsigned long flags)
{
	local_irq_restore(flags);
}

void __kprobes __noendbr rust_perf_sample_event_took(u64 duration_ns)
{
	inc_perf_irq_stat();
	call_unexported(perf_sample_event_took)(duration_ns);
}

void rust_perf_clear_read_scope(struct perf_event *event)
{
	event->event_caps &= ~PERF_EV_CAP_READ_SCOPE;
	event->group_caps &= ~PERF_EV_CAP_READ_SCOPE;
}

bool __kprobes __noendbr rust_perf_current_is_running_vcpu(void)
{
	return current->flags & PF_VCPU;
}

/* Only the kernel's text is read, because a read of other kernel addresses can reach a device. */
void __kprobes __noendbr rust_perf_copy_code_nmi(void *buffer, unsigned long address, size_t size)
{
	if (address < TASK_SIZE_MAX)
		copy_from_user_nmi(buffer, (const void __user *)address, size);
	else if (address >= __START_KERNEL_map && address < MODULES_END - size)
		copy_from_kernel_nofault(buffer, (const void *)address, size);
}

bool rust_perf_is_module_live(void)
{
	return READ_ONCE(THIS_MODULE->state) == MODULE_STATE_LIVE;
}

void rust_perf_synchronize_rcu_tasks(void)
{
	synchronize_rcu_tasks();
}

void rust_perf_ratelimit_state_init(struct ratelimit_state *state, int interval, int burst)
{
	ratelimit_state_init(state, interval, burst);
}

void rust_perf_string_attribute_init(struct dev_ext_attribute *attribute, const char *name,
				     const char *value)
{
	*attribute = (struct dev_ext_attribute){
		.attr = __ATTR(unnamed, 0444, device_show_string, NULL),
		.var = (void *)value,
	};
	attribute->attr.attr.name = name;
	sysfs_attr_init(&attribute->attr.attr);
}

void rust_perf_attribute_group_init(struct attribute_group *group, const char *name,
				    struct attribute **attributes)
{
	*group = (struct attribute_group){ .name = name, .attrs = attributes };
}
