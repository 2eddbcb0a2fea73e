#include "events/questions.h"

#include <stdlib.h>

#include "protocol/report.h"
#include "protocol/widening.h"
#include "util/array.h"
#include "util/clock.h"

enum {
	MOST_OPEN = 64,
	MOST_REFUSED = 1024 /* then nothing more is asked */
};

bool questions_allow(const struct questions *questions, const char *grant)
{
	const struct question_history *history = questions->history;

	return history && widening_is_possible(grant) && history->refused.count < MOST_REFUSED &&
	       strings_find(strv_items(&history->refused), grant) < 0;
}

int64_t questions_ask(struct questions *questions, const struct sbx_denial *denial,
		      struct event_queue *events)
{
	if (!questions_allow(questions, denial->grant))
		return 0;
	for (size_t i = 0; i < questions->count; i++)
		if (strcmp(questions->open[i].denial.grant, denial->grant) == 0)
			return questions->open[i].id;
	struct question *open =
		questions->count < MOST_OPEN
			? array_grow(questions->open, questions->count, sizeof(*open))
			: NULL;

	if (!open)
		return 0;
	questions->open = open;
	open += questions->count;
	*open = (struct question){++questions->history->last_id, .asked_at = clock_now()};
	if (!fields_copy(denial_fields, denial, &open->denial)) {
		fields_clear(denial_fields, &open->denial);
		return 0;
	}
	questions->count++;
	event_queue_add(events, &(struct sbx_event){SBX_EVENT_ASK, *denial, .id = open->id});
	return open->id;
}

bool questions_show(const struct questions *questions, int64_t id, const struct sbx_denial *denial)
{
	for (size_t i = 0; i < questions->count; i++) {
		const struct sbx_denial *shown = &questions->open[i].denial;

		if (questions->open[i].id == id)
			return shown->op == denial->op &&
			       strcmp(shown->target, denial->target) == 0 &&
			       strings_equal(shown->program, denial->program);
	}
	return false;
}

struct question questions_take(struct questions *questions, size_t index)
{
	struct question *open = questions->open;
	const struct question taken = open[index];

	memmove(open + index, open + index + 1, (--questions->count - index) * sizeof(*open));
	if (!questions->count) {
		free(open);
		questions->open = NULL;
	}
	return taken;
}
