/* sbx audit */
#include "cli/audit/audit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	OPTION_DENIED = OPTION_OWN,
	OPTION_SINCE,
	OPTION_LAST,
	OPTION_SUMMARY,
	OPTION_FOLLOW,
	OPTION_FIELD
};

static const char usage[] =
	"usage: sbx audit [OPTION]... [FILE]\n\n"
	"Lists the records in FILE (- is standard input), or else in the policy's audit log.\n\n"
	"  --denied           only runs with a denial that is not routine, even if they exited 0\n"
	"  --outcome NAME     only that outcome, such as exited, timeout, refused or error\n"
	"  --level NAME       only that back end\n"
	"  --risk LEVEL       only that risk\n"
	"  --command TEXT     only command lines that contain TEXT\n"
	"                     (repeat one of these four to match any of its values)\n"
	"  --since WHEN       only from then on: 90s, 15m, 2h or 7d ago, or\n"
	"                     YYYY-MM-DD[THH:MM[:SS]], in UTC unless +HH:MM or -HH:MM follows\n"
	"  --last N           only the last N that match\n"
	"  --summary          count outcomes, back ends, and the commonest denials and grants\n"
	"  --follow           keep printing records as they are added\n"
	"  --json             print each record, or the summary, as a line of JSON\n";

static const struct option options[] = {
	{"denied", no_argument, NULL, OPTION_DENIED},
	{"outcome", required_argument, NULL, OPTION_FIELD + AUDIT_OUTCOME},
	{"level", required_argument, NULL, OPTION_FIELD + AUDIT_LEVEL},
	{"risk", required_argument, NULL, OPTION_FIELD + AUDIT_RISK},
	{"command", required_argument, NULL, OPTION_FIELD + AUDIT_COMMAND},
	{"since", required_argument, NULL, OPTION_SINCE},
	{"last", required_argument, NULL, OPTION_LAST},
	{"summary", no_argument, NULL, OPTION_SUMMARY},
	{"follow", no_argument, NULL, OPTION_FOLLOW},
	{0},
};

struct request {
	struct cli cli;
	struct audit_filter filter;
	int64_t last; /* negative for all */
	bool summary;
	bool follow;
};

static int64_t parse_count(const struct cli *cli, const char *text)
{
	if (!*text || text[strspn(text, "0123456789")])
		cli_fail(cli, SBX_EINVAL, "--last %s: expected a number of records", text);
	return strtoll(text, NULL, 10);
}

static void take_option(void *context, int option, const char *argument)
{
	struct request *request = context;
	struct audit_filter *filter = &request->filter;

	if (option >= OPTION_FIELD)
		filter->terms[filter->term_count++] =
			(struct audit_term){(enum audit_field)(option - OPTION_FIELD), argument};
	else if (option == OPTION_DENIED)
		filter->denied = true;
	else if (option == OPTION_LAST)
		request->last = parse_count(&request->cli, argument);
	else if (option == OPTION_SUMMARY)
		request->summary = true;
	else if (option == OPTION_FOLLOW)
		request->follow = true;
	else if (!audit_filter_set_since(filter, argument))
		cli_fail(&request->cli, SBX_EINVAL,
			 "--since %s: expected an age such as 15m, or YYYY-MM-DD[THH:MM[:SS]]",
			 argument);
}

/* Returns the log's path. */
static const char *read_arguments(struct request *request, int argc, char **argv)
{
	struct cli *cli = &request->cli;
	/* Options end at the first operand, yet "sbx audit FILE --denied" is natural to type. */
	bool file_first = argc > 1 && (argv[1][0] != '-' || !argv[1][1]);
	const char *path;

	request->filter.terms = cli_need(cli, calloc(argc, sizeof(*request->filter.terms)));
	cli_start(cli, argc - file_first, argv + file_first, options, take_option, request);
	path = file_first ? argv[1] : cli->operands[0];
	if (path && cli->operands[!file_first])
		cli_fail(cli, SBX_EINVAL, "%s: expected one file, before or after all the options",
			 cli->operands[!file_first]);
	if (request->summary && request->follow)
		cli_fail(cli, SBX_EINVAL, "--summary and --follow cannot be combined");
	if (!path && !(path = sbx_manager_audit_path(cli->manager)))
		cli_fail(cli, SBX_EINVAL,
			 "no log to read: name a file, or a policy with audit set");
	return path;
}

static const json_t *next_match(const struct request *request, struct audit_log *log,
				const char **line)
{
	const json_t *record;

	do
		record = audit_log_next(log, line);
	while (record && !audit_filter_matches(&request->cli, &request->filter, record));
	return record;
}

/* Counts in ever longer tails of the file, so as to hold no records and read little of it. */
static void skip_to_last(const struct request *request, struct audit_log *log)
{
	enum {
		FIRST_TAIL = 1 << 16,
		GROWTH = 8
	};
	off_t size = audit_log_size(log), tail = FIRST_TAIL, start;
	const char *line;
	int64_t count;

	do {
		start = size > tail ? size - tail : 0;
		tail *= GROWTH;
		audit_log_seek(log, start);
		for (count = 0; next_match(request, log, &line);)
			count++;
	} while (count < request->last && start > 0);
	audit_log_seek(log, start);
	while (count > request->last && next_match(request, log, &line))
		count--;
}

static void check_output(const struct cli *cli, bool flush)
{
	if (ferror(stdout) || (flush && fflush(stdout) != 0))
		cli_fail(cli, SBX_ESYSTEM, "cannot write the output: %s", strerror(errno));
}

static void show(const struct request *request, struct audit_log *log)
{
	const struct cli *cli = &request->cli;
	struct audit_summary *summary = request->summary ? audit_summary_new(cli) : NULL;
	/* The log may have grown since the last ones were counted. */
	int64_t left = request->last < 0 || request->follow ? INT64_MAX : request->last;
	const json_t *record;
	const char *line;

	do {
		while ((record = next_match(request, log, &line)) && left-- > 0) {
			if (summary)
				audit_summary_add(summary, record);
			else if (cli->json)
				audit_print_json(line);
			else
				audit_print(record);
			check_output(cli, request->follow);
		}
		check_output(cli, true);
		audit_log_report_skipped(log);
	} while (audit_log_wait(log));
	if (summary)
		audit_summary_finish(summary);
	check_output(cli, true);
}

int audit_main(int argc, char **argv)
{
	struct request request = {.cli = {.usage = usage}, .last = -1};
	const char *path = read_arguments(&request, argc, argv);
	struct audit_log *log = audit_log_open(&request.cli, path, request.follow);

	if (request.last >= 0)
		skip_to_last(&request, log);
	show(&request, log);
	audit_log_close(log);
	free(request.filter.terms);
	sbx_manager_free(request.cli.manager);
	return 0;
}
