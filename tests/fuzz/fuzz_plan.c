/* What the helper is sent: a plan's words, by both routes, and the sandboxes that they describe. */
#include "access/rule.h"
#include "fuzz.h"
#include "protocol/plan.h"
#include "protocol/wire.h"

static void check_wire(const struct sandbox_plan *plan)
{
	struct sandbox_plan again = {0};
	struct buf bytes = {0};

	EXPECT(wire_encode_fields(sandbox_plan_fields, plan, &bytes));
	EXPECT(wire_decode_fields(&bytes, sandbox_plan_fields, &again, NULL) == 0);
	EXPECT(fields_equal(sandbox_plan_fields, plan, &again));
	buf_clear(&bytes);
	plan_clear(&again);
}

static void check_export(const struct sandbox_plan *plan, const struct command_plan *command)
{
	struct sandbox_plan again = {0};
	struct command_plan same = {0};
	struct strv args = {0}, env = {0};

	EXPECT(plan_export(plan, command, &args, &env));
	EXPECT(plan_import(strv_items(&args), strv_items(&env), &again, &same, NULL) == 0);
	/* These need a control socket, and so do not travel. */
	same.capture = command->capture;
	same.merge = command->merge;
	same.pty = command->pty;
	same.inherit = command->inherit;
	EXPECT(fields_equal(sandbox_plan_fields, plan, &again));
	EXPECT(fields_equal(command_plan_fields, command, &same));
	command_plan_clear(&same);
	strv_clear(&args);
	strv_clear(&env);
	plan_clear(&again);
}

static void check_rules(const struct sandbox_plan *plan)
{
	struct sandbox_plan again = {0};
	struct rule rule, same;

	for (size_t i = 0; i < plan->access.rule.count; i++) {
		if (!rule_parse(plan->access.rule.items[i], &rule))
			continue;
		EXPECT(rule.glob_at < (int)strlen(rule.path) && rule_add(&again.access, &rule));
		EXPECT(rule_parse(again.access.rule.items[again.access.rule.count - 1], &same));
		EXPECT(rule.kind == same.kind && rule.source == same.source &&
		       rule.line == same.line && rule.glob_at == same.glob_at &&
		       strcmp(rule.path, same.path) == 0);
	}
	plan_clear(&again);
}

void fuzz_one(char *input, size_t size)
{
	struct strv words = {0};
	struct sandbox_plan plan = {0};
	struct command_plan command = {0};
	sbx_error *err = NULL;
	int rc = 0;

	fuzz_split(input, size, &words);
	if (strings_find(strv_items(&words), "--") >= 0)
		rc = plan_import(strv_items(&words), strv_items(&words), &plan, &command, &err);
	else
		for (size_t i = 0; rc == 0 && i < words.count; i++)
			rc = plan_decode_word(words.items[i], &plan, &command, &err);
	if (fuzz_succeeded(rc, &err)) {
		check_wire(&plan);
		check_export(&plan, &command);
		check_rules(&plan);
		/* The helper refuses a plan without them. */
		if (plan.access.workspace && command.cwd)
			sandbox_describe(&plan, &command);
	}
	plan_clear(&plan);
	command_plan_clear(&command);
	strv_clear(&words);
}
