#include "protocol/status.h"

const struct field status_fields[] = {
	FIELD(sandbox_status, version, TEXT),
	FIELD(sandbox_status, pid, NUMBER),
	FIELD(sandbox_status, started, NUMBER),
	FIELD(sandbox_status, commands, NUMBER),
	FIELD(sandbox_status, background, NUMBER),
	FIELD(sandbox_status, ports, LIST),
	FIELD(sandbox_status, grants, LIST),
	FIELD(sandbox_status, description, LIST),
	{0},
};

void status_clear(struct sandbox_status *status)
{
	fields_clear(status_fields, status);
}

int64_t status_id(const struct sandbox_status *status)
{
	return status->started << 24 ^ status->pid;
}
