/* The command sbx: finding the subcommand. */
#include <string.h>

#include "cli/cli.h"

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{"run", run_main, "run a command under a policy"},
	{"start", start_main, "start a named sandbox that serves many commands"},
	{"exec", exec_main, "run a command in a named sandbox"},
	{"list", list_main, "show the named sandboxes"},
	{"grant", grant_main, "let a named sandbox use one more path, host, socket or port"},
	{"stop", stop_main, "end a named sandbox and all its processes"},
	{"changes", changes_main, "list, show, undo or apply what commands changed"},
	{"learn", learn_main, "run a command, and print the policy that it needs"},
	{"check", check_main, "say whether a policy allows an access, and by which rule"},
	{"explain", explain_main, "describe a policy in plain words, for an agent's instructions"},
	{"hook", hook_main, "apply a policy to an agent's tools, as its hook"},
	{"doctor", doctor_main, "show what each back end guarantees on this host"},
	{"audit", audit_main, "list, summarise or follow the audit log"},
	{"cache", cache_main, "list or remove the caches that are kept for workspaces"},
	{"linux-sandbox", linux_sandbox_main, "run a command with the flags of Bazel's sandbox"},
	{0},
};

static void print_usage(FILE *out)
{
	fputs("usage: sbx COMMAND [OPTION]...\n\n", out);
	for (size_t i = 0; commands[i].name; i++)
		fprintf(out, "  %-14s %s\n", commands[i].name, commands[i].summary);
	fputs("\nSee sbx COMMAND --help, sbx(1) and sbx-policy(5).\n", out);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "", *self = argc > 0 ? argv[0] : "";
	const char *slash = strrchr(self, '/');

	if (strcmp(slash ? slash + 1 : self, "linux-sandbox") == 0)
		return linux_sandbox_main(argc, argv);
	for (size_t i = 0; commands[i].name; i++)
		if (strcmp(commands[i].name, name) == 0) {
			const int status = commands[i].main(argc - 1, argv + 1);

			sbx_sandbox_free(cli.sandbox);
			sbx_manager_free(cli.manager);
			return status;
		}
	if (strcmp(name, "--version") == 0) {
		printf("sbx %s\n", sbx_version());
		return 0;
	}
	if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
		print_usage(stdout);
		return 0;
	}
	if (*name)
		fprintf(stderr, "sbx: unknown command \"%s\"\n", name);
	print_usage(stderr);
	return STATUS_FAILED;
}
