/* The command line exits on any failure. Here that ends one input, and frees what it held. */
#include <sanitizer/allocator_interface.h>
#include <setjmp.h>
#include <stdio.h>

#include "fuzz.h"

enum {
	MOST_PRINTED = 1 << 20,
	MOST_HELD = 1 << 20
};

_Noreturn void fenced__Exit(int status);

char printed_output[MOST_PRINTED], printed_errors[MOST_PRINTED];

static jmp_buf way_out;
static _Thread_local bool running;
static const volatile void *held[MOST_HELD];
static size_t held_count;

static void note_malloc(const volatile void *memory, size_t size)
{
	(void)size;
	if (!running)
		return;
	EXPECT(held_count < MOST_HELD);
	held[held_count++] = memory;
}

static void note_free(const volatile void *memory)
{
	for (size_t i = running ? held_count : 0; i-- > 0;) {
		if (held[i] == memory) {
			held[i] = held[--held_count];
			held[held_count] = NULL;
			return;
		}
	}
}

void fenced__Exit(int status)
{
	EXPECT(running && status);
	longjmp(way_out, status);
}

/* With a buffer of ours, since one that it made on first use would be freed under it. */
static FILE *capture(char *text, char *buffer)
{
	FILE *stream = fmemopen(text, MOST_PRINTED, "w");

	EXPECT(stream && setvbuf(stream, buffer, _IOFBF, BUFSIZ) == 0);
	return stream;
}

static void finish(FILE *stream)
{
	EXPECT(fputc('\0', stream) == 0 && fflush(stream) == 0);
	rewind(stream);
}

int run_to_exit(void (*code)(void *context), void *context)
{
	static char buffers[2][BUFSIZ];
	static FILE *output, *errors;
	FILE *const real_output = stdout, *const real_errors = stderr;
	int status;

	if (!output) {
		output = capture(printed_output, buffers[0]);
		errors = capture(printed_errors, buffers[1]);
		EXPECT(__sanitizer_install_malloc_and_free_hooks(note_malloc, note_free));
	}
	stdout = output;
	stderr = errors;
	running = true;
	status = setjmp(way_out);
	if (!status)
		code(context);
	running = false;
	stdout = real_output;
	stderr = real_errors;
	finish(output);
	finish(errors);
	/* Without an exit, what is left is a leak, and is forgotten so that it shows. */
	for (size_t i = 0; status && i < held_count; i++)
		free((void *)held[i]);
	memset(held, 0, held_count * sizeof(*held));
	held_count = 0;
	EXPECT(!status ||
	       (strstr(printed_errors, ": ") && strstr(printed_errors, ": ")[2] != '\n'));
	fuzz_expect_printable(printed_errors);
	return status;
}
