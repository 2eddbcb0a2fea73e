/* sbx hook */
#include "cli/hook/hook.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	OPTION_REFUSAL = OPTION_OWN,
	OPTION_REMINDER,
	OPTION_KEYWORD,
	OPTION_SHELL,
	OPTION_RISK,
	OPTION_AGENT,
	OPTION_PASS,
	OPTION_PRINT_SETTINGS
};

static const char usage[] =
	"usage: sbx hook [OPTION]...\n\n"
	"Answers the agent's hook event on standard input. Exits 0, or 2 to block the call.\n\n"
	"  --print-settings   print the agent's settings for these options, and install nothing\n"
	"  --agent NAME       claude or codex; an event from the other one is blocked\n"
	"  --pass TOOL        let unknown tools that match run unconfined; may be repeated\n"
	"  --refusal TEXT     why a tool is refused; may hold {tool}, {target}, {rule}, {grant}\n"
	"                     and {rules}\n"
	"  --reminder TEXT    what is added to a prompt; may hold {rules}, or be empty\n"
	"  --keyword WORD     remind only if the prompt contains it; may be repeated\n"
	"  --shell PROGRAM    what runs the agent's commands in the sandbox; bash by default\n"
	"  --risk LEVEL       the risk to state for them\n";

/* In the order of their values. */
static const struct option options[] = {
	{"refusal", required_argument, NULL, OPTION_REFUSAL},
	{"reminder", required_argument, NULL, OPTION_REMINDER},
	{"keyword", required_argument, NULL, OPTION_KEYWORD},
	{"shell", required_argument, NULL, OPTION_SHELL},
	{"risk", required_argument, NULL, OPTION_RISK},
	{"agent", required_argument, NULL, OPTION_AGENT},
	{"pass", required_argument, NULL, OPTION_PASS},
	{"print-settings", no_argument, NULL, OPTION_PRINT_SETTINGS},
	{0},
};

static const char default_refusal[] =
	"The sandbox policy refuses {tool}, because of {target} ({rule}). Do not try to reach it "
	"another way. Narrow the call so that it is left out, or ask the user.";

static void add_word(const struct cli *cli, struct words *words, const char *word)
{
	words->items =
		cli_need(cli, realloc(words->items, (words->count + 1) * sizeof(*words->items)));
	words->items[words->count++] = word;
}

static enum agent parse_agent(const struct cli *cli, const char *name)
{
	if (strcmp(name, "claude") == 0)
		return AGENT_CLAUDE;
	if (strcmp(name, "codex") != 0)
		cli_fail(cli, SBX_EINVAL, "--agent %.100s: expected claude or codex", name);
	return AGENT_CODEX;
}

static void take_option(void *context, int option, const char *argument)
{
	const char *flag = options[option - OPTION_OWN].name;
	struct hook *hook = context;
	sbx_error *err = NULL;
	sbx_risk risk;

	if (option == OPTION_PRINT_SETTINGS) {
		hook->print_settings = true;
		return;
	}
	/* Codex goes ahead after a refusal whose reason is blank. */
	if (!argument[text_leading_space(argument)] && option != OPTION_REMINDER)
		cli_fail(&hook->cli, SBX_EINVAL, "--%s: the value is empty", flag);
	if (option == OPTION_AGENT) {
		hook->agent = parse_agent(&hook->cli, argument);
		return;
	}
	if (option == OPTION_REFUSAL || option == OPTION_REMINDER)
		hook_check_template(&hook->cli, flag, argument, option == OPTION_REFUSAL);
	if (option == OPTION_REFUSAL)
		hook->refusal = argument;
	else if (option == OPTION_REMINDER)
		hook->reminder = argument;
	else if (option == OPTION_KEYWORD)
		add_word(&hook->cli, &hook->keywords, argument);
	else if (option == OPTION_PASS)
		add_word(&hook->cli, &hook->passed, argument);
	else if (option == OPTION_SHELL)
		hook->shell = argument;
	else
		cli_check(&hook->cli, sbx_risk_parse(argument, &risk, &err), &err);
	hook_put_option(option == OPTION_RISK ? &hook->run_options : &hook->own_options, flag,
			argument);
}

static void take_policy_option(void *context, const char *flag, const char *argument)
{
	struct hook *hook = context;
	char directory[PATH_MAX];
	struct text path;
	struct stat st;

	/* A pipe would be empty the next time, and an empty policy is the default one. */
	if (strcmp(flag, "policy") == 0 && (stat(argument, &st) < 0 || !S_ISREG(st.st_mode)))
		cli_fail(&hook->cli, SBX_EINVAL,
			 "--policy %s: expected a regular file, which each command reads again",
			 argument);
	add_word(&hook->cli, &hook->policy_flags, flag);
	add_word(&hook->cli, &hook->policy_values, argument);
	text_open(&path, &hook->cli);
	/* Links are not followed, so that those on the way to the file are protected too. */
	if (strcmp(flag, "policy") == 0 && *argument != '/' &&
	    getcwd(directory, sizeof(directory))) {
		text_put(&path, directory);
		text_put(&path, "/");
	}
	text_put(&path, argument);
	hook_put_option(&hook->run_options, flag, text_close(&path));
	free(path.bytes);
}

static json_t *remind(const struct hook *hook, const json_t *payload)
{
	const char *prompt = hook_string(&hook->cli, payload, "prompt");
	bool wanted = !hook->keywords.count;
	json_t *answer;
	char *text;

	for (size_t i = 0; !wanted && i < hook->keywords.count; i++)
		wanted = strcasestr(prompt, hook->keywords.items[i]);
	if (!wanted || !*hook->reminder)
		return NULL;
	text = hook_fill(&hook->cli, hook->reminder, NULL, NULL);
	answer = cli_need(&hook->cli, json_pack("{s:s}", "additionalContext", text));
	free(text);
	return answer;
}

static void answer_event(const struct hook *hook)
{
	const struct cli *cli = &hook->cli;
	json_t *payload = hook_read(cli), *members, *whole;
	const char *event = hook_string(cli, payload, "hook_event_name");

	if (strcmp(event, "PreToolUse") == 0)
		members = hook_judge(hook, payload);
	else if (strcmp(event, "UserPromptSubmit") == 0)
		members = remind(hook, payload);
	else
		cli_fail(cli, SBX_EINVAL, "%.100s: expected PreToolUse or UserPromptSubmit", event);
	if (members) {
		whole = json_pack("{s:{s:s}}", "hookSpecificOutput", "hookEventName", event);
		if (json_object_update(json_object_get(whole, "hookSpecificOutput"), members) < 0)
			cli_need(cli, NULL);
		hook_write(cli, whole, 0);
	}
	json_decref(members);
	json_decref(payload);
}

int hook_main(int argc, char **argv)
{
	/* The directory that a hook starts in follows the agent's shell, and this one does not. */
	const char *project = getenv("CLAUDE_PROJECT_DIR");
	struct hook hook = {
		.cli = {.usage = usage,
			.failure = HOOK_BLOCK,
			.directory = project && *project ? project : NULL,
			.echo = take_policy_option},
		.refusal = default_refusal,
		.reminder = "{rules}",
		.shell = "bash",
	};
	struct cli *cli = &hook.cli;

	hook_guard(cli);
	text_open(&hook.run_options, cli);
	text_open(&hook.own_options, cli);
	cli_start(cli, argc, argv, options, take_option, &hook);
	text_close(&hook.run_options);
	text_close(&hook.own_options);
	if (cli->operands[0] || cli->json)
		cli_fail(cli, SBX_EINVAL, "%s: not expected here; see sbx hook --help",
			 cli->json ? "--json" : cli->operands[0]);
	if (hook.print_settings)
		hook_print_settings(&hook);
	else
		answer_event(&hook);
	free(hook.run_options.bytes);
	free(hook.own_options.bytes);
	free(hook.keywords.items);
	free(hook.passed.items);
	free(hook.policy_flags.items);
	free(hook.policy_values.items);
	sbx_manager_free(cli->manager);
	return 0;
}
