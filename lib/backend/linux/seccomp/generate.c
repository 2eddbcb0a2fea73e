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
#include <unistd.h>

#include "backend/linux/seccomp/calls.h"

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

/* Rules on one call all get one action, so that libseccomp has no order to choose. */
static uint32_t action_of(const struct call *call, unsigned int conditions)
{
	return conditions & FILTER_LISTENER && call->action != ABSENT
		       ? SCMP_ACT_NOTIFY
		       : SCMP_ACT_ERRNO((uint32_t)call->error);
}

static void add_call(scmp_filter_ctx filter, const struct call *call, uint32_t action)
{
	struct scmp_arg_cmp comparisons[2];
	unsigned int count = 0;

	for (; count < 2 && call->tests[count].comparison != ALWAYS; count++)
		comparisons[count] = comparison_of(&call->tests[count]);
	check(seccomp_rule_add_array(filter, action, call->number, count, comparisons), call->name);
}

static scmp_filter_ctx start(uint32_t otherwise)
{
	scmp_filter_ctx filter = seccomp_init(otherwise);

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

/*
 * What comes before libseccomp's program on x86-64, and decides the calls of 32-bit x86. Giving
 * libseccomp that architecture would double each filter, and the time that the kernel takes for it.
 */
struct branch {
	struct sock_filter steps[96];
	size_t count;
};

/* Jumps to the two steps that end a branch. */
enum {
	TO_STOP = 0xfe,
	TO_ALLOW = 0xff
};

static void put(struct branch *branch, uint16_t code, uint32_t k, uint8_t if_so, uint8_t if_not)
{
	check(branch->count < sizeof(branch->steps) / sizeof(*branch->steps) ? 0 : -E2BIG,
	      "branch");
	branch->steps[branch->count++] = (struct sock_filter){code, if_so, if_not, k};
}

/* Of an argument this is the lower half. */
#define LOAD(branch, field)                                                                        \
	put(branch, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field), 0, 0)

static void open_branch(struct branch *branch)
{
	LOAD(branch, arch);
	put(branch, BPF_JMP | BPF_JEQ, AUDIT_ARCH_I386, 0, 0);
	LOAD(branch, nr);
}

static uint8_t distance(uint8_t jump, size_t steps_after)
{
	return jump < TO_STOP ? jump : (uint8_t)(steps_after - (jump == TO_STOP ? 2 : 1));
}

static void close_branch(struct branch *branch, uint32_t stop)
{
	put(branch, BPF_RET, stop, 0, 0);
	put(branch, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
	for (size_t i = 0; i < branch->count; i++) {
		branch->steps[i].jt = distance(branch->steps[i].jt, branch->count - i - 1);
		branch->steps[i].jf = distance(branch->steps[i].jf, branch->count - i - 1);
	}
	branch->steps[1].jf = (uint8_t)(branch->count - 2);
}

/* Looks the call's place up in a set of bits. */
static void branch_to_listener(struct branch *branch, unsigned int conditions)
{
	open_branch(branch);
	put(branch, BPF_JMP | BPF_JGE, I386_SOCKET_CALLS, TO_STOP, 0);
	if (conditions & FILTER_COMPLAINTS) {
		put(branch, BPF_JMP | BPF_JEQ, I386_WRITE, 1, 0);
		put(branch, BPF_JMP | BPF_JEQ, I386_WRITEV, 0, 3);
		LOAD(branch, args[0]);
		put(branch, BPF_JMP | BPF_JEQ, STDERR_FILENO, TO_STOP, 0);
		LOAD(branch, nr);
	}
	put(branch, BPF_JMP | BPF_JEQ, I386_SOCKETCALL, 0, 3);
	LOAD(branch, args[0]);
	put(branch, BPF_JMP | BPF_JGE, I386_MOST_SUBCALLS, TO_STOP, 0);
	put(branch, BPF_ALU | BPF_ADD, I386_SOCKET_CALLS, 0, 0);
	/* X = 1 << place % 32 */
	put(branch, BPF_ST, 0, 0, 0);
	put(branch, BPF_ALU | BPF_AND, 31, 0, 0);
	put(branch, BPF_MISC | BPF_TAX, 0, 0, 0);
	put(branch, BPF_LD | BPF_IMM, 1, 0, 0);
	put(branch, BPF_ALU | BPF_LSH | BPF_X, 0, 0, 0);
	put(branch, BPF_MISC | BPF_TAX, 0, 0, 0);
	put(branch, BPF_LD | BPF_MEM, 0, 0, 0);
	for (unsigned int first = 0; first < I386_IPC_CALLS; first += 32) {
		uint32_t bits = 0;

		for (unsigned int i = 0; i < 32; i++)
			bits |= (uint32_t)call_i386_is_notified(first + i, conditions) << i;
		put(branch, BPF_JMP | BPF_JGE, first + 32, 2, 0);
		put(branch, BPF_MISC | BPF_TXA, 0, 0, 0);
		put(branch, BPF_JMP | BPF_JSET, bits, TO_STOP, TO_ALLOW);
	}
	close_branch(branch, SECCOMP_RET_USER_NOTIF);
}

static void print_steps(const struct sock_filter *steps, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		unsigned long long word;

		memcpy(&word, &steps[i], sizeof(word));
		printf("0x%llx,", word);
	}
}

static void finish(scmp_filter_ctx filter, const struct branch *branch)
{
	struct sock_filter code[BPF_MAXINSNS];
	FILE *program = tmpfile();

	check(program ? 0 : -errno, "temporary file");
	check(seccomp_export_bpf(filter, fileno(program)), "export");
	check(fseek(program, 0, SEEK_SET) == 0 ? 0 : -errno, "rewind");
	const size_t count = fread(code, sizeof(*code), BPF_MAXINSNS, program);
	check(count < 2 || !feof(program) || fclose(program) != 0 ? -EIO : 0, "read back");
	retarget(code);
	if (call_architecture == AUDIT_ARCH_X86_64)
		print_steps(branch->steps, branch->count);
	print_steps(code, count);
	printf("};\n");
	seccomp_release(filter);
}

static void print_program(unsigned int conditions)
{
	/* These steps come first, since every architecture's calls are relayed alike. */
	static const struct sock_filter relay[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_STMT(BPF_ALU | BPF_AND, ~(uint32_t)(CALL_RELAYED - 1)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, CALL_RELAYED, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF)};
	scmp_filter_ctx filter = start(SCMP_ACT_ALLOW);
	struct branch branch = {0};

	/* Without a listener nothing can judge the calls of 32-bit x86, and they kill. */
	if (conditions & FILTER_LISTENER)
		branch_to_listener(&branch, conditions);
	for (size_t i = 0; i < call_count; i++)
		if (call_applies(&call_table[i], conditions))
			add_call(filter, &call_table[i], action_of(&call_table[i], conditions));
	for (int number = CALL_FIRST_UNKNOWN; number <= CALL_LAST_UNKNOWN; number++)
		check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0), "unknown call");
	printf("static const uint64_t filter_%u[] = {", conditions);
	if (conditions & FILTER_LISTENER)
		print_steps(relay, sizeof(relay) / sizeof(*relay));
	finish(filter, &branch);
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

/* Refuses the flag of sendmsg() with which the listener itself was sent. */
static void print_seal(void)
{
	scmp_filter_ctx filter = start(SCMP_ACT_ALLOW);
	struct branch branch = {0};

	open_branch(&branch);
	put(&branch, BPF_JMP | BPF_JEQ, I386_SENDMSG, 0, TO_ALLOW);
	LOAD(&branch, args[2]);
	put(&branch, BPF_JMP | BPF_JSET, MSG_DONTROUTE, TO_STOP, TO_ALLOW);
	close_branch(&branch, SECCOMP_RET_ERRNO | EPERM);
	check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number_of("sendmsg"), 1,
			       SCMP_A2(SCMP_CMP_MASKED_EQ, MSG_DONTROUTE, MSG_DONTROUTE)),
	      "seal");
	printf("static const uint64_t filter_seal[] = {");
	finish(filter, &branch);
}

/* A probe runs nothing, and the kernel is slow to compile a whole filter. */
static void print_probe(void)
{
	scmp_filter_ctx filter = start(SCMP_ACT_ALLOW);

	check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number_of("ioctl"), 1,
			       SCMP_A1(SCMP_CMP_EQ, TIOCSTI, 0)),
	      "probe");
	printf("static const uint64_t filter_probe[] = {");
	finish(filter, &(struct branch){0});
}

/* With ENOSYS, a library falls back as it would on an older kernel. */
static void print_proxy(void)
{
	scmp_filter_ctx filter = start(SCMP_ACT_ERRNO(ENOSYS));

	for (const struct call *call = proxy_calls; call->name; call++)
		add_call(filter, call, SCMP_ACT_ALLOW);
	printf("static const uint64_t filter_proxy[] = {");
	finish(filter, &(struct branch){0});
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

/* With the argument "proxy" it prints that program's filter alone. */
int main(int argc, char **argv)
{
	static unsigned int first[FILTER_VARIANTS];

	/* Only there does libseccomp add the test for x32 calls, which pass for x86-64's. */
	if (call_architecture == AUDIT_ARCH_X86_64 && seccomp_arch_native() != SCMP_ARCH_X86_64)
		check(-ENOTSUP, "filters for x86-64 must be generated on x86-64");
	printf("#define FILTERS_ARCHITECTURE 0x%xU\n", call_architecture);
	/* What the building machine's kernel supports is beside the point. */
	check(seccomp_api_set(6), "API level");
	if (argc > 1 && strcmp(argv[1], "proxy") == 0) {
		print_proxy();
		return fflush(stdout) != 0;
	}
	for (unsigned int i = 0; i < FILTER_VARIANTS; i++)
		if (call_conditions_occur(i) && (first[i] = first_alike(i)) == i)
			print_program(i);
	print_seal();
	print_probe();
	printf("static const struct filter filters[] = {\n");
	for (unsigned int i = 0; i < FILTER_VARIANTS; i++)
		if (call_conditions_occur(i))
			printf("{%u, sizeof(filter_%u), filter_%u},\n", i, first[i], first[i]);
	printf("};\n");
	return fflush(stdout) != 0;
}
