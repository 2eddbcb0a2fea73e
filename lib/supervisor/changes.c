#include "supervisor/changes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "access/decide.h"
#include "supervisor/storage.h"
#include "util/clock.h"
#include "util/folder.h"
#include "util/path.h"
#include "workspace/changes/upper.h"

enum {
	BUSY_MS = 100,
	MOST_UNKEPT = 5 /* warnings for one command */
};

/* Sets that a command could choose would let it write wherever they are undone. */
static int locate_state(const struct run *run, struct resolved *state, sbx_error **err)
{
	const struct access_plan *plan = &run->plan.access;
	AUTO_STRV links = {0};
	struct resolved workspace;

	if (!plan->state)
		return error_set(err, SBX_EPOLICY,
				 "changes: there is no folder for state; set the key `state`");
	if ((errno = resolve("/", plan->workspace, NULL, &workspace)) ||
	    (errno = resolve("/", plan->state, &(struct resolve_options){.links = &links}, state)))
		return error_errno(err, SBX_ESETUP, "changes: cannot use %s", plan->state);
	for (const char *const *link = strv_items(&links); *link; link++) {
		const struct node *node = run->tree.count ? tree_find(&run->tree, *link) : NULL;

		if (path_within(*link, workspace.path) ||
		    (node && node->stated.writable && !node->tmp))
			return error_set(
				err, SBX_EPOLICY,
				"changes: %s lies behind a link that a command could have planted",
				plan->state);
	}
	return 0;
}

int changes_prepare(struct run *run, sbx_error **err)
{
	struct resolved state;
	char root[PATH_MAX];

	if (!run->plan.setting[KEY_CHANGES])
		return 0;
	TRY(locate_state(run, &state, err));
	if (!path_join_into(root, state.path, CHANGES_ROOT) || !folder_make(root, S_IRWXU))
		return error_errno(err, SBX_ESETUP, "changes: cannot make a folder in %s",
				   run->plan.access.state);
	return (run->changes_state = strdup(state.path)) ? 0 : error_nomem(err);
}

int changes_check(const struct run *run, sbx_error **err)
{
	struct resolved state;
	char root[PATH_MAX];

	if (!run->changes_state)
		return 0;
	if (path_join_into(root, run->changes_state, CHANGES_ROOT) &&
	    !tree_replaces(&run->tree, root) && access_decide(&run->tree, ACT_WRITE, root).allowed)
		return error_set(
			err, SBX_EPOLICY,
			"changes: the policy lets the command write %s, where they are kept", root);
	return locate_state(run, &state, err);
}

struct recorder *changes_recorder(struct run *run, struct command *command)
{
	if (run_is_staged(run))
		command = &run->command;
	const bool is_shared = plan_is_live(&run->plan) && !command->serial;
	const char *shared = run_is_staged(run) ? "(live sandbox)" : CHANGES_BACKGROUND;
	AUTO_BUF label = {0};

	if (command->recorder)
		return command->recorder;
	for (const char *const *word = strv_items(&command->plan.arg); *word; word++)
		buf_addf(&label, "%s%s", label.length ? " " : "", *word);
	return command->recorder =
		       recorder_new(run->changes_state, run->tree.workspace, run_is_staged(run),
				    is_shared ? shared : buf_text(&label));
}

bool changes_say_busy(struct run *run)
{
	if (clock_now() < run->busy_due)
		return false;
	run->busy_due = clock_after(BUSY_MS);
	if (!run->command.over)
		channel_send(run->command.channel, &(struct message){.type = MESSAGE_BUSY});
	return true;
}

bool changes_are_too_late(const struct run *run, const struct command *command)
{
	struct frame frame;

	if (clock_now() >= command->deadline)
		return true;
	/* The first command of a live sandbox has its owner's connection, for other frames. */
	if (plan_is_live(&run->plan) && !command->serial)
		return false;
	const ssize_t got = recv(command->control, &frame, sizeof(frame), MSG_PEEK | MSG_DONTWAIT);

	return got == 0 ||
	       (got == sizeof(frame) && (frame.type == FRAME_CANCEL ||
					 (frame.type == FRAME_SIGNAL && frame.value == SIGKILL)));
}

static bool goes_on_to_the_end(void *run)
{
	changes_say_busy(run);
	return true;
}

void changes_warn_unkept(const struct run *run, struct command *command, const char *path,
			 int cause)
{
	char text[2 * PATH_MAX + 256];

	if (command->unkept_count++ >= MOST_UNKEPT)
		return;
	snprintf(text, sizeof(text),
		 "changes: a change to %s was refused, since what undoes it cannot be kept in %s: "
		 "%s",
		 path, run->changes_state, strerror(cause));
	/* The command chose the name, and a warning may reach a terminal. */
	for (char *at = text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\177')
			*at = '?';
	command_warn(command, text);
}

static void report_changes(struct run *run, struct command *command, bool ends)
{
	struct recorder *recorder = ends ? command->recorder : run->command.recorder;
	struct report *report = &command->report;
	struct change_list list = {0};
	char text[256];

	if (command->unkept_count > MOST_UNKEPT) {
		snprintf(text, sizeof(text), "changes: %zu more were refused for such a reason",
			 command->unkept_count - MOST_UNKEPT);
		command_warn(command, text);
	}
	command->unkept_count = 0;
	if (!recorder)
		return;
	recorder_set_progress(recorder, (struct progress){goes_on_to_the_end, run});
	/* The umask may be the command's. */
	const mode_t lent = umask(S_IRWXG | S_IRWXO);

	if (!(!ends		   ? upper_list(recorder, &list)
	      : run_is_staged(run) ? upper_close(recorder, &list)
				   : recorder_close(recorder, &list)) ||
	    (list.id[0] && !(report->changes_id = strdup(list.id)))) {
		snprintf(text, sizeof(text),
			 "changes: cannot list them: %s; `sbx changes list` has the set",
			 strerror(errno));
		command_warn(command, text);
		strv_clear(&list.changes);
	}
	report->change = list.changes;
	if (ends) {
		recorder_free(recorder);
		command->recorder = NULL;
	}
	if (ends && list.id[0])
		storage_sweep_changes(run);
	umask(lent);
}

void changes_end(struct run *run, struct command *command)
{
	report_changes(run, command, true);
}

void changes_conclude(struct run *run, struct command *command)
{
	if (!run_is_staged(run) || command->serial)
		report_changes(run, command, !run_is_staged(run));
}
