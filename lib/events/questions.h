/* Under the key `ask`, a denial that has a grant becomes a question, and its call waits. */
#pragma once

#include "protocol/event.h"

/* What the commands of one sandbox share. */
struct question_history {
	int64_t last_id;
	struct strv refused; /* grants */
};

struct question {
	int64_t id;
	int64_t asked_at;
	struct sbx_denial denial;
};

/* Of one command. */
struct questions {
	struct question_history *history; /* NULL while no host can answer */
	struct question *open;		  /* oldest first */
	size_t count;
};

/* Whether a call that needs that grant, which may be NULL, would wait. */
bool questions_allow(const struct questions *questions, const char *grant);
/* Gives the id of the open question about the denial's grant, which may be a new one, or 0. */
int64_t questions_ask(struct questions *questions, const struct sbx_denial *denial,
		      struct event_queue *events);
/* Whether the open question with that id would look the same if that denial had raised it. */
bool questions_show(const struct questions *questions, int64_t id, const struct sbx_denial *denial);
/* Takes a question off the list. The caller clears its denial. */
struct question questions_take(struct questions *questions, size_t index);
