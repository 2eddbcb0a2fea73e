/* SPDX-License-Identifier: MIT */
/* Interprets the filters of a build for aarch64, on calls that x86-64 spells differently. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct filter {
	unsigned int conditions, size;
	const void *program;
};

#include "filters.h"

enum fate {
	PASSES,
	STOPS, /* with an error, or at the supervisor */
	DIES
};

struct sample {
	const char *name;
	struct seccomp_data call;
	enum fate fate;
};

#define CALL(number, ...)                                                                          \
	{                                                                                          \
		(number), AUDIT_ARCH_AARCH64, 0,                                                   \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

static const struct sample samples[] = {
	{"mount, x86-64's sendfile", CALL(40, 0), STOPS},
	{"getrusage, x86-64's mount", CALL(165, 0), PASSES},
	{"clone of a user namespace", CALL(220, 0x10000000), STOPS},
	{"clone", CALL(220, 0), PASSES},
	{"ioctl(TIOCSTI)", CALL(29, 0, 0x5412), STOPS},
	{"a setuid fchmodat2", CALL(452, 0, 0, 04000), STOPS},
	{"an unknown call", CALL(480, 0), STOPS},
	{"a call of x86-64", {39, AUDIT_ARCH_X86_64, 0, {0}}, DIES},
	{"a call of 32-bit Arm", {20, AUDIT_ARCH_ARM, 0, {0}}, DIES},
};

static uint32_t interpret(const struct filter *filter, const struct seccomp_data *call)
{
	uint32_t value = 0;

	for (size_t at = 0; at < filter->size / sizeof(struct sock_filter); at++) {
		struct sock_filter step;

		memcpy(&step, (const uint64_t *)filter->program + at, sizeof(step));
		switch (step.code) {
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&value, (const char *)call + step.k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND:
			value &= step.k;
			break;
		case BPF_JMP:
			at += step.k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += value == step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += value > step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += value >= step.k ? step.jt : step.jf;
			break;
		case BPF_RET:
			return step.k;
		default:
			abort();
		}
	}
	abort();
}

static bool holds(const struct filter *filter, const struct sample *sample)
{
	const uint32_t action = interpret(filter, &sample->call);
	const enum fate fate = action == SECCOMP_RET_ALLOW	    ? PASSES
			       : action == SECCOMP_RET_KILL_PROCESS ? DIES
								    : STOPS;

	if (fate != sample->fate)
		printf("FAIL filter %u gives %#x for %s\n", filter->conditions, action,
		       sample->name);
	return fate == sample->fate;
}

int main(void)
{
	const size_t count = sizeof(filters) / sizeof(*filters);
	bool ok = holds(&(struct filter){0, sizeof(filter_seal), filter_seal},
			&(struct sample){"sendmsg(MSG_DONTROUTE)", CALL(211, 0, 0, 4), STOPS}) &&
		  holds(&(struct filter){0, sizeof(filter_probe), filter_probe},
			&(struct sample){"the probe", CALL(29, 0, 0x5412), STOPS});

	for (size_t i = 0; ok && i < count; i++)
		for (size_t j = 0; j < sizeof(samples) / sizeof(*samples); j++)
			ok &= holds(&filters[i], &samples[j]);
	if (ok)
		printf("filters: all %zu are aarch64's\n", count);
	return !ok;
}
