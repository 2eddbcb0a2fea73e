/* What the helper is sent: a plan's words, by both routes, and the sandboxes that they describe. */
#include "access/rule.h"
#include "fuzz.h"
#include "protocol/wire.h"

static void check_wire(const struct plan *plan)
{
	struct plan again = {0};
	struct buf bytes = {0};

	EXPECT(wire_encode_fields(plan_fields, plan, &bytes));
	EXPECT(wire_decode_fields(&bytes, plan_fields, &again, NULL) == 0);
	EXPECT(fields_equal(plan_fields, plan, &again));
	buf_clear(&bytes);
	plan_clear(&again);
}

static void check_export(const struct plan *plan)
{
	struct plan again = {0};
	struct strv args = {0}, env = {0};

	EXPECT(plan_export(plan, &args, &env));
	EXPECT(plan_import(strv_items(&args), strv_items(&env), &again, NULL) == 0);
	/* These need a control socket, and so do not travel. */
	again.capture = plan->capture;
	again.merge = plan->merge;
	again.pty = plan->pty;
	again.inherit = plan->inherit;
	EXPECT(fields_equal(plan_fields, plan, &again));
	strv_clear(&args);
	strv_clear(&env);
	plan_clear(&again);
}

static void check_rules(const struct plan *plan)
{
	struct plan again = {0};
	struct rule rule, same;

	for (size_t i = 0; i < plan->rule.count; i++) {
		if (!rule_parse(plan->rule.items[i], &rule))
			continue;
		EXPECT(rule.glob_at < (int)strlen(rule.path) && rule_add(&again, &rule));
		EXPECT(rule_parse(again.rule.items[again.rule.count - 1], &same));
		EXPECT(rule.kind == same.kind && rule.source == same.source &&
		       rule.line == same.line && rule.glob_at == same.glob_at &&
		       strcmp(rule.path, same.path) == 0);
	}
	plan_clear(&again);
}

void fuzz_one(char *input, size_t size)
{
	const struct buf bytes = {.data = input, .length = size};
	struct strv words = {0};
	struct plan plan = {0};
	sbx_error *err = NULL;
	int rc;

	fuzz_split(input, size, &words);
	rc = strings_find(strv_items(&words), "--") < 0
		     ? wire_decode_fields(&bytes, plan_fields, &plan, &err)
		     : plan_import(strv_items(&words), strv_items(&words), &plan, &err);
	if (fuzz_succeeded(rc, &err)) {
		check_wire(&plan);
		check_export(&plan);
		check_rules(&plan);
		/* The helper refuses a plan without them. */
		if (plan.workspace && plan.cwd)
			sandbox_describe(&plan);
	}
	plan_clear(&plan);
	strv_clear(&words);
}
