/* sbx doctor */
#include <string.h>

#include "cli/text.h"

static const char usage[] = "usage: sbx doctor [OPTION]...\n\n"
			    "  --json             print the findings as JSON\n";

static const json_t *cell_of(const json_t *backend, const char *guarantee)
{
	return json_object_get(json_object_get(backend, "guarantees"), guarantee);
}

static const char *cell_text(const json_t *cell)
{
	const char *answer = text_member(cell, "remedy", NULL) ? "no" : "yes";

	return cell ? text_member(cell, "reach", answer) : "-";
}

static void print_table(const json_t *backends, json_t *rows)
{
	const json_t *backend, *unused;
	const char *name;
	size_t i;

	printf("%-18s", "");
	json_array_foreach (backends, i, backend)
		printf(" %9s", text_member(backend, "name", NULL));
	json_object_foreach (rows, name, unused) {
		printf("\n%-18s", name);
		json_array_foreach (backends, i, backend)
			printf(" %9s", cell_text(cell_of(backend, name)));
	}
	puts("\n");
}

/* Neighbours with one remedy share a line. */
static void print_gaps(const json_t *backend, json_t *rows)
{
	const char *name, *pending = text_member(backend, "reason", NULL);
	const json_t *unused;

	if (pending)
		printf("%s", text_member(backend, "name", NULL));
	json_object_foreach (rows, name, unused) {
		const char *remedy = text_member(cell_of(backend, name), "remedy", NULL);

		if (!remedy)
			continue;
		if (pending && strcmp(pending, remedy) == 0) {
			printf(", %s", name);
			continue;
		}
		if (pending)
			printf(": %s\n", pending);
		printf("%s lacks %s", text_member(backend, "name", NULL), name);
		pending = remedy;
	}
	if (pending)
		printf(": %s\n", pending);
}

static void print_changes(json_t *modes)
{
	const json_t *mode;
	const char *name;

	putchar('\n');
	json_object_foreach (modes, name, mode) {
		const char *remedy = text_member(mode, "remedy", NULL);

		cli_say(stdout, "changes: %s is %s%s", name, remedy ? "refused: " : "available",
			remedy ? remedy : "");
	}
}

static void print_findings(const json_t *findings)
{
	const json_t *backends = json_object_get(findings, "backends"), *backend, *nearest;
	const char *name;
	/* The first back end is always there, so it has every row. */
	json_t *rows = json_object_get(json_array_get(backends, 0), "guarantees");
	size_t i;

	printf("libsbx %s, helper %s\n\n", text_member(findings, "version", NULL),
	       text_member(findings, "helper", NULL));
	print_table(backends, rows);
	json_array_foreach (backends, i, backend)
		print_gaps(backend, rows);
	json_array_foreach (backends, i, backend)
		json_object_foreach (json_object_get(backend, "built_in"), name, nearest)
			if (json_is_string(nearest))
				printf("%s, in place of %s: %s\n",
				       text_member(backend, "name", NULL), name,
				       json_string_value(nearest));
	print_changes(json_object_get(findings, "changes"));
	if (text_member(findings, "selected", NULL))
		printf("\nThis policy runs on %s.\n", text_member(findings, "selected", NULL));
	else
		printf("\nThis policy is refused: %s.\n", text_member(findings, "refusal", NULL));
}

int doctor_main(int argc, char **argv)
{
	char *json = NULL;

	cli_start(argc, argv, usage, NULL);
	if (cli.operands[0])
		cli_fail(SBX_EINVAL, "%s: unexpected argument", cli.operands[0]);
	CALL(sbx_doctor_json, cli.manager, &json);
	json_auto_t *findings = cli_need(json_loads(json, 0, NULL));
	if (cli.json) {
		cli_print_json(json);
	} else {
		print_findings(findings);
		sbx_string_free(json);
	}
	return text_member(findings, "selected", NULL) ? 0 : 1;
}
