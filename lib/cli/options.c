/* The options that describe a policy, which every subcommand takes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

enum {
	OPTION_POLICY = 0x100,
	OPTION_SET,
	OPTION_DIRECTORY,
	OPTION_JSON,
	OPTION_HELP,
	OPTION_DEBUG,
	OPTION_KEY,
	MOST_OPTIONS = 40
};

static const struct {
	const char *flag;
	const char *key;
} key_flags[] = {
	{"mode", "mode"},
	{"workspace", "workspace"},
	{"backend", "backend"},
	{"read", "read"},
	{"write", "write"},
	{"protect", "protect"},
	{"deny", "deny"},
	{"network", "network"},
	{"timeout", "limits.timeout"},
	{"preset", "limits.preset"},
	{0},
};

static const char policy_usage[] =
	"\nThe policy (see sbx-policy(5)):\n"
	"  --policy FILE      start from this YAML or JSON file\n"
	"  --set KEY=VALUE    set any key; a list key appends\n"
	"  --directory DIR    act as if started there\n"
	"  --debug            print each set-up step\n"
	"  --mode, --workspace, --backend, --read, --write, --protect, --deny, --network,\n"
	"  --timeout, --preset VALUE    short for --set of that key\n";

static void list_options(const struct option *own, struct option *all)
{
	*all++ = (struct option){"policy", required_argument, NULL, OPTION_POLICY};
	*all++ = (struct option){"set", required_argument, NULL, OPTION_SET};
	*all++ = (struct option){"directory", required_argument, NULL, OPTION_DIRECTORY};
	*all++ = (struct option){"json", no_argument, NULL, OPTION_JSON};
	*all++ = (struct option){"debug", no_argument, NULL, OPTION_DEBUG};
	*all++ = (struct option){"help", no_argument, NULL, OPTION_HELP};
	for (int i = 0; key_flags[i].flag; i++)
		*all++ =
			(struct option){key_flags[i].flag, required_argument, NULL, OPTION_KEY + i};
	while (own && own->name)
		*all++ = *own++;
	*all = (struct option){0};
}

/* What was given, in order. Nothing is acted on until --json and --policy are known. */
struct given {
	int option;
	char *argument;
};

static size_t collect(struct cli *cli, int argc, char **argv, const struct option *own,
		      struct given *given)
{
	struct option all[MOST_OPTIONS];
	size_t count = 0;
	int option;

	list_options(own, all);
	for (int at = optind; (option = getopt_long(argc, argv, "+:h", all, NULL)) != -1;
	     at = optind) {
		cli->json |= option == OPTION_JSON;
		given[count++] =
			(struct given){option, option == '?' || option == ':' ? argv[at] : optarg};
	}
	cli->operands = argv + optind;
	return count;
}

static sbx_policy *load(const struct cli *cli, const struct given *given, size_t count)
{
	const char *file = NULL, *directory = cli->directory;
	sbx_policy *policy = NULL;
	sbx_error *err = NULL;

	for (size_t i = 0; i < count; i++) {
		if (given[i].option == OPTION_HELP || given[i].option == 'h') {
			printf("%s%s", cli->usage, policy_usage);
			if (fflush(stdout) != 0)
				cli_fail(cli, SBX_ESYSTEM, "cannot write the output: %s",
					 strerror(errno));
			_Exit(0);
		}
		if (given[i].option == '?' || given[i].option == ':')
			cli_fail(cli, SBX_EINVAL, "%s: %s; see --help", given[i].argument,
				 given[i].option == '?' ? "unknown option" : "needs a value");
		if (given[i].option == OPTION_POLICY && file)
			cli_fail(cli, SBX_EINVAL, "--policy can be given only once");
		if (given[i].option == OPTION_POLICY)
			file = given[i].argument;
		if (given[i].option == OPTION_DIRECTORY)
			directory = given[i].argument;
	}
	if (directory && chdir(directory) < 0)
		cli_fail(cli, SBX_EINVAL, "cannot work in %s: %s", directory, strerror(errno));
	cli_check(cli, file ? sbx_policy_load(file, &policy, &err) : sbx_policy_new(&policy, &err),
		  &err);
	return policy;
}

static void assign(const struct cli *cli, sbx_policy *policy, char *assignment)
{
	char *equals = strchr(assignment, '=');
	sbx_error *err = NULL;

	if (!equals)
		cli_fail(cli, SBX_EINVAL, "--set %s: expected KEY=VALUE", assignment);
	*equals = '\0';
	cli_check(cli, sbx_policy_set(policy, assignment, equals + 1, &err), &err);
	*equals = '=';
}

static void print_step(void *context, const char *line)
{
	(void)context;
	fputs("sbx: debug: ", stderr);
	cli_put_escaped(stderr, line);
	fputc('\n', stderr);
}

/* NULL unless the option describes the policy. */
static const char *policy_flag(int option)
{
	if (option == OPTION_POLICY || option == OPTION_SET)
		return option == OPTION_POLICY ? "policy" : "set";
	return option >= OPTION_KEY && option < OPTION_OWN ? key_flags[option - OPTION_KEY].flag
							   : NULL;
}

void cli_start(struct cli *cli, int argc, char **argv, const struct option *own,
	       option_handler *handle, void *context)
{
	size_t room = 1, count;
	struct given *given;
	sbx_error *err = NULL;
	sbx_policy *policy;

	/* Short options can be run together, so there may be one for each letter. */
	for (int i = 0; i < argc; i++)
		room += argv[i][0] == '-' ? strlen(argv[i]) : 0;
	given = calloc(room, sizeof(*given));
	if (!given)
		cli_fail(cli, SBX_ENOMEM, "out of memory");
	count = collect(cli, argc, argv, own, given);
	policy = load(cli, given, count);
	for (size_t i = 0; i < count; i++) {
		int option = given[i].option;

		if (cli->echo && policy_flag(option))
			cli->echo(context, policy_flag(option), given[i].argument);
		if (option >= OPTION_OWN)
			handle(context, option, given[i].argument);
		else if (option == OPTION_SET)
			assign(cli, policy, given[i].argument);
		else if (option == OPTION_DEBUG)
			cli_check(cli, sbx_policy_set(policy, "debug", "true", &err), &err);
		else if (option >= OPTION_KEY)
			cli_check(cli,
				  sbx_policy_set(policy, key_flags[option - OPTION_KEY].key,
						 given[i].argument, &err),
				  &err);
	}
	free(given);
	cli_check(cli, sbx_manager_new(policy, &cli->manager, &err), &err);
	cli_check(cli, sbx_manager_set_logger(cli->manager, print_step, NULL, &err), &err);
	sbx_policy_free(policy);
}
