/* sbx doctor */
#include <jansson.h>
#include <string.h>

#include "cli/cli.h"

static const char usage[] = "usage: sbx doctor [OPTION]...\n\n"
			    "  --json             print the findings as JSON\n";

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static const json_t *cell_of(const json_t *backend, const char *guarantee)
{
	return json_object_get(json_object_get(backend, "guarantees"), guarantee);
}

static const char *cell_text(const json_t *cell)
{
	if (!cell)
		return "-";
	if (text_at(cell, "reach"))
		return text_at(cell, "reach");
	return text_at(cell, "remedy") ? "no" : "yes";
}

static void print_table(const json_t *backends, json_t *rows)
{
	const json_t *backend, *unused;
	const char *name;
	size_t i;

	printf("%-18s", "");
	json_array_foreach (backends, i, backend)
		printf(" %9s", text_at(backend, "name"));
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
	const char *name, *pending = text_at(backend, "reason");
	const json_t *unused;

	if (pending)
		printf("%s", text_at(backend, "name"));
	json_object_foreach (rows, name, unused) {
		const char *remedy = text_at(cell_of(backend, name), "remedy");

		if (!remedy)
			continue;
		if (pending && strcmp(pending, remedy) == 0) {
			printf(", %s", name);
			continue;
		}
		if (pending)
			printf(": %s\n", pending);
		printf("%s lacks %s", text_at(backend, "name"), name);
		pending = remedy;
	}
	if (pending)
		printf(": %s\n", pending);
}

static void print_builtin(const json_t *backend)
{
	const json_t *nearest;
	const char *name;

	json_object_foreach (json_object_get(backend, "built_in"), name, nearest)
		if (json_is_string(nearest))
			printf("%s, in place of %s: %s\n", text_at(backend, "name"), name,
			       json_string_value(nearest));
}

static void print_findings(const json_t *findings)
{
	const json_t *backends = json_object_get(findings, "backends"), *backend;
	/* The first back end is always there, so it has every row. */
	json_t *rows = json_object_get(json_array_get(backends, 0), "guarantees");
	size_t i;

	printf("libsbx %s, helper %s\n\n", text_at(findings, "version"),
	       text_at(findings, "helper"));
	print_table(backends, rows);
	json_array_foreach (backends, i, backend)
		print_gaps(backend, rows);
	json_array_foreach (backends, i, backend)
		print_builtin(backend);
	if (text_at(findings, "selected"))
		printf("\nThis policy runs on %s.\n", text_at(findings, "selected"));
	else
		printf("\nThis policy is refused: %s.\n", text_at(findings, "refusal"));
}

int doctor_main(int argc, char **argv)
{
	struct cli cli = {.usage = usage};
	sbx_error *err = NULL;
	json_t *findings;
	char *json = NULL;
	int status;

	cli_start(&cli, argc, argv, NULL, NULL, NULL);
	if (cli.operands[0])
		cli_fail(&cli, SBX_EINVAL, "%s: unexpected argument", cli.operands[0]);
	cli_check(&cli, sbx_doctor_json(cli.manager, &json, &err), &err);
	findings = json_loads(json, 0, NULL);
	if (!findings)
		cli_fail(&cli, SBX_ENOMEM, "out of memory");
	if (cli.json) {
		cli_print_json(&cli, json);
	} else {
		print_findings(findings);
		sbx_string_free(json);
	}
	status = text_at(findings, "selected") ? 0 : 1;
	json_decref(findings);
	sbx_manager_free(cli.manager);
	return status;
}
