/* SPDX-License-Identifier: MIT */
/* sbx hook and the agent's own plan and memory files, in a scratch home folder. */
#include <ctype.h>

#include "support/effects.h"
#include "test_hook.h"

#define HOME "../outside/home/"
#define CLOSED "no entry covers it"

static void furnish(void)
{
	make_dir(HOME);
	MUST(setenv("HOME", scratch("outside/home"), 1) == 0);
	MUST(unsetenv("CLAUDE_CONFIG_DIR") == 0 && unsetenv("CODEX_HOME") == 0);
}

static const char *at_home(const char *name)
{
	return format("%s/%s", scratch("outside/home"), name);
}

static struct ran use(const char *options, const char *tool, const char *path)
{
	write_event(json_pack("{s:s,s:s,s:s,s:s,s:{s:s}}", "hook_event_name", "PreToolUse", "cwd",
			      scratch("ws"), "transcript_path",
			      at_home(".claude/projects/ours/1.jsonl"), "tool_name", tool,
			      "tool_input", "file_path", path));
	return hook(options);
}

static const struct {
	const char *options, *name, *reason;
} writes[] = {
	{"", ".claude/plans/a.md", NULL},
	{"", ".claude/projects/ours/memory/MEMORY.md", NULL},
	{"", ".claude/projects/ours/memory/topics/a.md", NULL},
	{"", ".claude/agent-memory/reviewer/MEMORY.md", NULL},
	{"--mode read-only", ".claude/plans/a.md", NULL},
	{"--read '~/.claude/plans'", ".claude/plans/a.md", NULL},
	{"--set hermetic=true", ".claude/plans/a.md", NULL},
	{"--backend docker --set docker.image=none", ".claude/plans/a.md", NULL},
	{"--policy policy --set network=on", ".claude/plans/a.md", NULL},

	{"", ".claude/settings.json", CLOSED},
	{"", ".claude/CLAUDE.md", CLOSED},
	{"", ".claude/hooks/a.md", CLOSED},
	{"", ".claude/plans.md", CLOSED},
	{"", ".claude/plans/run.sh", CLOSED},
	{"", ".claude/plans/../CLAUDE.md", CLOSED},
	{"", ".claude/plans/.claude/commands/a.md", CLOSED},
	{"", ".claude/projects/../memory/a.md", CLOSED},
	{"", ".claude/projects/ours/1.md", CLOSED},
	{"", ".claude/projects/ours2/memory/MEMORY.md", CLOSED},
	{"", ".claude2/plans/a.md", CLOSED},
	{"", ".codex/memories/a.md", CLOSED},

	{"--deny '~/.claude'", ".claude/plans/a.md", "deny: "},
	{"--deny '~'", ".claude/plans/a.md", "deny: "},
	{"--deny '~/**/a.md'", ".claude/plans/a.md", "deny: "},
	{"--protect '~/.claude'", ".claude/plans/a.md", "protect: "},
	{"--protect '~/.claude/plans/a.md'", ".claude/plans/a.md", "protect: "},
	{"--policy policy", ".claude/plans/kept.md", "protect: "},
};

START_TEST(only_plans_and_memory_are_writable)
{
	const char *path;

	furnish();
	path = at_home(writes[_i].name);
	write_file("policy", "protect: [~/.claude/plans/kept.md]\n");
	assert_answer(use(writes[_i].options, "Write", path), writes[_i].reason);
	ck_assert(!exists(HOME ".claude"));
	write_file(path, "text\n");
	assert_answer(use(writes[_i].options, "Edit", path), writes[_i].reason);
}
END_TEST

START_TEST(they_are_readable_under_a_read_list)
{
	furnish();
	write_file(HOME ".claude/plans/a.md", "");
	write_file(HOME ".claude/settings.json", "");
	assert_answer(use("--read .", "Read", "~/.claude/plans/a.md"), NULL);
	assert_answer(use("--read .", "Read", "~/.claude/settings.json"), CLOSED);
}
END_TEST

START_TEST(a_command_cannot_write_them)
{
	const char *command = "echo >" HOME ".claude/plans/a.md";

	need_default_policy();
	furnish();
	make_dir(HOME ".claude/plans");
	shell(member_text(new_input_of(call("", "Bash", "command", command)), "command"));
	ck_assert(!exists(HOME ".claude/plans/a.md"));
	assert_succeeded(shell(command));
	ck_assert(exists(HOME ".claude/plans/a.md"));
}
END_TEST

/* Each runs in the home folder, and says whether .claude/plans/a.md is then a plan. */
static const struct {
	const char *script;
	bool writable;
} links[] = {
	{"mkdir -p .claude/plans; ln -s ../settings.json .claude/plans/a.md", false},
	{"mkdir -p .claude/plans; cd .claude; : >settings.json; ln settings.json plans/a.md",
	 false},
	{"mkdir -p .claude/commands; ln -s commands .claude/plans", false},
	{"mkdir other; ln -s ../outside/home/other ../../ws/link; ln -s ../../ws/link .claude",
	 false},
	{"mkdir -p dotfiles/claude; ln -s dotfiles/claude .claude", true},
};

START_TEST(a_link_does_not_lead_the_grant_elsewhere)
{
	furnish();
	assert_succeeded(shell(format("set -e; cd " HOME "; %s", links[_i].script)));
	assert_answer(use("", "Write", at_home(".claude/plans/a.md")),
		      links[_i].writable ? NULL : CLOSED);
}
END_TEST

static const char *memory_of(const char *folder)
{
	char *name = defer(free, strdup(folder));

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '-';
	return at_home(format(".claude/projects/%s/memory/MEMORY.md", name));
}

START_TEST(memory_belongs_to_the_repository)
{
	const char *shared = memory_of(scratch("outside/main"));

	furnish();
	write_file("../outside/main/.git/HEAD", "ref: refs/heads/main\n");
	make_dir("../outside/main/part");
	assert_answer(use("", "Write", memory_of(scratch("ws"))), NULL);
	assert_answer(use("", "Write", shared), CLOSED);
	assert_answer(use("--directory ../outside/main/part", "Write", shared), NULL);

	make_dir("../outside/main/.git/worktrees/ws");
	write_file(".git", format("gitdir: %s\n", scratch("outside/main/.git/worktrees/ws")));
	assert_answer(use("", "Write", shared), CLOSED);
	write_file("../outside/main/.git/worktrees/ws/gitdir", format("%s\n", scratch("ws/.git")));
	assert_answer(use("", "Write", shared), NULL);
}
END_TEST

START_TEST(a_projects_name_is_spelled_as_claude_code_does)
{
	const char *deep = format("%s/%0200d", scratch("ws"), 0);
	const char *name = strstr(memory_of(deep), "/projects/") + strlen("/projects/");

	furnish();
	make_dir("\u00e9\U0001F600");
	assert_answer(use("--directory \u00e9\U0001F600", "Write", memory_of(scratch("ws/---"))),
		      NULL);
	make_dir(deep);
	assert_answer(use(format("--directory '%s'", deep), "Write",
			  at_home(format(".claude/projects/%.200s-hash/memory/a.md", name))),
		      NULL);
}
END_TEST

START_TEST(the_agents_folder_can_be_moved)
{
	furnish();
	MUST(setenv("CLAUDE_CONFIG_DIR", at_home("moved/"), 1) == 0);
	assert_answer(use("", "Write", at_home("moved/plans/a.md")), NULL);
	assert_answer(use("", "Write", at_home(".claude/plans/a.md")), CLOSED);
}
END_TEST

static struct ran add_by_patch(const char *name)
{
	write_codex_call(
		"apply_patch", "command",
		format("*** Begin Patch\n*** Add File: %s\n+text\n*** End Patch", at_home(name)));
	return hook("");
}

START_TEST(codex_may_write_its_memories)
{
	furnish();
	assert_answer(add_by_patch(".codex/memories/extensions/ad_hoc/notes/a.md"), NULL);
	assert_answer(add_by_patch(".codex/AGENTS.md"), CLOSED);
	assert_answer(add_by_patch(".codex/hooks.json"), CLOSED);
	assert_answer(add_by_patch(".claude/plans/a.md"), CLOSED);
}
END_TEST

TEST_MAIN(EACH(only_plans_and_memory_are_writable, writes),
	  ONCE(they_are_readable_under_a_read_list), ONCE(a_command_cannot_write_them),
	  EACH(a_link_does_not_lead_the_grant_elsewhere, links),
	  ONCE(memory_belongs_to_the_repository),
	  ONCE(a_projects_name_is_spelled_as_claude_code_does),
	  ONCE(the_agents_folder_can_be_moved), ONCE(codex_may_write_its_memories))
