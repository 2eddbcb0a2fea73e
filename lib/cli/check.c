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

int check_main(int argc, char **argv)
{
	sbx_verdict *verdict = NULL;
	char *json = NULL;

	cli_start(argc, argv, usage, NULL);
	char **words = cli.operands;
	if (!words[0] || !words[1] || words[2])
		cli_fail(SBX_EINVAL, "expected an operation and a target; see sbx check --help");
	CALL(sbx_check, cli.manager, parse_op(words[0], words[1]), words[1], &verdict);
	const bool allowed = sbx_verdict_allowed(verdict);
	if (cli.json) {
		CALL(sbx_verdict_json, verdict, &json);
		cli_print_json(json);
	} else {
		cli_say(stdout, "%s: %s %s", allowed ? "allowed" : "refused", words[0],
			sbx_verdict_target(verdict));
		cli_say(stdout, "rule: %s", sbx_verdict_rule(verdict));
		if (sbx_verdict_grant(verdict)) {
			fputs("to allow it: --set ", stdout);
			cli_put_word(stdout, sbx_verdict_grant(verdict));
			putchar('\n');
		}
		if (sbx_verdict_advice(verdict))
			cli_say(stdout, "advice: %s", sbx_verdict_advice(verdict));
	}
	sbx_verdict_free(verdict);
	return !allowed;
}
