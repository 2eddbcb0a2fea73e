/* SPDX-License-Identifier: MIT */
/*
 * i386 [make | write | connect PORT | socketcall PORT]
 *
 * Makes the system calls of 32-bit x86, with no C library, and exits with 0 if they succeed. Built
 * as a 64-bit program it makes the same ones, so whatever they point to must be static.
 */
#ifdef __i386__
__asm__(".globl _start; _start: mov %esp, %eax; and $-16, %esp; call begin");
#define IN_REGISTER __attribute__((regparm(1)))
#else
__asm__(".globl _start; _start: mov %rsp, %rdi; call begin");
#define IN_REGISTER
#endif

enum {
	EXIT = 1,
	WRITE = 4,
	CREAT = 8,
	SOCKETCALL = 102,
	SOCKET = 359,
	CONNECT = 362,
};

enum {
	INET = 2,
	STREAM = 1,
	CALL_SOCKET = 1,
	CALL_CONNECT = 3,
};

static int call(long number, long a, long b, long c)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
	return (int)number;
}

static int through_socketcall(int which, int a, long b, int c)
{
	static int words[3];

	words[0] = a;
	words[1] = (int)b;
	words[2] = c;
	return call(SOCKETCALL, which, (long)words, 0);
}

static int connect_to(const char *digits, int directly)
{
	static unsigned char address[16] = {INET, 0, 0, 0, 127, 0, 0, 1};
	const int fd = directly ? call(SOCKET, INET, STREAM, 0)
				: through_socketcall(CALL_SOCKET, INET, STREAM, 0);
	int port = 0;

	while (*digits)
		port = 10 * port + *digits++ - '0';
	address[2] = (unsigned char)(port >> 8);
	address[3] = (unsigned char)port;
	return directly ? call(CONNECT, fd, (long)address, sizeof(address))
			: through_socketcall(CALL_CONNECT, fd, (long)address, sizeof(address));
}

IN_REGISTER void begin(char **stack);

IN_REGISTER void begin(char **stack)
{
	char **argv = stack + 1;
	int result = 0;

	if (argv[1] && *argv[1] == 'm')
		result = call(WRITE, call(CREAT, (long)"file", 0644, 0), (long)"x", 1);
	else if (argv[1] && *argv[1] == 'w')
		result = call(WRITE, call(CREAT, (long)"../outside/file", 0644, 0), (long)"x", 1);
	else if (argv[1] && argv[2])
		result = connect_to(argv[2], *argv[1] == 'c');
	call(EXIT, result < 0, 0, 0);
}
