/* Telling a person what was blocked, and asking whether to allow it. */
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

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

void denials_print(FILE *out, const sbx_result *result, bool with_flags)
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
	if (!seen || !with_flags)
		return;
	for (size_t i = 0; sbx_result_denial(result, i); i++) {
		const char *grant = new_grant(result, i);

		if (!grant)
			continue;
		fputs(flags++ ? " --set " : "sbx: to allow it: --set ", out);
		cli_put_word(out, grant);
	}
	fputs(flags ? "\n" : "sbx: no flag is fit to allow it; sbx check names the rule\n", out);
}

bool denials_ask(void *terminal, const sbx_spec *spec, const char *const *grants,
		 const sbx_result *denied)
{
	char answer[16] = "";

	(void)spec;
	if (denied)
		denials_print(terminal, denied, false);
	fputs("sbx: run it again with", terminal);
	for (; *grants; grants++) {
		fputs(" --set ", terminal);
		cli_put_word(terminal, *grants);
	}
	/* What was typed before the question is no answer to it. */
	tcflush(fileno(terminal), TCIFLUSH);
	fputs("? [y/N] ", terminal);
	if (fflush(terminal) != 0 || read(fileno(terminal), answer, sizeof(answer) - 1) <= 0)
		return false;
	answer[strcspn(answer, "\r\n")] = '\0';
	return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}
