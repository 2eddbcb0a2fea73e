/* Which records sbx audit shows. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "cli/audit/audit.h"

static bool parse_age(const char *text, double *seconds)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = {{"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {0}};
	char *unit;
	double number = strtod(text, &unit);

	for (size_t i = 0; strspn(text, "0123456789") && units[i].name; i++)
		if (strcmp(unit, units[i].name) == 0) {
			*seconds = number * units[i].seconds;
			return true;
		}
	return false;
}

/* Takes what follows a time, and gives the seconds that it is ahead of UTC. */
static bool parse_zone(const char *text, int *ahead)
{
	struct tm zone = {0};
	const char *rest = *text == '+' || *text == '-' ? strptime(text + 1, "%H:%M", &zone) : NULL;

	*ahead = (*text == '-' ? -60 : 60) * (zone.tm_hour * 60 + zone.tm_min);
	return rest ? !*rest : !*text || strcmp(text, "Z") == 0;
}

static bool parse_time(const char *text, double *seconds)
{
	struct tm utc = {0};
	double fraction = 0;
	char *rest = strptime(text, "%Y-%m-%d", &utc);
	int ahead, day = utc.tm_mday;

	if (rest && (*rest == 'T' || *rest == ' '))
		rest = strptime(rest + 1, "%H:%M", &utc);
	if (rest && *rest == ':')
		rest = strptime(rest + 1, "%S", &utc);
	if (rest && *rest == '.')
		fraction = strtod(rest, &rest);
	if (!rest || !parse_zone(rest, &ahead))
		return false;
	*seconds = (double)(timegm(&utc) - ahead) + fraction;
	/* timegm() moves a day that the month lacks into the next. */
	return utc.tm_mday == day;
}

bool audit_filter_set_since(struct audit_filter *filter, const char *text)
{
	struct timespec now;
	double age;

	filter->has_since = true;
	if (!parse_age(text, &age))
		return parse_time(text, &filter->since);
	clock_gettime(CLOCK_REALTIME, &now);
	filter->since = (double)now.tv_sec + (double)now.tv_nsec / 1e9 - age;
	return true;
}

/* The words are joined by spaces, so that the text may span several. */
static bool command_contains(const json_t *record, const char *text)
{
	char *joined = NULL;
	size_t length, i;
	FILE *out = cli_need(open_memstream(&joined, &length));
	const json_t *word;

	json_array_foreach (json_object_get(record, "command"), i, word)
		if (json_is_string(word) &&
		    fprintf(out, "%s%s", i ? " " : "", json_string_value(word)) < 0)
			cli_need(NULL);
	fclose(out);
	const bool found = strstr(cli_need(joined), text) != NULL;
	free(joined);
	return found;
}

/* Whether the member has a value that an option of that name gives, if any is given. */
static bool matches(const struct cli_option *option, const char *name, const json_t *record,
		    const char *key)
{
	/* Two sandboxes' names may differ only in case. */
	int (*compare)(const char *, const char *) =
		strcmp(name, "sandbox") == 0 ? strcmp : strcasecmp;
	bool wanted = false;

	for (; option->name; option++) {
		if (!cli_is(option, name))
			continue;
		if (key ? compare(text_member(record, key, "-"), option->argument) == 0
			: command_contains(record, option->argument))
			return true;
		wanted = true;
	}
	return !wanted;
}

bool audit_filter_matches(const struct audit_filter *filter, const json_t *record)
{
	double when;

	return (!filter->denied || audit_was_blocked(record)) &&
	       (!filter->has_since ||
		(parse_time(text_member(record, "time", ""), &when) && when >= filter->since)) &&
	       matches(filter->options, "outcome", record, "outcome") &&
	       matches(filter->options, "level", record, "sandbox_level") &&
	       matches(filter->options, "risk", record, "risk") &&
	       matches(filter->options, "sandbox", record, "sandbox") &&
	       matches(filter->options, "command", record, NULL);
}
