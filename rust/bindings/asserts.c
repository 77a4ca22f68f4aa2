// SPDX-License-Identifier: GPL-2.0

/*
 * The Rust code reimplements a few of the kernel's macros and inline functions, because a call to a
 * C helper would be a large part of an NMI's cost. These assertions fail the build if a definition
 * that such a copy depends on changes. This file generates no code that is ever called.
 */

#include <linux/build_bug.h>
#include <linux/hrtimer.h>
#include <linux/jiffies.h>
#include <linux/percpu.h>
#include <linux/perf_event.h>
#include <asm/extable.h>
#include <asm/ptrace.h>

#define ASSERT_FIELD(type, field, offset, size) \
	static_assert(offsetof(type, field) == (offset) && sizeof_field(type, field) == (size))

#define ASSERT_FOLLOWS(type, first, second) \
	static_assert(offsetofend(type, first) == offsetof(type, second))

/* kernel_ext/x86/msr.rs: _ASM_EXTABLE_TYPE() */
static_assert(sizeof(struct exception_table_entry) == 12);
ASSERT_FIELD(struct exception_table_entry, insn, 0, 4);
ASSERT_FIELD(struct exception_table_entry, fixup, 4, 4);
ASSERT_FIELD(struct exception_table_entry, data, 8, 4);

/* kernel_ext/percpu.rs and x86/percpu.rs: DEFINE_PER_CPU() and this_cpu_ptr() */
static_assert(IS_ENABLED(CONFIG_X86_64) && IS_ENABLED(CONFIG_SMP));
static_assert(!__builtin_strcmp(PER_CPU_BASE_SECTION, ".data..percpu"));
static_assert(sizeof(this_cpu_off) == sizeof(u64));

/* kernel_ext/x86/ptrace.rs: user_mode() and kernel_ip() */
static_assert((__KERNEL_CS & SEGMENT_RPL_MASK) == 0 && (__USER_CS & SEGMENT_RPL_MASK) != 0);
static_assert(offsetof(struct pt_regs, cs) + sizeof(u64) == offsetof(struct pt_regs, flags));
static_assert((long)__START_KERNEL_map < 0);

/* kernel_ext/hrtimer.rs */
static_assert(HRTIMER_NORESTART == 0);

/* kernel_ext/time.rs */
static_assert(HZ == CONFIG_HZ && sizeof(jiffies) == sizeof(u64));

/* perf/event.rs: local64_add() on the count, and PeriodFields */
static_assert(sizeof(local64_t) == sizeof(u64));
static_assert(__same_type(((struct perf_event *)0)->count, local64_t));
static_assert(sizeof_field(struct hw_perf_event, sample_period) == sizeof(u64));
static_assert(sizeof_field(struct hw_perf_event, last_period) == sizeof(u64));
static_assert(sizeof_field(struct hw_perf_event, period_left) == sizeof(u64));
ASSERT_FOLLOWS(struct hw_perf_event, sample_period, last_period);
ASSERT_FOLLOWS(struct hw_perf_event, last_period, period_left);

/* perf/sample.rs: perf_sample_data_init() sets the fields that precede "type" */
ASSERT_FIELD(struct perf_sample_data, sample_flags, 0, 8);
ASSERT_FIELD(struct perf_sample_data, period, 8, 8);
ASSERT_FIELD(struct perf_sample_data, dyn_size, 16, 8);
ASSERT_FOLLOWS(struct perf_sample_data, dyn_size, type);
static_assert(sizeof_field(struct perf_sample_data, data_src) == sizeof(u64));
static_assert(sizeof_field(struct perf_sample_data, weight) == sizeof(u64));

/* perf/sample.rs: perf_sample_save_raw_data() and perf_sample_save_brstack() set every field */
static_assert(sizeof(struct perf_raw_frag) == 3 * sizeof(u64) + sizeof(u32));
static_assert(sizeof(struct perf_raw_record) == sizeof(struct perf_raw_frag) + sizeof(u32));
static_assert(sizeof(struct perf_branch_stack) == 2 * sizeof(u64));

/* perf/branch.rs */
static_assert(sizeof(struct perf_branch_entry) == 3 * sizeof(u64));
ASSERT_FIELD(struct perf_branch_entry, from, 0, 8);
ASSERT_FIELD(struct perf_branch_entry, to, 8, 8);

/* The position of a bit field is no constant expression, but the optimiser can compute it. */
#define ASSERT_BRANCH_FLAG(field, shift)					\
	do {									\
		union {								\
			u64 words[3];						\
			struct perf_branch_entry entry;				\
		} value = { .words = {} };					\
										\
		value.entry.field = 1;						\
		BUILD_BUG_ON(value.words[2] != BIT_ULL(shift));			\
	} while (0)

static void __used __no_sanitize_address assert_branch_flags(void)
{
	ASSERT_BRANCH_FLAG(mispred, 0);
	ASSERT_BRANCH_FLAG(predicted, 1);
	ASSERT_BRANCH_FLAG(type, 20);
	ASSERT_BRANCH_FLAG(priv, 30);
}
