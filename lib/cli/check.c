/* sbx check */
#include <string.h>

#include "cli/text.h"

static const char usage[] = "usage: sbx check [OPTION]... read|write|exec|connect TARGET\n\n"
			    "Exits 0 if the policy allows it and 1 if not. connect takes "
			    "HOST[:PORT] or a socket's path.\n\n"
			    "  --json             print the answer as JSON\n";

static sbx_op parse_op(const char *name, const char *target)
{
	for (int op = SBX_OP_READ; op <= SBX_OP_EXEC; op++)
		if (strcmp(name, sbx_op_name((sbx_op)op)) == 0)
			return (sbx_op)op;
	if (strcmp(name, "connect") != 0)
		cli_fail(SBX_EINVAL, "%s: expected read, write, exec or connect", name);
	if (strstr(target, "://"))
		cli_fail(SBX_EINVAL, "%s: expected HOST[:PORT], and not a URL", target);
	return target[0] == '@' || strchr(target, '/') ? SBX_OP_SOCKET : SBX_OP_NETWORK;
}

static void print_verdict(const char *op, const sbx_verdict *verdict)
{
	cli_say(stdout, "%s: %s %s", sbx_verdict_allowed(verdict) ? "allowed" : "refused", op,
		sbx_verdict_target(verdict));
	cli_say(stdout, "rule: %s", sbx_verdict_rule(verdict));
	if (sbx_verdict_grant(verdict)) {
		fputs("to allow it: --set ", stdout);
		cli_put_word(stdout, sbx_verdict_grant(verdict));
		putchar('\n');
	}
}

int check_main(int argc, char **argv)
{
	sbx_verdict *verdict = NULL;
	char *json = NULL, **words;
	int status;

	cli_start(argc, argv, usage, NULL);
	words = cli.operands;
	if (!words[0] || !words[1] || words[2])
		cli_fail(SBX_EINVAL, "expected an operation and a target; see sbx check --help");
	CALL(sbx_check, cli.manager, parse_op(words[0], words[1]), words[1], &verdict);
	if (cli.json) {
		CALL(sbx_verdict_json, verdict, &json);
		cli_print_json(json);
	} else {
		print_verdict(words[0], verdict);
	}
	status = !sbx_verdict_allowed(verdict);
	sbx_verdict_free(verdict);
	return status;
}
