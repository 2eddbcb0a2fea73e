/* sbx start, list, grant and stop. The other command for live sandboxes is in run/exec.c. */
#include <string.h>

#include "cli/text.h"

static const char start_usage[] =
	"usage: sbx start NAME [OPTION]...\n\n"
	"Starts a sandbox that serves sbx exec NAME until sbx stop NAME, and prints\n"
	"where its ports are published.\n\n"
	"  --ask              let a blocked call wait for sbx exec --ask or --approver\n"
	"  --json             print the sandbox as JSON\n";
static const char list_usage[] = "usage: sbx list [--json]\n\n"
				 "Shows this user's named sandboxes.\n\n"
				 "  --json             print them as {\"sandboxes\": [...]}\n";
static const char grant_usage[] =
	"usage: sbx grant NAME [--json] KEY=VALUE...\n\n"
	"Lets every process of a live sandbox use one more path, host, socket or port.\n\n"
	"  --json             print the sandbox as JSON\n";
static const char stop_usage[] =
	"usage: sbx stop NAME\n\n"
	"Ends every process of a live sandbox, and waits until all are gone.\n";

static void refuse_operands(void)
{
	if (cli.operands[0])
		cli_fail(SBX_EINVAL, "%s: unexpected argument; see --help", cli.operands[0]);
}

static long long number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Frees the text. */
static json_t *parse(char *json)
{
	json_t *object = cli_need(json_loads(json, 0, NULL));

	sbx_string_free(json);
	return object;
}

static void print_sandbox(const sbx_sandbox *sandbox, bool with_ports, bool with_warnings)
{
	char *json = NULL;

	CALL(sbx_sandbox_json, sandbox, &json);
	if (cli.json) {
		cli_print_json(json);
		return;
	}
	json_auto_t *object = parse(json);
	const json_t *ports = json_object_get(object, "ports");
	const json_t *warnings = json_object_get(object, "warnings");

	for (size_t i = 0; with_warnings && i < json_array_size(warnings); i++)
		cli_say(stderr, "sbx: warning: %s", json_string_value(json_array_get(warnings, i)));
	for (size_t i = 0; with_ports && i < json_array_size(ports); i++)
		printf("port %lld is published at localhost:%lld\n",
		       number(json_array_get(ports, i), "port"),
		       number(json_array_get(ports, i), "host_port"));
	cli_flush();
}

int start_main(int argc, char **argv)
{
	cli_read(argc, argv, start_usage, (const char *const[]){"ask", NULL},
		 CLI_POLICY | CLI_NAME);
	refuse_operands();
	CALL(sbx_sandbox_start, cli.manager, cli.name, &cli.sandbox);
	print_sandbox(cli.sandbox, true, true);
	return 0;
}

int grant_main(int argc, char **argv)
{
	bool has_ports = false;

	cli_read(argc, argv, grant_usage, NULL, CLI_NAME);
	if (!cli.operands[0])
		cli_fail(SBX_EINVAL, "expected a grant, such as write=/srv/out/; see --help");
	CALL(sbx_sandbox_open, cli.name, &cli.sandbox);
	for (char **grant = cli.operands; *grant; grant++) {
		CALL(sbx_sandbox_grant, cli.sandbox, *grant);
		has_ports |= text_after(*grant, "ports=") != NULL;
	}
	print_sandbox(cli.sandbox, has_ports, false);
	return 0;
}

int stop_main(int argc, char **argv)
{
	cli_read(argc, argv, stop_usage, NULL, CLI_NAME);
	refuse_operands();
	CALL(sbx_sandbox_open, cli.name, &cli.sandbox);
	CALL(sbx_sandbox_stop, cli.sandbox);
	return 0;
}

static char *format_ports(const json_t *sandbox)
{
	const json_t *ports = json_object_get(sandbox, "ports");
	char *text = text_format("%s", json_array_size(ports) ? "" : "-");

	for (size_t i = 0; i < json_array_size(ports); i++) {
		const json_t *port = json_array_get(ports, i);
		AUTO_TEXT *more = text_format("%s%lld:%lld", i ? "," : "",
					      number(port, "host_port"), number(port, "port"));

		text_append(&text, more);
	}
	return text;
}

static void print_table(const json_t *list)
{
	size_t name_width = strlen("NAME"), ports_width = strlen("PORTS"), i;
	const json_t *sandbox;

	json_array_foreach (list, i, sandbox) {
		AUTO_TEXT *ports = format_ports(sandbox);
		const size_t length = strlen(text_member(sandbox, "name", ""));

		name_width = length > name_width ? length : name_width;
		ports_width = strlen(ports) > ports_width ? strlen(ports) : ports_width;
	}
	printf("%-*s  %-20s  RUNNING  BACKGROUND  %-*s  WORKSPACE\n", (int)name_width, "NAME",
	       "STARTED", (int)ports_width, "PORTS");
	json_array_foreach (list, i, sandbox) {
		const char *name = text_member(sandbox, "name", "");
		const char *error = text_member(sandbox, "error", NULL);
		AUTO_TEXT *ports = format_ports(sandbox);

		if (error)
			cli_say(stdout, "%-*s  %s", (int)name_width, name, error);
		else
			cli_say(stdout, "%-*s  %-20s  %7lld  %10lld  %-*s  %s", (int)name_width,
				name, text_member(sandbox, "started", ""),
				number(sandbox, "commands"), number(sandbox, "background"),
				(int)ports_width, ports, text_member(sandbox, "workspace", ""));
	}
	cli_flush();
}

int list_main(int argc, char **argv)
{
	char *json = NULL;

	cli_read(argc, argv, list_usage, NULL, 0);
	refuse_operands();
	CALL(sbx_sandbox_list_json, &json);
	if (cli.json) {
		cli_print_json(json);
		return 0;
	}
	json_auto_t *object = parse(json);

	print_table(json_object_get(object, "sandboxes"));
	return 0;
}
