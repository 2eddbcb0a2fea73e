/* sbx hook */
#include "cli/hook/hook.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/conversation/conversation.h"

static const char usage[] =
	"usage: sbx hook [OPTION]...\n\n"
	"Answers the agent's hook event on standard input. Exits 0, or 2 to block the call.\n\n"
	"  --print-settings   print the agent's settings for these options, and install nothing\n"
	"  --end              alone: stop the sandbox of the event's conversation\n"
	"  --agent NAME       claude or codex; an event from the other one is blocked\n"
	"  --pass TOOL        let unknown tools that match run unconfined; may be repeated\n"
	"  --refusal TEXT     why a tool is refused; may hold {tool}, {target}, {rule}, {grant}\n"
	"                     and {rules}\n"
	"  --reminder TEXT    what is added to a prompt; may hold {rules}, or be empty\n"
	"  --keyword WORD     remind only if the prompt contains it; may be repeated\n"
	"  --shell PROGRAM    what runs the agent's commands in the sandbox; bash by default\n"
	"  --risk LEVEL       the risk to state for them\n";

static const char *const options[] = {"refusal=", "reminder=", "keyword=",	 "shell=", "risk=",
				      "agent=",	  "pass=",     "print-settings", NULL};

static const char default_refusal[] =
	"The sandbox policy refuses {tool}, because of {target} ({rule}). Do not try to reach it "
	"another way. Narrow the call so that it is left out, or ask the user.";

static void take_option(struct hook *hook, const struct cli_option *option)
{
	const char *flag = option->name, *argument = option->argument;
	sbx_risk risk;

	/* Codex goes ahead after a refusal whose reason is blank. */
	if (!argument[text_leading_space(argument)] && !cli_is(option, "reminder"))
		cli_fail(SBX_EINVAL, "--%s: the value is empty", flag);
	if (cli_is(option, "agent")) {
		if (strcmp(argument, "claude") != 0 && strcmp(argument, "codex") != 0)
			cli_fail(SBX_EINVAL, "--agent %.100s: expected claude or codex", argument);
		hook->agent = strcmp(argument, "codex") == 0 ? AGENT_CODEX : AGENT_CLAUDE;
		return;
	}
	if (cli_is(option, "refusal"))
		hook_check_template(flag, hook->refusal = argument, true);
	else if (cli_is(option, "reminder"))
		hook_check_template(flag, hook->reminder = argument, false);
	else if (cli_is(option, "shell"))
		hook->shell = argument;
	else if (cli_is(option, "risk"))
		CALL(sbx_risk_parse, argument, &risk);
	hook_put_option(cli_is(option, "risk") ? &hook->run_options : &hook->own_options, flag,
			argument);
}

static void take_policy_option(struct hook *hook, const struct cli_option *option)
{
	const char *argument = option->argument;
	const bool is_file = cli_is(option, "policy");
	struct stat st;

	/* A pipe would be empty the next time, and an empty policy is the default one. */
	if (is_file && (stat(argument, &st) < 0 || !S_ISREG(st.st_mode)))
		cli_fail(SBX_EINVAL,
			 "--policy %s: expected a regular file, which each command reads again",
			 argument);
	/* Links are not followed, so that those on the way to the file are protected too. */
	AUTO_TEXT *directory = is_file && *argument != '/' ? text_of_cwd() : NULL;
	AUTO_TEXT *absolute = directory ? text_format("%s/%s", directory, argument) : NULL;
	hook_put_option(&hook->run_options, option->name, absolute ? absolute : argument);
}

static json_t *remind(const struct hook *hook, const json_t *payload)
{
	const char *prompt = hook_string(payload, "prompt");
	bool wanted = !cli_find("keyword");

	for (const struct cli_option *option = cli.options; !wanted && option->name; option++)
		wanted = cli_is(option, "keyword") && strcasestr(prompt, option->argument);
	if (!wanted || !*hook->reminder)
		return NULL;
	AUTO_TEXT *text = hook_fill(hook->reminder, payload, NULL, NULL);
	return cli_need(json_pack("{s:s}", "additionalContext", text));
}

static void end_conversation(const json_t *payload)
{
	const char *id = hook_conversation(payload);

	if (!id)
		return;
	/* The agent may not wait for the stop, which goes on without the hook. */
	directory_forget(id);
	conversation_stop(id, NULL);
}

static void answer_event(const struct hook *hook)
{
	json_auto_t *payload = hook_read(), *members = NULL;
	const char *event = hook_string(payload, "hook_event_name");

	if (strcmp(event, "PreToolUse") == 0)
		members = hook_judge(hook, payload);
	else if (strcmp(event, "UserPromptSubmit") == 0)
		members = remind(hook, payload);
	else if (strcmp(event, "SessionEnd") == 0)
		end_conversation(payload);
	else
		cli_fail(SBX_EINVAL, "%.100s: expected PreToolUse, UserPromptSubmit or SessionEnd",
			 event);
	if (!members)
		return;
	json_t *whole = json_pack("{s:{s:s}}", "hookSpecificOutput", "hookEventName", event);
	if (json_object_update(json_object_get(whole, "hookSpecificOutput"), members) < 0)
		cli_need(NULL);
	hook_write(whole, 0);
}

int hook_main(int argc, char **argv)
{
	/* The directory that a hook starts in follows the agent's shell, and this one does not. */
	const char *project = getenv("CLAUDE_PROJECT_DIR");
	struct hook hook = {.refusal = default_refusal, .reminder = "{rules}", .shell = "bash"};

	cli.failure = HOOK_BLOCK;
	cli.directory = project && *project ? project : NULL;
	hook_guard();
	if (argc == 2 && strcmp(argv[1], "--end") == 0) {
		json_auto_t *payload = hook_read();

		/* On any other event, silence would let a call go ahead. */
		if (strcmp(hook_string(payload, "hook_event_name"), "SessionEnd") != 0)
			cli_fail(SBX_EINVAL, "--end: expected the event SessionEnd");
		end_conversation(payload);
		return 0;
	}
	cli_start(argc, argv, usage, options);
	text_append(&hook.run_options, "");
	text_append(&hook.own_options, "");
	for (const struct cli_option *option = cli.options; option->name; option++)
		if (option->describes_policy)
			take_policy_option(&hook, option);
		else if (option->argument && !cli_is(option, "directory"))
			take_option(&hook, option);
	if (cli.operands[0] || cli.json)
		cli_fail(SBX_EINVAL, "%s: not expected here; see sbx hook --help",
			 cli.json ? "--json" : cli.operands[0]);
	if (cli_find("print-settings"))
		hook_print_settings(&hook);
	else
		answer_event(&hook);
	free(hook.run_options);
	free(hook.own_options);
	return 0;
}
