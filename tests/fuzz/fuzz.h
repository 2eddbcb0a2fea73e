/* What the fuzz targets share. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "util/array.h"
#include "util/buf.h"
#include "util/strv.h"

/*
 * Each target defines this. It runs in the workspace, and may change the input, which ends in
 * NUL.
 */
void fuzz_one(char *input, size_t size);

/* fuzz.c */

#define EXPECT(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
/* Whether a call succeeded. If not, it must have said why in *err, which is then released. */
bool fuzz_succeeded(int rc, sbx_error **err);
/* Text that cannot steer a terminal: UTF-8 with no control character but the newline. */
void fuzz_expect_printable(const char *text);
/* Splits the input at each NUL. */
void fuzz_split(const char *input, size_t size, struct strv *words);
/* A descriptor, always the same, from which just these bytes can be read. */
int fuzz_feed(const void *bytes, size_t size);
sbx_manager *fuzz_manager(const char *policy);

/* scratch.c */

/* The canonical path of a small tree, made on first use. Its "work" is the workspace. */
const char *scratch_path(void);

/* sandbox.c */

struct command_plan;
struct sandbox_plan;

/* Binds a plan's rules, and describes the result as each back end would. Nothing is built. */
void sandbox_describe(const struct sandbox_plan *plan, const struct command_plan *command);

/* exits.c */

/* What the last call of run_to_exit() printed. */
extern char printed_output[], printed_errors[];

/* Runs code of the command line's. Gives the status that it tried to exit with, or 0. */
int run_to_exit(void (*code)(void *context), void *context);

#endif
