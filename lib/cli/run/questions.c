/* The queue of questions, and who answers them. */
#include "cli/run/questions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct entry {
	sbx_event *event;
	char *json;
	bool is_put, is_over;
	struct entry *next;
};

static struct question_hooks hooks;
static const struct answerer *answerer;
static struct entry *queue;
/* From a suggested grant to the one that was given, or to null for a no. It outlasts a rerun. */
static json_t *settled;
static json_t *agreed;

void waiting_add(struct waiting *waiting, int fd, short events)
{
	waiting->polled[waiting->count++] = (struct pollfd){fd, events, 0};
}

void waiting_limit(struct waiting *waiting, int64_t milliseconds)
{
	if (waiting->timeout < 0 || milliseconds < waiting->timeout)
		waiting->timeout = milliseconds < 0 ? 0 : (int)milliseconds;
}

void waiting_wait(struct waiting *waiting)
{
	if (poll(waiting->polled, waiting->count, waiting->timeout) < 0 && errno != EINTR)
		cli_fail(SBX_ESYSTEM, "cannot wait: %s", strerror(errno));
}

int64_t waiting_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void questions_hook(const struct question_hooks *given)
{
	hooks = *given;
}

void questions_open(void)
{
	if (cli_find("ask") && cli_find("approver"))
		cli_fail(SBX_EINVAL, "give either --ask or --approver");
	if (cli_find("ask") && !cli_find("dry-run"))
		answerer = prompt_open();
	if (cli_find("approver"))
		answerer = approver_open(cli_find("approver")->argument);
}

bool questions_are_answered(void)
{
	return answerer || hooks.answer;
}

static bool is_same(const sbx_denial *a, const sbx_denial *b)
{
	return sbx_denial_op(a) == sbx_denial_op(b) &&
	       strcmp(sbx_denial_target(a), sbx_denial_target(b)) == 0;
}

void questions_take(sbx_event *event)
{
	const bool asks = sbx_event_type(event) == SBX_EVENT_ASK;
	const sbx_denial *refused = asks ? NULL : sbx_event_denial(event);
	struct entry **end = &queue;

	/* A question whose time has run out comes back as a denial. */
	for (; *end; end = &(*end)->next)
		if (refused && !sbx_denial_routine(refused) &&
		    is_same(refused, sbx_event_denial((*end)->event)))
			(*end)->is_over = true;
	if (!asks || !questions_are_answered()) {
		sbx_event_free(event);
		return;
	}
	*end = cli_need(calloc(1, sizeof(**end)));
	(*end)->event = event;
	CALL(sbx_event_json, event, &(*end)->json);
}

static void conclude(const struct question *question, const struct answer *answer)
{
	const char *suggested = sbx_denial_grant(question->denial);
	json_auto_t *given =
		answer->kind == SBX_ANSWER_NO
			? json_null()
			: json_string_nocheck(answer->grant ? answer->grant : suggested);

	if (!settled) {
		settled = cli_need(json_object());
		agreed = cli_need(json_array());
	}
	if (answer->kind != SBX_ANSWER_NO)
		json_array_append(agreed, given);
	if (answer->kind != SBX_ANSWER_ONCE || question->is_rerun)
		json_object_set_nocheck(settled, suggested, given);
	if (hooks.hear)
		hooks.hear(question, answer);
}

/* Gives false if the answerer has to be asked. */
static bool answer_at_once(const struct question *question, struct answer *answer)
{
	const json_t *earlier = json_object_get(settled, sbx_denial_grant(question->denial));

	if (json_is_string(earlier) && !question->is_rerun)
		*answer = (struct answer){SBX_ANSWER_ALWAYS,
					  text_format("%s", json_string_value(earlier))};
	if (earlier)
		return true;
	if (!(hooks.answer && hooks.answer(question, answer)))
		return !answerer;
	conclude(question, answer);
	return true;
}

static void drop_first(void)
{
	struct entry *first = queue;

	if (first->is_put)
		answerer->end();
	queue = first->next;
	sbx_string_free(first->json);
	sbx_event_free(first->event);
	free(first);
}

/* An answer that fails becomes a no. */
static void send_answer(sbx_process *process, int64_t id, struct answer *answer)
{
	sbx_error *error = NULL;

	if (sbx_process_answer(process, id, answer->kind, answer->grant, &error) == 0)
		return;
	cli_say(stderr, "sbx: warning: the answer is taken as a no: %s", sbx_error_message(error));
	sbx_error_free(error);
	free(answer->grant);
	*answer = (struct answer){SBX_ANSWER_NO, NULL};
}

void questions_serve(sbx_process *process, struct waiting *waiting)
{
	while (queue) {
		const struct question question = {sbx_event_denial(queue->event), queue->json,
						  false};
		struct answer answer = {SBX_ANSWER_NO, NULL};

		if (!queue->is_over && !queue->is_put && !answer_at_once(&question, &answer)) {
			answerer->begin(&question);
			queue->is_put = true;
		}
		if (queue->is_put && !queue->is_over && !answerer->step(&answer, waiting))
			return;
		send_answer(process, sbx_event_id(queue->event), &answer);
		if (queue->is_put || queue->is_over)
			conclude(&question, &answer);
		free(answer.grant);
		drop_first();
	}
}

const json_t *questions_agreed(void)
{
	return agreed;
}

void questions_drop(void)
{
	while (queue)
		drop_first();
}

struct answer questions_put(const struct question *question)
{
	struct answer answer = {SBX_ANSWER_NO, NULL};

	if (answer_at_once(question, &answer))
		return answer;
	answerer->begin(question);
	for (;;) {
		struct waiting waiting = {.timeout = -1};

		if (answerer->step(&answer, &waiting))
			break;
		waiting_wait(&waiting);
	}
	answerer->end();
	conclude(question, &answer);
	return answer;
}
