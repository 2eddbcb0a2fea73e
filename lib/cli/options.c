/* Reading options, among them those that describe a policy. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/text.h"

enum {
	MOST_OPTIONS = 40,
	FIRST_LONG_OPTION = 0x100
};

static const char *const general[] = {"json", "help", NULL};
static const char *const with_policy[] = {"directory=", "debug", NULL};
/* But for the first two, each is short for --set of a key. */
static const char *const of_policy[] = {
	"policy=",  "set=",  "mode=",	 "workspace=", "backend=", "read=",    "write=",
	"protect=", "deny=", "network=", "timeout=",   "preset=",  "changes=", NULL};

static const char policy_usage[] =
	"\nThe policy (see sbx-policy(5)):\n"
	"  --policy FILE      start from this YAML or JSON file\n"
	"  --set KEY=VALUE    set any key; a list key appends\n"
	"  --write PATH       may be written, besides the workspace; a folder ends in /\n"
	"  --read PATH        once given, only such paths and the writable ones can be read\n"
	"  --protect PATH     stays read-only inside a writable path\n"
	"  --deny PATH        can be neither read nor written\n"
	"  --network on|off   allow the whole network; for one host, --set hosts=NAME\n"
	"  --mode MODE        workspace-write, read-only, danger-full-access or external-sandbox\n"
	"  --workspace DIR    the writable folder; by default the current one\n"
	"  --changes MODE     record, to be able to undo them, or stage, to apply them later\n"
	"  --timeout TIME     end a command after that time, such as 90s or 5m\n"
	"  --preset NAME      limits on CPUs, memory and time: low, medium, high or max\n"
	"  --backend NAME     auto, strongest, seccomp, seatbelt, docker, ulimit or none\n"
	"  --directory DIR    act as if started there\n"
	"  --debug            print each set-up step\n";

bool cli_is(const struct cli_option *option, const char *name)
{
	return strcmp(option->name, name) == 0;
}

const struct cli_option *cli_find(const char *name)
{
	const struct cli_option *found = NULL;

	for (const struct cli_option *option = cli.options; option->name; option++)
		if (cli_is(option, name))
			found = option;
	return found;
}

/* Appends to a table for getopt_long(), and gives its new length. */
static int declare(const char *const *names, struct option *table, int count)
{
	static char plain[MOST_OPTIONS][24];

	for (; names && *names; names++, count++) {
		snprintf(plain[count], sizeof(*plain), "%.*s", (int)strcspn(*names, "="), *names);
		table[count] = (struct option){
			plain[count], strchr(*names, '=') ? required_argument : no_argument, NULL,
			FIRST_LONG_OPTION + count};
	}
	return count;
}

/* As getopt_long(), but collects the operands that may stand among the options. Sets *at. */
static int next_option(int argc, char **argv, const struct option *table, unsigned int takes,
		       int *at)
{
	for (;;) {
		*at = optind;
		const int found = getopt_long(argc, argv, "+:h", table, NULL);
		const bool has_passed_dashes = optind > *at;

		if (found != -1 || optind >= argc || has_passed_dashes)
			return found;
		if (takes & CLI_NAME && !cli.name)
			cli.name = argv[optind++];
		else if (takes & CLI_MIXED)
			cli.operands[cli.before_dashes++] = argv[optind++];
		else
			return found;
	}
}

static void make_manager(void)
{
	for (const struct cli_option *option = cli.options; option->name; option++)
		if (cli_is(option, "policy") && option != cli_find("policy"))
			cli_fail(SBX_EINVAL, "--policy can be given only once");
	if (cli_find("directory"))
		cli.directory = cli_find("directory")->argument;
	if (cli.directory && chdir(cli.directory) < 0)
		cli_fail(SBX_EINVAL, "cannot work in %s: %s", cli.directory, strerror(errno));
	cli.manager = cli_new_manager(NULL);
}

/* Reads all options before it acts on any, since --json decides how an error is printed. */
void cli_read(int argc, char **argv, const char *usage, const char *const *own, unsigned int takes)
{
	struct option table[MOST_OPTIONS] = {{0}};
	const int policy_count = declare(takes & CLI_POLICY ? of_policy : NULL, table, 0);
	const char *wrong = NULL, *cause = NULL;
	bool help = false;
	int count = 0, found, at;

	declare(own, table,
		declare(general, table,
			declare(takes & CLI_POLICY ? with_policy : NULL, table, policy_count)));
	cli.options = cli_need(calloc((size_t)argc + 1, sizeof(*cli.options)));
	cli.operands = cli_need(calloc((size_t)argc + 1, sizeof(*cli.operands)));
	while ((found = next_option(argc, argv, table, takes, &at)) != -1) {
		const int index = found - FIRST_LONG_OPTION;

		if (index >= 0)
			cli.options[count++] = (struct cli_option){table[index].name, optarg,
								   index < policy_count};
		help |= !wrong &&
			(found == 'h' || (index >= 0 && strcmp(table[index].name, "help") == 0));
		if (!wrong && (found == '?' || found == ':')) {
			wrong = argv[at];
			cause = found == '?' ? "unknown option" : "needs a value";
		}
	}
	for (size_t i = cli.before_dashes; optind < argc; i++)
		cli.operands[i] = argv[optind++];
	cli.json = cli_find("json");
	if (help) {
		printf("%s%s", usage, takes & CLI_POLICY ? policy_usage : "");
		cli_flush();
		_Exit(0);
	}
	if (wrong)
		cli_fail(SBX_EINVAL, "%s: %s; see --help", wrong, cause);
	if (takes & CLI_NAME && !cli.name)
		cli_fail(SBX_EINVAL, "expected a sandbox's name; see --help");
	if (takes & CLI_POLICY)
		make_manager();
}

void cli_start(int argc, char **argv, const char *usage, const char *const *own)
{
	cli_read(argc, argv, usage, own, CLI_POLICY);
}

char *cli_setting_of(const struct cli_option *option, const char **setting)
{
	const char *value = option->argument ? option->argument : "true";
	const bool is_limit = cli_is(option, "timeout") || cli_is(option, "preset");
	const bool is_set = cli_is(option, "set");

	if (is_set && !strchr(value, '='))
		cli_fail(SBX_EINVAL, "--set %s: expected KEY=VALUE", value);
	char *key = is_set ? text_format("%.*s", (int)strcspn(value, "="), value)
			   : text_format("%s%s", is_limit ? "limits." : "", option->name);
	*setting = is_set ? value + strlen(key) + 1 : value;
	return key;
}

static void apply(sbx_policy *policy, const struct cli_option *option)
{
	const char *value;
	AUTO_TEXT *key = cli_setting_of(option, &value);

	CALL(sbx_policy_set, policy, key, value);
}

/* Once the approver has been found, its option holds a path for the policy to protect. */
static void apply_asking(sbx_policy *policy, const struct cli_option *option)
{
	CALL(sbx_policy_set, policy, "ask", "true");
	if (option->describes_policy)
		CALL(sbx_policy_set, policy, "protect", option->argument);
}

static void print_step(void *out, const char *line)
{
	cli_say(out, "sbx: debug: %s", line);
}

sbx_policy *cli_new_policy(void)
{
	const struct cli_option *file = cli_find("policy");
	sbx_policy *policy = NULL;
	static bool was_read;
	struct stat st;

	/* A pipe would be empty by now, and an empty policy is the default one. */
	if (file && was_read && stat(file->argument, &st) == 0 && !S_ISREG(st.st_mode))
		cli_fail(SBX_EINVAL,
			 "--policy %s: expected a regular file, since these options read it twice",
			 file->argument);
	was_read = true;
	if (file)
		CALL(sbx_policy_load, file->argument, &policy);
	else
		CALL(sbx_policy_new, &policy);
	for (const struct cli_option *option = cli.options; option->name; option++)
		if (cli_is(option, "approver") || cli_is(option, "ask"))
			apply_asking(policy, option);
		else if (option != file && (option->describes_policy || cli_is(option, "debug")))
			apply(policy, option);
	return policy;
}

sbx_manager *cli_manager_of(const sbx_policy *policy)
{
	sbx_manager *manager = NULL;

	CALL(sbx_manager_new, policy, &manager);
	CALL(sbx_manager_set_logger, manager, print_step, stderr);
	return manager;
}

sbx_manager *cli_new_manager(const char *writable)
{
	sbx_policy *policy = cli_new_policy();

	if (writable)
		CALL(sbx_policy_set, policy, "write", writable);
	sbx_manager *manager = cli_manager_of(policy);

	sbx_policy_free(policy);
	return manager;
}
