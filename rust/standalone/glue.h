/* SPDX-License-Identifier: GPL-2.0 */
/* bindgen's input for the standalone build. Rust sees the functions without "rust_perf_". */

#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/random.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "../bindings/bindings.h"

struct debugfs_file;
typedef void (*debugfs_show_t)(struct debugfs_file *file, struct seq_file *seq_file);

struct debugfs_file {
	debugfs_show_t show;
	struct dentry *directory;
};

void rust_perf_debugfs_file_create(struct debugfs_file *file, const char *directory_name,
				   const char *name, debugfs_show_t show);
void rust_perf_debugfs_file_remove(struct debugfs_file *file);
void *rust_perf_kmalloc_aligned(size_t size, size_t align);
void __noreturn rust_perf_panic(void);
int rust_perf_get_current_pid(void);
unsigned int rust_perf_get_nr_cpu_ids(void);
struct module *rust_perf_get_this_module(void);
void rust_perf_fsleep(unsigned long microseconds);
void rust_perf_rcu_read_lock(void);
void rust_perf_rcu_read_unlock(void);
void rust_perf_init_mutex(struct mutex *mutex);
void rust_perf_lock_mutex(struct mutex *mutex);

/* Defined by the module! macro. */
int rust_module_init(void);
void rust_module_exit(void);
