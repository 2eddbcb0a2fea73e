#include "protocol/widening.h"

const struct field widening_fields[] = {
	FIELD(widening, grant, TEXT),
	FIELD(widening, rule, LIST),
	FIELD(widening, lifts, NUMBER),
	FIELD(widening, git, NUMBER),
	FIELD(widening, hosts, LIST),
	FIELD(widening, ports, LIST),
	{0},
};

void widening_clear(struct widening *widening)
{
	fields_clear(widening_fields, widening);
}
