/* sbx audit */
#include "cli/audit/audit.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] =
	"usage: sbx audit [OPTION]... [FILE]\n\n"
	"Lists the records in FILE (- is standard input), or else in the policy's audit log.\n\n"
	"  --denied           only runs with a denial that is not routine, even if they exited 0\n"
	"  --outcome NAME     only that outcome, such as exited, timeout, refused or granted\n"
	"  --level NAME       only that back end\n"
	"  --risk LEVEL       only that risk\n"
	"  --sandbox NAME     only that live sandbox\n"
	"  --command TEXT     only command lines that contain TEXT\n"
	"                     (repeat one of these five to match any of its values)\n"
	"  --since WHEN       only from then on: 90s, 15m, 2h or 7d ago, or\n"
	"                     YYYY-MM-DD[THH:MM[:SS]], in UTC unless +HH:MM or -HH:MM follows\n"
	"  --last N           only the last N that match\n"
	"  --summary          count outcomes, back ends, and the commonest denials and grants\n"
	"  --follow           keep printing records as they are added\n"
	"  --json             print each record, or the summary, as a line of JSON\n";

static const char *const options[] = {
	"denied", "outcome=", "level=",	 "risk=",  "command=", "sandbox=",
	"since=", "last=",    "summary", "follow", NULL};

static int64_t parse_count(const char *text)
{
	if (!*text || text[strspn(text, "0123456789")])
		cli_fail(SBX_EINVAL, "--last %s: expected a number of records", text);
	return strtoll(text, NULL, 10);
}

static const json_t *next_match(const struct audit_filter *filter, struct audit_log *log,
				const char **line)
{
	const json_t *record;

	do
		record = audit_log_next(log, line);
	while (record && !audit_filter_matches(filter, record));
	return record;
}

/* Counts in ever longer tails of the file, so as to hold no records and read little of it. */
static void skip_to_last(const struct audit_filter *filter, struct audit_log *log, int64_t last)
{
	const off_t size = audit_log_size(log), growth = 8;
	off_t tail = 1 << 16, start;
	const char *line;
	int64_t count;

	do {
		start = size > tail ? size - tail : 0;
		tail *= growth;
		audit_log_seek(log, start);
		for (count = 0; next_match(filter, log, &line);)
			count++;
	} while (count < last && start > 0);
	audit_log_seek(log, start);
	while (count > last && next_match(filter, log, &line))
		count--;
}

static void show(const struct audit_filter *filter, struct audit_log *log, int64_t left)
{
	struct audit_summary *summary = cli_find("summary") ? audit_summary_new() : NULL;
	const bool follow = cli_find("follow");
	const json_t *record;
	const char *line;

	do {
		while ((record = next_match(filter, log, &line)) && left-- > 0) {
			if (summary)
				audit_summary_add(summary, record);
			else if (cli.json)
				cli_put_json(line);
			else
				audit_print(record);
			if (follow || ferror(stdout))
				cli_flush();
		}
		cli_flush();
		audit_log_report_skipped(log);
	} while (audit_log_wait(log));
	if (summary)
		audit_summary_finish(summary);
	cli_flush();
}

int audit_main(int argc, char **argv)
{
	/* Options end at the first operand, yet "sbx audit FILE --denied" is natural to type. */
	const bool file_first = argc > 1 && (argv[1][0] != '-' || !argv[1][1]);
	int64_t last = -1; /* negative for all */

	cli_start(argc - file_first, argv + file_first, usage, options);
	struct audit_filter filter = {.options = cli.options, .denied = cli_find("denied")};
	for (const struct cli_option *option = cli.options; option->name; option++)
		if (cli_is(option, "last"))
			last = parse_count(option->argument);
		else if (cli_is(option, "since") &&
			 !audit_filter_set_since(&filter, option->argument))
			cli_fail(SBX_EINVAL,
				 "--since %s: expected an age such as 15m, or "
				 "YYYY-MM-DD[THH:MM[:SS]]",
				 option->argument);

	const char *path = file_first ? argv[1] : cli.operands[0];
	const bool follow = cli_find("follow");
	if (path && cli.operands[!file_first])
		cli_fail(SBX_EINVAL, "%s: expected one file, before or after all the options",
			 cli.operands[!file_first]);
	if (cli_find("summary") && follow)
		cli_fail(SBX_EINVAL, "--summary and --follow cannot be combined");
	if (!path && !(path = sbx_manager_audit_path(cli.manager)))
		cli_fail(SBX_EINVAL, "no log to read: name a file, or a policy with audit set");

	struct audit_log *log = audit_log_open(path, follow);
	if (last >= 0)
		skip_to_last(&filter, log, last);
	/* The log may have grown since the last records were counted. */
	show(&filter, log, last < 0 || follow ? INT64_MAX : last);
	audit_log_close(log);
	return 0;
}
