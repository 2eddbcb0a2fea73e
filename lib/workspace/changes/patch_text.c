/* Comparing lines by Myers's algorithm, in windows so that the time stays linear. */
#include <stdlib.h>
#include <string.h>

#include "workspace/changes/patch.h"

enum {
	CONTEXT = 3,
	MOST_EDITS = 400 /* in one window */
};

struct line {
	const char *text;
	uint32_t length, hash;
	bool is_common;
};

struct side {
	struct line *lines;
	size_t count;
	struct line **candidates; /* the lines that the other side may have too */
	int candidate_count;
};

static void side_clear(struct side *side)
{
	free(side->lines);
	free(side->candidates);
}

static bool split(const struct buf *text, struct side *side)
{
	size_t most = 1;

	for (size_t i = 0; i < text->length; i++)
		most += text->data[i] == '\n';
	side->lines = calloc(most, sizeof(*side->lines));
	side->candidates = calloc(most, sizeof(struct line *));
	if (!side->lines || !side->candidates)
		return false;
	for (size_t at = 0; at < text->length;) {
		struct line *line = &side->lines[side->count++];

		line->text = text->data + at;
		do {
			line->hash = (line->hash ^ (unsigned char)text->data[at]) * 16777619;
			line->length++;
		} while (text->data[at++] != '\n' && at < text->length);
	}
	return true;
}

/* Leaving out what is surely new keeps a large insertion from filling a window. */
static bool find_candidates(struct side *side, const struct side *other)
{
	const size_t size = other->count * 16 + 61;
	AUTO_FREE bool *seen = calloc(size, sizeof(*seen));

	for (size_t i = 0; seen && i < other->count; i++)
		seen[other->lines[i].hash % size] = true;
	for (size_t i = 0; seen && i < side->count; i++)
		if (seen[side->lines[i].hash % size])
			side->candidates[side->candidate_count++] = &side->lines[i];
	return seen;
}

static bool is_equal(const struct line *a, const struct line *b)
{
	return a->hash == b->hash && a->length == b->length &&
	       memcmp(a->text, b->text, a->length) == 0;
}

/* What is left to compare. reach has, for each number of edits and diagonal, the furthest x. */
struct window {
	struct line **a, **b;
	int n, m;
	int *reach;
};

static int *reach(const struct window *w, int edits, int diagonal)
{
	return &w->reach[edits * (edits + 1) / 2 + (diagonal + edits) / 2];
}

/* Where one more edit leads on a diagonal, or -1. *from gets the diagonal that it starts on. */
static int after_edit(const struct window *w, int edits, int k, int *from)
{
	int down = k < edits ? *reach(w, edits - 1, k + 1) : -1;
	int right = k > -edits ? *reach(w, edits - 1, k - 1) : -1;

	down = down >= 0 && down - k <= w->m ? down : -1;
	right = right >= 0 && right < w->n ? right + 1 : -1;
	*from = right > down ? k - 1 : k + 1;
	return right > down ? right : down;
}

/* Marks the common lines on the path that gets furthest, and moves the window past them. */
static void match_window(struct window *w)
{
	int best = -1, best_edits = 0, best_k = 0, from = 0;

	for (int edits = 0; edits <= MOST_EDITS && best < w->n + w->m; edits++)
		for (int k = -edits; k <= edits; k += 2) {
			int x = edits ? after_edit(w, edits, k, &from) : 0;

			while (x >= 0 && x < w->n && x - k < w->m && is_equal(w->a[x], w->b[x - k]))
				x++;
			*reach(w, edits, k) = x;
			if (x >= 0 && 2 * x - k > best) {
				best = 2 * x - k;
				best_edits = edits;
				best_k = k;
			}
		}
	for (int edits = best_edits, k = best_k; edits >= 0; edits--, k = from)
		for (int x = edits ? after_edit(w, edits, k, &from) : 0; x < *reach(w, edits, k);
		     x++)
			w->a[x]->is_common = w->b[x - k]->is_common = true;
	const int x = (best + best_k) / 2, y = x - best_k;
	*w = (struct window){w->a + x, w->b + y, w->n - x, w->m - y, w->reach};
}

static void add_line(struct buf *patch, const char *mark, const struct line *line)
{
	buf_add(patch, mark, 1);
	buf_add(patch, line->text, line->length);
	if (line->text[line->length - 1] != '\n')
		buf_addf(patch, "\n\\ No newline at end of file\n");
}

static bool differs(const struct side *side, size_t at)
{
	return at < side->count && !side->lines[at].is_common;
}

/* From a difference at *i and *j, up to where the sides agree for long. */
static void add_hunk(struct buf *patch, const struct side *a, const struct side *b, size_t *i,
		     size_t *j, struct line_counts *counts)
{
	const size_t lead = *i < CONTEXT || *j < CONTEXT ? (*i < *j ? *i : *j) : CONTEXT;
	size_t x = *i - lead, y = *j - lead, agreed = 0;

	while (agreed <= (size_t)2 * CONTEXT && (*i < a->count || *j < b->count)) {
		const bool in_a = differs(a, *i), in_b = differs(b, *j);

		agreed = in_a || in_b ? 0 : agreed + 1;
		*i += in_a || !in_b;
		*j += in_b || !in_a;
	}
	*i -= agreed > CONTEXT ? agreed - CONTEXT : 0;
	*j -= agreed > CONTEXT ? agreed - CONTEXT : 0;
	buf_addf(patch, "@@ -%zu,%zu +%zu,%zu @@\n", x + (*i > x), *i - x, y + (*j > y), *j - y);
	while (x < *i || y < *j) {
		if (differs(a, x)) {
			add_line(patch, "-", &a->lines[x++]);
			counts->removed++;
		} else if (differs(b, y)) {
			add_line(patch, "+", &b->lines[y++]);
			counts->added++;
		} else {
			add_line(patch, " ", &a->lines[x++]);
			y++;
		}
	}
}

void patch_add_hunks(struct buf *patch, const struct buf *old, const struct buf *new,
		     struct line_counts *counts)
{
	CLEANUP(side_clear) struct side a = {0}, b = {0};
	AUTO_FREE int *table = malloc(sizeof(int) * (MOST_EDITS + 1) * (MOST_EDITS + 2) / 2);

	if (!table || !split(old, &a) || !split(new, &b) || !find_candidates(&a, &b) ||
	    !find_candidates(&b, &a)) {
		patch->failed = true;
		return;
	}
	struct window w = {a.candidates, b.candidates, a.candidate_count, b.candidate_count, table};
	while (w.n && w.m)
		match_window(&w);
	for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
		if (differs(&a, i) || differs(&b, j)) {
			add_hunk(patch, &a, &b, &i, &j, counts);
		} else {
			i++;
			j++;
		}
	}
}
