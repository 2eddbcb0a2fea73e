/* The system call in a stopped task's registers. No other part of the tracer knows the machine. */
#include <elf.h>
#include <errno.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "backend/linux/state.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"
#include "util/array.h"

/* The code at an address, to the end of its word. */
static uint64_t code_at(pid_t tid, uint64_t address)
{
	uint64_t word = 0;

	tracee_request(PTRACE_PEEKTEXT, tid, address & ~(sizeof(word) - 1), (uintptr_t)&word);
	return word >> address % sizeof(word) * 8;
}

#ifdef __x86_64__

#define SYSCALL_LENGTH 2 /* and a call through the 32-bit vDSO returns behind an int 0x80 */

/* These requests give a 32-bit task's registers in our layout too. */
static bool transfer(int request, pid_t tid, struct user_regs_struct *r)
{
	return tracee_request(request == PTRACE_GETREGSET ? PTRACE_GETREGS : PTRACE_SETREGS, tid, 0,
			      (uintptr_t)r) == 0;
}

static void *argument(struct user_regs_struct *r, uint32_t arch, size_t index)
{
	void *const native[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
	void *const narrow[] = {&r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp};

	return (arch == AUDIT_ARCH_I386 ? narrow : native)[index];
}

/* A 32-bit handler starts with its signal's number where the interrupted call's result was. */
static bool is_entering_handler(pid_t tid, const struct user_regs_struct *r)
{
	return r->rax > 0 && r->rax < NSIG &&
	       ((uint8_t)code_at(tid, r->rip - SYSCALL_LENGTH) != 0xcd ||
		(uint8_t)code_at(tid, r->rip - 1) != 0x80);
}

static bool decode(const struct tracer *tracer, pid_t tid, struct user_regs_struct *r,
		   struct tracee_call *call)
{
	/* The architecture of the call need not be the program's. */
	const uint32_t arch = (int)r->orig_rax < 0 ? 0 : tracee_info(tid).arch;

	(void)tracer;
	if (!arch || (arch == AUDIT_ARCH_I386 && is_entering_handler(tid, r)))
		return false;
	*call = (struct tracee_call){
		.data = {.nr = (int)r->orig_rax, .arch = arch, .instruction_pointer = r->rip},
		.result = (int64_t)r->rax,
		.stack = r->rsp};
	for (size_t i = 0; i < ARRAY_SIZE(call->data.args); i++)
		memcpy(&call->data.args[i], argument(r, arch, i), sizeof(uint64_t));
	return true;
}

static void encode(const struct tracee_call *call, bool again, struct user_regs_struct *r)
{
	for (size_t i = 0; i < ARRAY_SIZE(call->data.args); i++)
		memcpy(argument(r, call->data.arch, i), &call->data.args[i], sizeof(uint64_t));
	r->rax = (uint64_t)(again ? call->data.nr : call->result);
	r->orig_rax = again ? UINT64_MAX : (uint64_t)call->data.nr;
	r->rip = call->data.instruction_pointer - (again ? SYSCALL_LENGTH : 0);
}

void tracee_track_signal(const struct run *run, pid_t tid, int number)
{
	(void)run, (void)tid, (void)number;
}

bool tracee_flag_number(pid_t tid, int flag)
{
	struct user_regs_struct r;

	if (!transfer(PTRACE_GETREGSET, tid, &r))
		return false;
	r.orig_rax |= (unsigned int)flag;
	return transfer(PTRACE_SETREGSET, tid, &r);
}

#else

static bool transfer(int request, pid_t tid, struct user_regs_struct *r)
{
	struct iovec set = {r, sizeof(*r)};

	return tracee_request(request, tid, NT_PRSTATUS, (uintptr_t)&set) == 0 &&
	       set.iov_len == sizeof(*r);
}

#define SYSCALL_LENGTH 4

static uint64_t hash(const struct user_regs_struct *r)
{
	uint64_t sum = r->pc ^ r->sp << 16;

	for (size_t i = 0; i < ARRAY_SIZE(r->regs); i++)
		sum = (sum ^ sum >> 32 ^ r->regs[i]) * 0x9e3779b97f4a7c15U;
	return sum;
}

/*
 * A task that is back from a handler looks as if it had just left its call, but the kernel's first
 * argument is that of rt_sigreturn(). So we keep hashes of the registers that handlers return to.
 */
static bool was_handled(const struct tracer *tracer, const struct user_regs_struct *r)
{
	const uint64_t sum = hash(r);

	for (size_t i = 0; i < tracer->handled_count && i < ARRAY_SIZE(tracer->handled); i++)
		if (tracer->handled[i] == sum)
			return true;
	return false;
}

static bool is_svc(pid_t tid, uint64_t address)
{
	return (uint32_t)code_at(tid, address) == 0xd4000001;
}

/* A result overwrites the argument. The kernel gives its copy at a stop that seems seccomp's. */
static bool read_first_argument(pid_t tid, struct seccomp_data *data)
{
	const siginfo_t seccomp = {.si_signo = SIGTRAP,
				   .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
	siginfo_t real;

	if (tracee_request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&real) < 0)
		return false;
	tracee_request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&seccomp);
	const struct ptrace_syscall_info info = tracee_info(tid);
	tracee_request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&real);
	data->args[0] = info.seccomp.args[0];
	return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

/*
 * By the time of a signal's stop, aarch64 has forgotten that the task is in a call, and has moved
 * it back to the svc instruction if the call may restart. So the code around it has to tell.
 */
static bool decode(const struct tracer *tracer, pid_t tid, const struct user_regs_struct *r,
		   struct tracee_call *call)
{
	*call = (struct tracee_call){.data = {.nr = (int)r->regs[8], .instruction_pointer = r->pc},
				     .result = (int64_t)r->regs[0],
				     .stack = r->sp};
	memcpy(call->data.args, r->regs, sizeof(call->data.args));
	if (!is_svc(tid, r->pc))
		return is_svc(tid, r->pc - SYSCALL_LENGTH) && !was_handled(tracer, r) &&
		       read_first_argument(tid, &call->data);
	call->data.instruction_pointer += SYSCALL_LENGTH;
	call->result = -RESTART_UNLESS_HANDLED;
	/* Moving the task back restores the argument. If that differs, the call has not begun. */
	return read_first_argument(tid, &call->data) && call->data.args[0] == r->regs[0];
}

static void encode(const struct tracee_call *call, bool again, struct user_regs_struct *r)
{
	memcpy(r->regs, call->data.args, sizeof(call->data.args));
	if (!again)
		r->regs[0] = (uint64_t)call->result;
	r->regs[8] = (uint64_t)call->data.nr;
	r->pc = call->data.instruction_pointer - (again ? SYSCALL_LENGTH : 0);
}

void tracee_track_signal(const struct run *run, pid_t tid, int number)
{
	struct tracer *tracer = &linux_state(run)->tracer;
	struct user_regs_struct r;

	if (!transfer(PTRACE_GETREGSET, tid, &r))
		return;
	/* As the kernel will leave them, unless it restarts the call. */
	if (is_svc(tid, r.pc)) {
		r.regs[0] = (uint64_t)-EINTR;
		r.pc += SYSCALL_LENGTH;
	}
	if (is_svc(tid, r.pc - SYSCALL_LENGTH) && !was_handled(tracer, &r) &&
	    task_signals(tid).caught & SIGNAL_BIT(number))
		tracer->handled[tracer->handled_count++ % ARRAY_SIZE(tracer->handled)] = hash(&r);
}

bool tracee_flag_number(pid_t tid, int flag)
{
	int number;
	struct iovec set = {&number, sizeof(number)};

	if (tracee_request(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, (uintptr_t)&set) < 0)
		return false;
	number |= flag;
	return tracee_request(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, (uintptr_t)&set) == 0;
}

#endif

bool tracee_get_call(const struct run *run, pid_t tid, struct tracee_call *call)
{
	struct user_regs_struct r;

	return transfer(PTRACE_GETREGSET, tid, &r) &&
	       decode(&linux_state(run)->tracer, tid, &r, call);
}

void tracee_set_call(pid_t tid, const struct tracee_call *call, bool again)
{
	struct user_regs_struct r;

	if (!transfer(PTRACE_GETREGSET, tid, &r))
		return;
	encode(call, again, &r);
	transfer(PTRACE_SETREGSET, tid, &r);
}
