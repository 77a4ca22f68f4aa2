// SPDX-License-Identifier: GPL-2.0
/*
 * The LD_PRELOAD library of ibstool profile --heap. It appends each allocation and release to the
 * file that IBSTOOL_HEAP_LOG names; log.rs describes the format.
 *
 * All threads and processes write to one shared mapping. The log is therefore in causal order,
 * needs no file descriptor, and is complete even if the program crashes.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#define RECORD_WORDS 4
#define MAX_FRAMES 12
/* Unwinding is slow, so smaller allocations record only the return address. */
#define MIN_UNWIND_SIZE 4096
/* An upper bound on the code size of C++'s operator new. */
#define OPERATOR_NEW_SIZE 128
#define CHUNK_WORDS (1ul << 17)

struct log {
	uint64_t magic, id;
	_Atomic uint64_t capacity, length;
};

struct stack {
	uintptr_t frames[MAX_FRAMES];
	unsigned int count, limit;
};

static struct {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void *(*memalign)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void (*free)(void *);
} next;

static struct log *heap_log;
static uint64_t pid;
static uintptr_t operator_new, unwinder_start, unwinder_size;
static __thread bool is_unwinding __attribute__((tls_model("initial-exec")));

static void update_pid(void)
{
	pid = getpid();
}

static int find_unwinder(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (uintptr_t)_Unwind_Backtrace - start < segment->p_memsz) {
			unwinder_start = start;
			unwinder_size = segment->p_memsz;
		}
	}
	return 0;
}

static void map_log(void)
{
	const char *path = getenv("IBSTOOL_HEAP_LOG");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
	void *mapping;

	if (fd < 0)
		return;
	mapping = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (mapping != MAP_FAILED)
		heap_log = mapping;
}

/* The first allocation may precede this constructor, but it precedes any second thread too. */
__attribute__((constructor)) static void initialize(void)
{
	static bool has_started;
	int saved_errno = errno;

	if (has_started)
		return;
	has_started = true;
#define RESOLVE(name) next.name = dlsym(RTLD_NEXT, #name)
	RESOLVE(free), RESOLVE(malloc), RESOLVE(calloc), RESOLVE(realloc);
	RESOLVE(aligned_alloc), RESOLVE(memalign), RESOLVE(posix_memalign);
	operator_new = (uintptr_t)dlsym(RTLD_DEFAULT, "_Znwm");
	dlerror();
	dl_iterate_phdr(find_unwinder, NULL);
	update_pid();
	pthread_atfork(NULL, NULL, update_pid);
	map_log();
	errno = saved_errno;
}

/* Allocates disk space ahead of the writers: on a full disk, a page fault would raise SIGBUS. */
static void reserve_chunk(uint64_t start)
{
	uint64_t capacity = heap_log->capacity;
	int saved_errno = errno;

	if (start < capacity &&
	    madvise((uint64_t *)heap_log + start, CHUNK_WORDS * 8, MADV_POPULATE_WRITE) && errno == EFAULT)
		atomic_compare_exchange_strong(&heap_log->capacity, &capacity, start);
	errno = saved_errno;
}

static void append_record(void *address, size_t size, const uintptr_t *frames, uint64_t frame_count)
{
	volatile uint64_t *record;
	uint64_t start, end;
	struct timespec now;

	if (heap_log->length > heap_log->capacity)
		return;
	start = atomic_fetch_add(&heap_log->length, RECORD_WORDS + frame_count);
	end = start + RECORD_WORDS + frame_count;
	if (end > heap_log->capacity)
		return;
	if (start / CHUNK_WORDS != end / CHUNK_WORDS)
		reserve_chunk((end / CHUNK_WORDS + 1) * CHUNK_WORDS);
	clock_gettime(CLOCK_MONOTONIC, &now);
	record = (uint64_t *)heap_log + start;
	record[0] = frame_count << 32 | pid;
	record[2] = (uintptr_t)address;
	record[3] = size;
	for (uint64_t i = 0; i < frame_count; i++)
		record[RECORD_WORDS + i] = frames[i];
	record[1] = now.tv_sec * 1000000000ul + now.tv_nsec;
}

/* Skips this library's frames, which end at the return address in frames[0]. */
static _Unwind_Reason_Code push_frame(struct _Unwind_Context *context, void *argument)
{
	struct stack *stack = argument;
	uintptr_t address = _Unwind_GetIP(context);

	if (stack->count || address == stack->frames[0])
		stack->frames[stack->count++] = address;
	return stack->count < stack->limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void *log_allocation(void *address, size_t size, void *return_address)
{
	uintptr_t caller = (uintptr_t)return_address;
	bool is_large = size >= MIN_UNWIND_SIZE;
	struct stack stack;

	if (!address || !heap_log)
		return address;
	stack.frames[0] = caller;
	stack.count = 0;
	stack.limit = is_large ? MAX_FRAMES : 3;
	/* The unwinder allocates while it holds its lock, so it must not be entered again. */
	if ((is_large || caller - operator_new < OPERATOR_NEW_SIZE) && !is_unwinding &&
	    caller - unwinder_start >= unwinder_size) {
		is_unwinding = true;
		_Unwind_Backtrace(push_frame, &stack);
		is_unwinding = false;
	}
	append_record(address, size, stack.frames, stack.count ?: 1);
	return address;
}

static void log_release(void *address)
{
	if (address && heap_log)
		append_record(address, 0, NULL, 0);
}

/* next.name is NULL only inside dlsym(), which tolerates a failed allocation. */
#define ALLOCATE(name, size, ...) \
	(initialize(), log_allocation(next.name ? next.name(__VA_ARGS__) : NULL, size, __builtin_return_address(0)))

void *malloc(size_t size)
{
	return ALLOCATE(malloc, size, size);
}

void *calloc(size_t count, size_t size)
{
	return ALLOCATE(calloc, count * size, count, size);
}

void *realloc(void *address, size_t size)
{
	log_release(address);
	return ALLOCATE(realloc, size, address, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(aligned_alloc, size, alignment, size);
}

void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(memalign, size, alignment, size);
}

int posix_memalign(void **address, size_t alignment, size_t size)
{
	int error;

	initialize();
	error = next.posix_memalign(address, alignment, size);
	if (!error)
		log_allocation(*address, size, __builtin_return_address(0));
	return error;
}

void free(void *address)
{
	initialize();
	log_release(address);
	if (next.free)
		next.free(address);
}
