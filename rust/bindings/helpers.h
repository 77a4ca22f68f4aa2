/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's macros and inline functions, as functions. Rust sees them without "rust_perf_". */

#include <linux/device.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/perf_event.h>
#include <linux/ratelimit.h>
#include <linux/timer.h>
#include <asm/ibt.h>

#include "compat.h"

bool rust_perf_boot_cpu_has(unsigned int feature);
unsigned int rust_perf_boot_cpu_family(void);
unsigned int rust_perf_boot_cpu_model(void);
bool rust_perf_cpu_possible(unsigned int cpu);
unsigned long rust_perf_per_cpu_offset(unsigned int cpu);
void __percpu *rust_perf_alloc_percpu(size_t size, size_t align);
void rust_perf_hrtimer_setup_pinned(struct hrtimer *timer,
				    enum hrtimer_restart (*function)(struct hrtimer *));
void rust_perf_hrtimer_start_pinned(struct hrtimer *timer, u64 delay_ns);
bool rust_perf_hrtimer_is_queued_on_this_cpu(struct hrtimer *timer);
void rust_perf_timer_setup_deferrable(struct timer_list *timer,
				      void (*function)(struct timer_list *));
struct pt_regs *rust_perf_get_irq_regs(void);
void rust_perf_init_irq_work(struct irq_work *work, void (*function)(struct irq_work *));
void rust_perf_print_warning(const char *message);
unsigned long rust_perf_local_irq_save(void);
void rust_perf_local_irq_restore(unsigned long flags);
void __noendbr rust_perf_sample_event_took(u64 duration_ns);
bool __noendbr rust_perf_current_is_running_vcpu(void);
void rust_perf_clear_read_scope(struct perf_event *event);
void __noendbr rust_perf_copy_code_nmi(void *buffer, unsigned long address, size_t size);
bool rust_perf_is_module_live(void);
void rust_perf_synchronize_rcu_tasks(void);
void rust_perf_ratelimit_state_init(struct ratelimit_state *state, int interval, int burst);
void rust_perf_string_attribute_init(struct dev_ext_attribute *attribute, const char *name,
				     const char *value);
void rust_perf_attribute_group_init(struct attribute_group *group, const char *name,
				    struct attribute **attributes);

/* bindgen cannot evaluate the macro. */
enum { PERF_MEM_DATA_SRC_NA = PERF_MEM_NA };

/* In sample.c. A sample's time is zero + (cycles * multiplier >> shift), or unknown if that is 0. */
struct time_conversion {
	u64 zero;
	u64 multiplier;
	u64 shift;
};

int __noendbr rust_perf_output_sample(struct perf_event *event, struct perf_sample_data *data,
				      struct pt_regs *regs, const struct perf_event *primary_event,
				      struct pt_regs *interrupt_regs);
void __noendbr rust_perf_read_time_conversion(struct perf_event *event,
					      struct time_conversion *conversion);
void __noendbr rust_perf_scrub_sample(struct perf_sample_data *data, struct perf_event *event);
void __noendbr rust_perf_save_user_only_callchain(struct perf_sample_data *data,
						  struct perf_event *event);

/* In pmu_context.c. */
bool rust_perf_pmu_has_contexts(struct pmu *pmu);
void rust_perf_pmu_wait_for_contexts(struct pmu *pmu);
