/*
 * Runs during the build, and prints the BPF program for each combination of conditions as C.
 * libseccomp needs longer to compile one than the rest of a launch takes.
 */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "helper/linux/calls.h"

static void check(int rc, const char *what)
{
	if (rc >= 0)
		return;
	fprintf(stderr, "filtergen: %s: %s\n", what, strerror(-rc));
	exit(1);
}

static struct scmp_arg_cmp comparison_of(const struct test *test)
{
	if (test->comparison == MASKED_EQUAL)
		return SCMP_CMP(test->arg, SCMP_CMP_MASKED_EQ, test->mask, test->value);
	return SCMP_CMP(test->arg, test->comparison == ABOVE ? SCMP_CMP_GT : SCMP_CMP_NE,
			test->value, 0);
}

static void add_call(scmp_filter_ctx filter, const struct call *call, unsigned int conditions)
{
	/* Rules on one call all get one action, so that libseccomp has no order to choose. */
	uint32_t action = conditions & FILTER_LISTENER && call->action != ABSENT
				  ? SCMP_ACT_NOTIFY
				  : SCMP_ACT_ERRNO((uint32_t)call->error);
	struct scmp_arg_cmp comparisons[2];
	unsigned int count = 0;

	for (; count < 2 && call->tests[count].comparison != ALWAYS; count++)
		comparisons[count] = comparison_of(&call->tests[count]);
	check(seccomp_rule_add_array(filter, action, call->number, count, comparisons), call->name);
}

static scmp_filter_ctx start(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	check(filter ? 0 : -ENOMEM, "start");
	/* Another architecture has other numbers, and would walk past every rule. */
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "bad arch");
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "optimize");
	return filter;
}

static void finish(scmp_filter_ctx filter)
{
	FILE *program = tmpfile();
	uint64_t instruction;

	check(program ? 0 : -errno, "temporary file");
	check(seccomp_export_bpf(filter, fileno(program)), "export");
	check(fseek(program, 0, SEEK_SET) == 0 ? 0 : -errno, "rewind");
	printf("{");
	while (fread(&instruction, sizeof(instruction), 1, program) == 1)
		printf("0x%llx,", (unsigned long long)instruction);
	printf("};\n");
	check(ferror(program) || fclose(program) != 0 ? -EIO : 0, "read back");
	seccomp_release(filter);
}

static void print_program(unsigned int conditions)
{
	scmp_filter_ctx filter = start();

	for (size_t i = 0; i < call_count; i++)
		if (call_applies(&call_table[i], conditions))
			add_call(filter, &call_table[i], conditions);
	for (int number = CALL_FIRST_UNKNOWN; number <= CALL_LAST_UNKNOWN; number++)
		check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0), "unknown call");
	printf("static const uint64_t filter_%u[] = ", conditions);
	finish(filter);
}

/* Shuts the gap that the listener was sent through. */
static void print_seal(void)
{
	scmp_filter_ctx filter = start();

	check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(sendmsg), 1,
			       SCMP_A2(SCMP_CMP_MASKED_EQ, MSG_DONTROUTE, MSG_DONTROUTE)),
	      "seal");
	printf("static const uint64_t filter_seal[] = ");
	finish(filter);
}

/* A rehearsal runs nothing, and the kernel is slow to compile a whole filter. */
static void print_rehearsal(void)
{
	scmp_filter_ctx filter = start();

	check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(ioctl), 1,
			       SCMP_A1(SCMP_CMP_EQ, TIOCSTI)),
	      "rehearsal");
	printf("static const uint64_t filter_rehearsal[] = ");
	finish(filter);
}

/* The first combination that selects the same rows. */
static unsigned int first_alike(unsigned int conditions)
{
	for (unsigned int other = 0;; other++) {
		bool alike =
			!((other ^ conditions) & FILTER_LISTENER) && call_conditions_occur(other);

		for (size_t i = 0; alike && i < call_count; i++)
			alike = call_applies(&call_table[i], other) ==
				call_applies(&call_table[i], conditions);
		if (alike)
			return other;
	}
}

int main(void)
{
	static unsigned int first[FILTER_VARIANTS];

	/* What the building machine's kernel supports is beside the point. */
	check(seccomp_api_set(6), "API level");
	for (unsigned int i = 0; i < FILTER_VARIANTS; i++)
		if (call_conditions_occur(i) && (first[i] = first_alike(i)) == i)
			print_program(i);
	print_seal();
	print_rehearsal();
	printf("static const struct filter filters[] = {\n");
	for (unsigned int i = 0; i < FILTER_VARIANTS; i++)
		if (call_conditions_occur(i))
			printf("{%u, sizeof(filter_%u), filter_%u},\n", i, first[i], first[i]);
	printf("};\n");
	return fflush(stdout) != 0;
}
