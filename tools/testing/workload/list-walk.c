// SPDX-License-Identifier: GPL-2.0
/* A linked list in random order, in C, whose types perf's data type profiling can follow. */
#include <stdlib.h>

#define NODE_COUNT (1 << 16)

struct node {
	long key;
	char name[120];
	struct node *next;
	char comment[120];
};

__attribute__((noinline)) long sum_keys(const struct node *node, long count)
{
	long sum = 0;

	for (; count; count--, node = node->next)
		sum += node->key;
	return sum;
}

int main(void)
{
	struct node *nodes = calloc(NODE_COUNT, sizeof(*nodes));

	/* A linear congruential generator with a full period visits every node. */
	for (long i = 0; i < NODE_COUNT; i++)
		nodes[i].next = &nodes[(i * 4093 + 1) % NODE_COUNT];
	return sum_keys(nodes, 500000);
}
