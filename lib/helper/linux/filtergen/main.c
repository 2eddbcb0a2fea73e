/*
 * Runs during the build, and prints the BPF program for each combination of conditions as C.
 * libseccomp needs longer to compile one than the rest of a launch takes.
 *
 * In a cross build the table comes from the target's preprocessor, with the target's numbers.
 * libseccomp would translate those by name, and fail on any that is newer than itself. So it
 * compiles them as if they were this machine's, and retarget() changes the test of the
 * architecture.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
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

/* A program starts by loading the caller's architecture, and comparing it. */
static void retarget(struct sock_filter start[2])
{
	const bool is_as_known = start[0].code == (BPF_LD | BPF_W | BPF_ABS) &&
				 start[0].k == offsetof(struct seccomp_data, arch) &&
				 start[1].code == (BPF_JMP | BPF_JEQ | BPF_K) &&
				 start[1].k == CALL_ARCHITECTURE;

	check(is_as_known ? 0 : -EPROTO, "the test of the architecture");
	start[1].k = call_architecture;
}

static void finish(scmp_filter_ctx filter)
{
	static union {
		struct sock_filter instructions[BPF_MAXINSNS];
		uint64_t words[BPF_MAXINSNS];
	} code;
	FILE *program = tmpfile();
	size_t count;

	check(program ? 0 : -errno, "temporary file");
	check(seccomp_export_bpf(filter, fileno(program)), "export");
	check(fseek(program, 0, SEEK_SET) == 0 ? 0 : -errno, "rewind");
	count = fread(code.words, sizeof(*code.words), BPF_MAXINSNS, program);
	check(count < 2 || !feof(program) || fclose(program) != 0 ? -EIO : 0, "read back");
	retarget(code.instructions);
	printf("{");
	for (size_t i = 0; i < count; i++)
		printf("0x%llx,", (unsigned long long)code.words[i]);
	printf("};\n");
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

/* Not SCMP_SYS(), which gives this machine's. */
static int number_of(const char *name)
{
	size_t i = 0;

	while (i < call_count && strcmp(call_table[i].name, name) != 0)
		i++;
	check(i < call_count ? 0 : -ENOENT, name);
	return call_table[i].number;
}

/* Shuts the gap that the listener was sent through. */
static void print_seal(void)
{
	scmp_filter_ctx filter = start();

	check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number_of("sendmsg"), 1,
			       SCMP_A2(SCMP_CMP_MASKED_EQ, MSG_DONTROUTE, MSG_DONTROUTE)),
	      "seal");
	printf("static const uint64_t filter_seal[] = ");
	finish(filter);
}

/* A rehearsal runs nothing, and the kernel is slow to compile a whole filter. */
static void print_rehearsal(void)
{
	scmp_filter_ctx filter = start();

	check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number_of("ioctl"), 1,
			       SCMP_A1(SCMP_CMP_EQ, TIOCSTI, 0)),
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

	/* Only there does libseccomp add the test for x32 calls, which pass for x86-64's. */
	if (call_architecture == AUDIT_ARCH_X86_64 && seccomp_arch_native() != SCMP_ARCH_X86_64)
		check(-ENOTSUP, "filters for x86-64 must be generated on x86-64");
	printf("#define FILTERS_ARCHITECTURE 0x%xU\n", call_architecture);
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
