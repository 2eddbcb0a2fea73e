/*
 * Calls that wait for the host's answer. Nothing is held meanwhile: after the answer the call is
 * judged again from the start. The call that raised the question is then made under the answer's
 * grant, but only if it has the flags, and its paths lead to the very places, that the host was
 * asked about.
 */
#include <signal.h>
#include <stdlib.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/tracer/tracer.h"
#include "events/grant.h"
#include "supervisor/grant.h"
#include "util/array.h"
#include "util/clock.h"

enum {
	MOST_WAITING = 4096,
	LOOK_MS = 100
};

struct waiting_call {
	struct seccomp_notif request; /* as it came */
	int listener;
	int64_t question;
	bool is_shown;
	struct seccomp_data unpacked; /* with the arguments that lay in memory, as of openat2() */
	struct strv places;
	struct widening granted; /* by earlier answers, for a call that needs two grants */
	int ticks;		 /* for wait_interruption() */
};

static struct asking *asking(const struct run *run)
{
	return &broker_state(run)->asking;
}

int ask_track_place(struct notification *notif, const struct place *place)
{
	struct strv *places = &asking(notif->run)->places;
	const struct strv *shown = notif->resumed ? &notif->resumed->places : NULL;

	if (!plan_asks(&notif->run->plan))
		return 0;
	if (shown && (places->count >= shown->count ||
		      strcmp(shown->items[places->count], place->path) != 0 ||
		      memcmp(notif->resumed->unpacked.args, notif->request.data.args,
			     sizeof(notif->request.data.args)) != 0)) {
		notif->strayed = notif->cleared = true;
		return ESTALE;
	}
	return strv_add(places, place->path) ? 0 : ENOMEM;
}

bool ask_attempt(struct notification *notif, const char *path, struct attempt *attempt)
{
	const struct asking *state = asking(notif->run);

	/* A call that has strayed is about to be judged anew. */
	if (notif->strayed || !notif_attempt(notif, attempt))
		return false;
	/* The observer reads the path again, and the caller may have changed it in between. */
	if (notif->is_refusable && state->count < MOST_WAITING &&
	    strings_find(strv_items(&state->places), path) >= 0)
		attempt->wait = &notif->wait;
	return true;
}

bool ask_would_wait(struct notification *notif, enum act act, const struct place *place)
{
	const struct rule_tree *tree = &notif->run->tree;
	struct attempt attempt;
	char path[PATH_MAX];

	/* In a folder, some name in it stands for what would be made. */
	if (!plan_asks(&notif->run->plan) || place->path[0] != '/' ||
	    !path_join_into(path, act == ACT_MKDIR ? place->path : "/",
			    act == ACT_MKDIR ? ".new" : place->path) ||
	    !notif_attempt(notif, &attempt))
		return false;
	const struct verdict verdict = access_decide(tree, act, path);
	AUTO_FREE char *grant = grant_for_path(tree, act, path, &verdict, &(int){0});

	return questions_allow(&run_denials(notif->run, &attempt)->questions, grant);
}

static void call_clear(struct waiting_call *call)
{
	strv_clear(&call->places);
	widening_clear(&call->granted);
}

static bool add_call(struct asking *state, struct waiting_call call, size_t at)
{
	struct waiting_call *calls = array_grow(state->calls, state->count, sizeof(call));

	if (!calls)
		return false;
	memmove(calls + at + 1, calls + at, (state->count++ - at) * sizeof(call));
	calls[at] = call;
	state->calls = calls;
	return true;
}

static struct waiting_call take_call(struct asking *state, size_t at)
{
	const struct waiting_call call = state->calls[at];

	memmove(state->calls + at, state->calls + at + 1, (--state->count - at) * sizeof(call));
	return call;
}

int ask_hold(struct notification *notif, const struct seccomp_notif *request, int answer)
{
	struct asking *state = asking(notif->run);
	struct waiting_call call = {*request,
				    notif->listener,
				    notif->wait.question,
				    notif->wait.is_shown,
				    notif->request.data,
				    .places = state->places};

	state->places = (struct strv){0};
	/* A call such as execve() is left to the kernel when its path cannot be followed. */
	if (answer > 0 ? call.question || notif->strayed
		       : answer == ANSWER_CONTINUE && notif->strayed) {
		/* Such a call is repeated along with those that have joined its question. */
		if (notif->strayed)
			call.question = notif->resumed->question;
		if ((!notif->resumed || notif->strayed ||
		     widening_merge(&call.granted, &notif->resumed->granted)) &&
		    add_call(state, call, state->count))
			return ANSWER_GIVEN;
	}
	call_clear(&call);
	return answer;
}

static struct notification notif_of(struct run *run, const struct waiting_call *call)
{
	const struct listener *listener = &linux_state(run)->listener;

	return (struct notification){.run = run,
				     .conditions = listener->conditions,
				     .listener = call->listener,
				     .root = listener->root,
				     .memory = -1,
				     .request = call->request};
}

static void resume(struct notification *notif, int answer)
{
	if (!notif_is_live(notif))
		return;
	tracer_notice(notif);
	listener_resume(notif, answer);
}

/* What the git guard has learned may depend on the rules. */
static void resume_as_granted(void *context)
{
	struct notification *notif = context;

	git_guard_forget(&linux_state(notif->run)->git.guard);
	resume(notif, ANSWER_CONTINUE);
	git_guard_forget(&linux_state(notif->run)->git.guard);
}

static size_t find_call(const struct asking *state, int64_t question, bool only_shown)
{
	size_t at = 0;

	while (at < state->count && (state->calls[at].question != question ||
				     (only_shown && !state->calls[at].is_shown)))
		at++;
	return at;
}

int ask_resume_asker(struct run *run, const struct question *question,
		     const struct widening *answer, sbx_error **err)
{
	struct asking *state = asking(run);
	const size_t at = find_call(state, question->id, true);

	/* The call that asked may have been interrupted, and the others have only joined it. */
	if (at == state->count)
		return 0;
	struct waiting_call call = take_call(state, at);
	struct notification notif = notif_of(run, &call);

	notif.resumed = &call;
	notif.wait.settled = question->denial.grant;
	const int rc = widening_merge(&call.granted, answer)
			       ? grant_during(run, &call.granted, resume_as_granted, &notif, err)
			       : error_nomem(err);

	/* Taking it has left room. */
	if (rc == 0 || !add_call(state, call, at))
		call_clear(&call);
	return rc;
}

void ask_resume(struct run *run, int64_t question)
{
	struct asking *state = asking(run);

	git_guard_forget(&linux_state(run)->git.guard);
	for (size_t at; (at = find_call(state, question, false)) < state->count;) {
		struct waiting_call call = take_call(state, at);
		struct notification notif = notif_of(run, &call);

		resume(&notif, ANSWER_CONTINUE);
		call_clear(&call);
	}
}

int64_t ask_look_due(const struct run *run)
{
	return asking(run)->count ? asking(run)->look_due : CLOCK_NEVER;
}

/* Any other signal waits, as it would for a slow disk, so that the call does not fail by it. */
static uint64_t ending_signals(pid_t task)
{
	const uint64_t harmless = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |
				  SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) |
				  SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU);

	return SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) |
	       ~(harmless | task_signals(task).caught);
}

/* A traced task sleeps on through a signal that is to kill it. */
void ask_look(struct run *run)
{
	struct asking *state = asking(run);
	const int64_t began = state->count ? clock_now() : 0;

	if (!state->count || began < state->look_due)
		return;
	for (size_t at = state->count; at-- > 0;) {
		struct waiting_call *call = &state->calls[at];
		struct notification notif = notif_of(run, call);
		const int answer =
			notif_is_live(&notif)
				? wait_interruption(&notif,
						    ending_signals((pid_t)call->request.pid),
						    &call->ticks)
				: EINTR;

		if (!answer)
			continue;
		call_clear(call);
		take_call(state, at);
		resume(&notif, answer);
	}
	state->look_due = clock_after(LOOK_MS + 10 * (clock_now() - began) / 1000);
}
