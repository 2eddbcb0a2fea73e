#include "protocol/widening.h"

#include <sys/param.h>

const struct field widening_fields[] = {
	FIELD(widening, grant, TEXT), FIELD(widening, answer, NUMBER),
	FIELD(widening, rule, LIST),  FIELD(widening, lifts, NUMBER),
	FIELD(widening, git, NUMBER), FIELD(widening, hosts, LIST),
	FIELD(widening, ports, LIST), {0},
};

bool widening_merge(struct widening *widening, const struct widening *more)
{
	widening->lifts |= more->lifts;
	widening->git = MAX(widening->git, more->git);
	return strv_merge(&widening->rule, strv_items(&more->rule));
}

bool widening_is_possible(const char *grant)
{
	return grant && !strings_match(WORDS("network=*", "loopback=*", "devices=*"), grant, 0);
}

void widening_clear(struct widening *widening)
{
	fields_clear(widening_fields, widening);
}
