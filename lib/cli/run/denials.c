/* Telling a person what was blocked. */
#include <string.h>

#include "cli/run/run.h"

/* The denial's grant, unless it is routine or an earlier denial has the same. */
static const char *new_grant(const sbx_result *result, size_t index)
{
	const sbx_denial *denial = sbx_result_denial(result, index);
	const char *grant = sbx_denial_routine(denial) ? NULL : sbx_denial_grant(denial);

	while (grant && index-- > 0) {
		denial = sbx_result_denial(result, index);
		if (!sbx_denial_routine(denial) && sbx_denial_grant(denial) &&
		    strcmp(sbx_denial_grant(denial), grant) == 0)
			return NULL;
	}
	return grant;
}

/* Starts what the user would type to give the grants, or goes on to the next one. */
static void put_grant(FILE *out, const char *grant, bool is_first)
{
	if (cli.name && is_first)
		fprintf(out, " sbx grant %s", cli.name);
	fputs(cli.name ? " " : " --set ", out);
	cli_put_word(out, grant);
}

static void print_advice(FILE *out, const sbx_result *result)
{
	const sbx_denial *denial;

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++)
		if (sbx_denial_advice(denial) && new_grant(result, i))
			cli_say(out, "sbx: advice on %s: %s", sbx_denial_grant(denial),
				sbx_denial_advice(denial));
}

/* The rule says what would work instead. A run of denials by one rule gets one line. */
static void print_lacks(FILE *out, const sbx_result *result)
{
	const sbx_denial *denial;
	const char *last = "";

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		if (sbx_denial_routine(denial) || sbx_denial_grant(denial) ||
		    strcmp(sbx_denial_rule(denial), last) == 0)
			continue;
		last = sbx_denial_rule(denial);
		cli_say(out, "sbx: no %s is fit to allow %s: %s", cli.name ? "grant" : "flag",
			sbx_denial_target(denial), last);
	}
}

void denials_print(FILE *out, const sbx_result *result)
{
	const sbx_denial *denial;
	size_t seen = 0, flags = 0;

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		const char *program = sbx_denial_program(denial);

		if (sbx_denial_routine(denial))
			continue;
		cli_say(out, "sbx: blocked: %s %s%s%s%s", sbx_op_name(sbx_denial_op(denial)),
			sbx_denial_target(denial), program ? " (" : "", program ? program : "",
			program ? ")" : "");
		seen++;
	}
	if (!seen)
		return;
	for (size_t i = 0; sbx_result_denial(result, i); i++) {
		const char *grant = new_grant(result, i);

		if (!grant)
			continue;
		fputs(flags ? "" : "sbx: to allow it:", out);
		put_grant(out, grant, !flags++);
	}
	if (flags)
		fputc('\n', out);
	print_advice(out, result);
	print_lacks(out, result);
}
