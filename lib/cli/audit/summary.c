/* sbx audit --summary: counting, in bounded memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/audit/audit.h"

enum {
	MOST_NAMES = 2048,
	LONGEST_NAME = 8192,
	COMMONEST = 10
};

enum section {
	OUTCOMES,
	LEVELS,
	SANDBOXES,
	DENIALS,
	SUGGESTED,
	APPROVED,
	ANSWERS,
	SECTIONS
};

static const struct {
	const char *key, *title;
	size_t most_shown;
} sections[SECTIONS] = {
	[OUTCOMES] = {"outcomes", "Outcomes", MOST_NAMES},
	[LEVELS] = {"levels", "Back ends", MOST_NAMES},
	[SANDBOXES] = {"sandboxes", "Busiest live sandboxes", COMMONEST},
	[DENIALS] = {"denials", "Commonest denials", COMMONEST},
	[SUGGESTED] = {"grants", "Commonest grants suggested", COMMONEST},
	[APPROVED] = {"approved", "Commonest grants approved", COMMONEST},
	[ANSWERS] = {"answers", "Answers to questions", MOST_NAMES},
};

struct entry {
	char *name;
	int64_t count; /* of records */
	int64_t credit;
	int64_t last_record;
};

struct tally {
	struct entry entries[MOST_NAMES];
	size_t used;
	json_t *places; /* from a name to its index */
};

struct audit_summary {
	int64_t seen, records, denied; /* the last two leave the answers out */
	bool approximate;
	struct tally tallies[SECTIONS];
};

struct audit_summary *audit_summary_new(void)
{
	struct audit_summary *summary = cli_need(calloc(1, sizeof(*summary)));

	for (int i = 0; i < SECTIONS; i++)
		summary->tallies[i].places = cli_need(json_object());
	return summary;
}

static void put(json_t *object, const char *key, json_t *value)
{
	cli_need(json_object_set_new(object, key, value) == 0 ? object : NULL);
}

static void append(struct tally *tally, struct entry entry)
{
	put(tally->places, entry.name, json_integer((json_int_t)tally->used));
	tally->entries[tally->used++] = entry;
}

/* By Misra and Gries, a name that makes up more than one in MOST_NAMES is sure to remain. */
static void drop_rare(struct tally *tally)
{
	size_t used = tally->used;

	json_object_clear(tally->places);
	tally->used = 0;
	for (size_t i = 0; i < used; i++) {
		if (--tally->entries[i].credit > 0)
			append(tally, tally->entries[i]);
		else
			free(tally->entries[i].name);
	}
}

/* A name counts once in a record. */
static void count(struct audit_summary *summary, enum section section, const char *name)
{
	struct tally *tally = &summary->tallies[section];

	if (!name)
		return;
	const json_t *place = json_object_get(tally->places, name);
	if (place) {
		struct entry *entry = &tally->entries[json_integer_value(place)];
		bool first = entry->last_record != summary->seen;

		entry->count += first;
		entry->credit += first;
		entry->last_record = summary->seen;
	} else if (strlen(name) > LONGEST_NAME) {
		summary->approximate = true;
	} else if (tally->used == MOST_NAMES) {
		summary->approximate = true;
		drop_rare(tally);
	} else {
		append(tally, (struct entry){cli_need(strdup(name)), 1, 1, summary->seen});
	}
}

void audit_summary_add(struct audit_summary *summary, const json_t *record)
{
	const json_t *escalation = json_object_get(record, "escalation"), *item;
	size_t i;

	summary->seen++;
	if (audit_flag(escalation, "approved"))
		json_array_foreach (json_object_get(escalation, "grants"), i, item)
			count(summary, APPROVED, json_string_value(item));
	if (audit_is_answer(record)) {
		count(summary, ANSWERS, text_member(record, "answer", "-"));
		return;
	}
	summary->records++;
	summary->denied += audit_was_blocked(record);
	count(summary, OUTCOMES, text_member(record, "outcome", "-"));
	count(summary, LEVELS, text_member(record, "sandbox_level", "-"));
	count(summary, SANDBOXES, text_member(record, "sandbox", NULL));
	json_array_foreach (json_object_get(record, "denials"), i, item) {
		if (audit_flag(item, "routine"))
			continue;
		AUTO_TEXT *name = text_format("%s %s", text_member(item, "op", "-"),
					      text_member(item, "target", "-"));
		count(summary, DENIALS, name);
		count(summary, SUGGESTED, text_member(item, "grant", NULL));
	}
}

static int commonest_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return strcmp(a->name, b->name);
}

static size_t shown(const struct audit_summary *summary, int section)
{
	size_t used = summary->tallies[section].used;

	return used < sections[section].most_shown ? used : sections[section].most_shown;
}

static void print_text(const struct audit_summary *summary)
{
	printf("%" PRId64 " record%s, %" PRId64 " with denials\n", summary->records,
	       summary->records == 1 ? "" : "s", summary->denied);
	for (int i = 0; i < SECTIONS; i++) {
		const struct entry *entries = summary->tallies[i].entries;

		if (shown(summary, i))
			printf("\n%s:\n", sections[i].title);
		for (size_t j = 0; j < shown(summary, i); j++)
			cli_say(stdout, "%8" PRId64 "  %s", entries[j].count, entries[j].name);
	}
	if (summary->approximate)
		puts("\nThere were too many names to keep them all, so some counts may be low.");
}

static void print_json(const struct audit_summary *summary)
{
	json_auto_t *object = cli_need(
		json_pack("{s:I,s:I,s:b}", "records", (json_int_t)summary->records, "denied",
			  (json_int_t)summary->denied, "approximate", summary->approximate));

	for (int i = 0; i < SECTIONS; i++) {
		const struct entry *entries = summary->tallies[i].entries;
		json_t *counts = json_object();

		put(object, sections[i].key, counts);
		for (size_t j = 0; j < shown(summary, i); j++)
			put(counts, entries[j].name, json_integer(entries[j].count));
	}
	AUTO_TEXT *text = cli_need(json_dumps(object, 0));
	cli_put_json(text);
}

void audit_summary_finish(struct audit_summary *summary)
{
	struct tally *tallies = summary->tallies;

	for (int i = 0; i < SECTIONS; i++)
		qsort(tallies[i].entries, tallies[i].used, sizeof(struct entry), commonest_first);
	if (cli.json)
		print_json(summary);
	else
		print_text(summary);
	for (int i = 0; i < SECTIONS; i++) {
		for (size_t j = 0; j < tallies[i].used; j++)
			free(tallies[i].entries[j].name);
		json_decref(tallies[i].places);
	}
	free(summary);
}
