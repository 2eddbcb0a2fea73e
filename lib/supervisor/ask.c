#include "supervisor/ask.h"

#include <sys/param.h>

#include "events/audit.h"
#include "supervisor/backend_ops.h"
#include "supervisor/grant.h"
#include "supervisor/proxy.h"
#include "util/clock.h"

static int record(const struct run *run, const struct command *command, struct question *question,
		  const struct widening *answer, sbx_error **err)
{
	static const char *const names[] = {"no", "once", "always"};
	const bool is_yes = answer && answer->answer != SBX_ANSWER_NO;
	struct command_plan plan = command->plan;

	plan.grant =
		(struct strv){(char *[]){is_yes ? answer->grant : question->denial.grant, NULL}, 1};
	return audit_record(
		&(struct audit_entry){&run->plan, &plan, .outcome = "answered",
				      .unapproved = !is_yes, .refused = &question->denial,
				      .answer = answer ? names[answer->answer] : "none"},
		err);
}

/* The call that asked goes first, or its mkdir() would find the granted folder made. */
static int say_yes(struct run *run, const struct question *question, const struct widening *answer,
		   sbx_error **err)
{
	proxy_resume_asker(run, question->id, answer);
	TRY(run->ops->resume_asker(run, question, answer, err));
	return answer->answer == SBX_ANSWER_ALWAYS ? grant_apply(run, answer, err) : 0;
}

/* answer is NULL if none came. */
static void settle(struct run *run, struct command *command, size_t index,
		   const struct widening *answer)
{
	struct questions *questions = &command->denials.questions;
	struct question question = questions_take(questions, index);
	bool is_yes = answer && answer->answer != SBX_ANSWER_NO;
	sbx_error *error = NULL;

	if (record(run, command, &question, answer, &error) < 0 ||
	    (is_yes && say_yes(run, &question, answer, &error) < 0)) {
		if (is_yes)
			audit_grant(&run->plan, answer->grant, error, NULL);
		strv_addf(&command->report.warning, "ask: taken as a no: %s", error->message);
		error_free(error);
		is_yes = false;
	}
	/* Without memory the same question would come again and again. */
	if (!is_yes && questions->history &&
	    !strv_add(&questions->history->refused, question.denial.grant))
		questions->history = NULL;
	run->ops->resume(run, question.id);
	proxy_resume(run, question.id);
	fields_clear(denial_fields, &question.denial);
}

void ask_answer(struct run *run, struct command *command, int64_t id, const struct widening *answer)
{
	const struct questions *questions = &command->denials.questions;
	const bool is_yes =
		answer->answer == SBX_ANSWER_ONCE || answer->answer == SBX_ANSWER_ALWAYS;

	/* ask_serve() then ends the open questions, and no refusal is remembered. */
	if (id == EVERY_QUESTION)
		command->denials.questions.history = NULL;
	for (size_t i = 0; i < questions->count; i++)
		if (questions->open[i].id == id) {
			settle(run, command, i,
			       is_yes && answer->grant ? answer : &(struct widening){0});
			return;
		}
}

static int64_t due_of(const struct run *run, const struct question *question)
{
	const int64_t most_ms = INT64_MAX / 4000;

	return question->asked_at + MIN(run->plan.setting[KEY_ASK_TIMEOUT], most_ms) * 1000;
}

void ask_poll(const struct run *run, const struct command *command, struct polling *polling)
{
	if (command->denials.questions.count)
		polling_wake_by(polling, due_of(run, command->denials.questions.open));
}

/*
 * While questions are open the deadline lies beyond the last of them. Once one has gone unanswered
 * the clock runs on, or a command could outlast any timeout by asking an absent host.
 */
static void move_deadline(const struct run *run, struct command *command)
{
	const struct questions *questions = &command->denials.questions;
	const bool waits = questions->count && !command->was_ignored;
	const int64_t now = clock_now(), was = command->deadline;

	if (command->stage != STAGE_RUNNING || was == CLOCK_NEVER || !(waits || command->time_left))
		return;
	if (!command->time_left)
		command->time_left = MAX(was - now, 1);
	command->deadline = command->time_left +
			    (waits ? due_of(run, &questions->open[questions->count - 1]) : now);
	if (!waits)
		command->time_left = 0;
	/* Init keeps the timeout too. A live sandbox tells it of the nearest deadline by itself. */
	if (command->deadline != was && !command->serial)
		channel_send(command->channel,
			     &(struct message){MESSAGE_BEGUN,
					       .timeout_ms =
						       MAX(command->deadline - now, 0) / 1000 + 1});
}

void ask_serve(struct run *run, struct command *command)
{
	struct questions *questions = &command->denials.questions;

	if (command->over || command->event_requests < 0)
		questions->history = NULL;
	while (questions->count &&
	       (!questions->history || clock_now() >= due_of(run, questions->open))) {
		command->was_ignored = true;
		settle(run, command, 0, NULL);
	}
	move_deadline(run, command);
}
