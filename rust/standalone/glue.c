// SPDX-License-Identifier: GPL-2.0

/* The C half of the stand-in for the kernel crate: macros, inline functions and entry points. */

#include <linux/debugfs.h>
#include <linux/delay.h>

#include "glue.h"

static int debugfs_file_show(struct seq_file *seq_file, void *unused)
{
	struct debugfs_file *file = seq_file->private;

	file->show(file, seq_file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(debugfs_file);

void rust_perf_debugfs_file_create(struct debugfs_file *file, const char *directory_name,
				   const char *name, debugfs_show_t show)
{
	file->show = show;
	file->directory = debugfs_create_dir(directory_name, NULL);
	debugfs_create_file(name, 0400, file->directory, file, &debugfs_file_fops);
}

void rust_perf_debugfs_file_remove(struct debugfs_file *file)
{
	debugfs_remove(file->directory);
}

/* Every supported kernel aligns an allocation to its size if that is a power of two. */
void *rust_perf_kmalloc_aligned(size_t size, size_t align)
{
	if (align > ARCH_KMALLOC_MINALIGN)
		size = roundup_pow_of_two(max(size, align));
	return kmalloc(size, GFP_KERNEL);
}

void rust_perf_panic(void)
{
	BUG();
}

int rust_perf_get_current_pid(void)
{
	return current->pid;
}

unsigned int rust_perf_get_nr_cpu_ids(void)
{
	return nr_cpu_ids;
}

struct module *rust_perf_get_this_module(void)
{
	return THIS_MODULE;
}

void rust_perf_fsleep(unsigned long microseconds)
{
	fsleep(microseconds);
}

void rust_perf_rcu_read_lock(void)
{
	rcu_read_lock();
}

void rust_perf_rcu_read_unlock(void)
{
	rcu_read_unlock();
}

void rust_perf_init_mutex(struct mutex *mutex)
{
	mutex_init(mutex);
}

void rust_perf_lock_mutex(struct mutex *mutex)
{
	mutex_lock(mutex);
}

static int __init standalone_init(void)
{
	return rust_module_init();
}
module_init(standalone_init);

static void __exit standalone_exit(void)
{
	rust_module_exit();
}
module_exit(standalone_exit);
