/* sbx learn */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/learn/learn.h"

static const char usage[] =
	"usage: sbx learn [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"       sbx learn [OPTION]... --from-audit FILE\n\n"
	"Runs the command, asks on the terminal about each blocked call, and prints the\n"
	"policy that it needs. The command's own output goes to standard error.\n"
	"Exits 1 if the command failed, or something was refused or has no grant.\n\n"
	"  --approver PROGRAM ask that program, which prints once, always or no\n"
	"  --yes              allow all but the grants that come with advice\n"
	"  --from-audit FILE  run nothing, and learn from that log (- is standard input)\n"
	"  --cwd DIR          start there, and not in the workspace\n"
	"  --keep-fd N        pass that descriptor on; may be repeated\n"
	"  --risk LEVEL       low, medium, high or critical\n";

static const char *const options[] = {
	"approver=", "yes", "ask", "from-audit=", "cwd=", "keep-fd=", "risk=", NULL};

static bool is_output(const struct cli_option *file)
{
	struct stat named, output;

	return file && stat(file->argument, &named) == 0 && S_ISREG(named.st_mode) &&
	       fstat(STDOUT_FILENO, &output) == 0 && named.st_dev == output.st_dev &&
	       named.st_ino == output.st_ino;
}

static void check_options(void)
{
	const bool has_log = cli_find("from-audit");

	if (cli.json)
		cli_fail(SBX_EINVAL, "--json: sbx learn prints YAML, which has room for comments");
	/* An empty file is the default policy, so its restrictions would be gone without a word. */
	if (is_output(cli_find("policy")))
		cli_fail(
			SBX_EINVAL,
			"--policy %s: the output goes there too, and the shell may have emptied it",
			cli_find("policy")->argument);
	if (has_log && cli.operands[0])
		cli_fail(SBX_EINVAL, "%s: --from-audit runs no command", cli.operands[0]);
	if (!has_log && !cli.operands[0])
		cli_fail(SBX_EINVAL, "no command to run; see sbx learn --help");
	if (has_log && (cli_find("approver") || cli_find("ask")))
		cli_fail(SBX_EINVAL, "--from-audit asks no questions");
	if (!!cli_find("approver") + !!cli_find("yes") + !!cli_find("ask") > 1)
		cli_fail(SBX_EINVAL, "give only one of --ask, --approver and --yes");
}

int learn_main(int argc, char **argv)
{
	bool was_interrupted = false;

	/* Standard output is for the policy alone. */
	cli.failure = STATUS_FAILED;
	cli_start(argc, argv, usage, options);
	check_options();
	print_prepare();
	if (cli_find("from-audit"))
		learn_from_audit(cli_find("from-audit")->argument);
	else
		was_interrupted = learn_from_run();
	merge_rules();
	print_policy();

	const bool is_whole = !learned.omissions;
	if (!is_whole)
		fputs("sbx: the policy is incomplete; its first comments say why\n", stderr);
	rules_clear();
	if (was_interrupted)
		raise(SIGINT);
	return !is_whole;
}
