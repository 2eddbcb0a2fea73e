/* The tools of Claude Code and Codex. No field shows that a tool is harmless, so names decide. */
#include <fnmatch.h>
#include <string.h>

#include "cli/hook/hook.h"

static const struct tool tools[] = {
	{"Bash", TOOL_SHELL, "command", NULL},
	{"Monitor", TOOL_MONITOR, "command", NULL},
	{"Read", TOOL_READ, "file_path", NULL},
	{"Write", TOOL_WRITE, "file_path", NULL},
	{"Edit", TOOL_WRITE, "file_path", NULL},
	{"MultiEdit", TOOL_WRITE, "file_path", NULL},
	{"NotebookRead", TOOL_READ, "notebook_path", NULL},
	{"NotebookEdit", TOOL_WRITE, "notebook_path", NULL},
	{"LSP", TOOL_READ, "filePath", NULL},
	{"Glob", TOOL_SEARCH, "path", "pattern"},
	{"Grep", TOOL_SEARCH, "path", NULL},
	{"LS", TOOL_SEARCH, "path", NULL},
	{"WebFetch", TOOL_FETCH, "url", NULL},
	{"Workflow", TOOL_WORKFLOW, "scriptPath", NULL},
	{"apply_patch", TOOL_PATCH, "command", NULL},
	{"view_image", TOOL_READ, "path", NULL},
	{0},
};

/* These act on the conversation, or start work whose own calls come to the hook. */
static const char *const harmless[] = {
	/* Claude Code */
	"Agent", "AskUserQuestion", "BashOutput", "CronCreate", "CronDelete", "CronList",
	"EndConversation", "EnterPlanMode", "ExitPlanMode", "KillShell", "ListAgents",
	"ListMcpResourcesTool", "PushNotification", "ReportFindings", "ScheduleWakeup",
	"SendMessage", "Skill", "StructuredOutput", "SubagentHandback", "Task", "TaskCreate",
	"TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch",
	"WaitForMcpServers", "WebSearch",
	/* Codex, which puts a tool's namespace before its name with nothing between */
	"close_agent", "collaboration*", "create_goal", "get_goal", "list_mcp_resource_templates",
	"list_mcp_resources", "memoriesadd_ad_hoc_note", "multi_agent_v1*", "request_permissions",
	"request_user_input", "resume_agent", "send_input", "spawn_agent", "tool_search",
	"update_goal", "update_plan", "wait_agent"};

const struct tool *hook_find_tool(const char *name)
{
	for (const struct tool *tool = tools; tool->name; tool++)
		if (strcmp(tool->name, name) == 0)
			return tool;
	/* PowerShell would act on "trap" and "#requires" in the copy that hook_wrap() appends. */
	if (strcmp(name, "PowerShell") == 0)
		cli_fail(
			SBX_EINVAL,
			"PowerShell: this tool cannot be confined; use Bash, which can start pwsh");
	for (size_t i = 0; i < sizeof(harmless) / sizeof(*harmless); i++)
		if (fnmatch(harmless[i], name, 0) == 0)
			return NULL;
	for (const struct cli_option *option = cli.options; option->name; option++)
		if (cli_is(option, "pass") && fnmatch(option->argument, name, 0) == 0)
			return NULL;
	cli_fail(SBX_EINVAL,
		 "%.100s: cannot tell what this tool does; the user can let it run "
		 "unconfined by giving its name to sbx hook --pass",
		 name);
}
