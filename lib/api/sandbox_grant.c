/* Adding a grant to a live sandbox. */
#include "api/sandbox.h"
#include "api/widening.h"
#include "events/audit.h"
#include "protocol/wire.h"
#include "util/fd.h"

static int send_grant(const sbx_sandbox *sandbox, const char *grant, sbx_error **err)
{
	CLEANUP(widening_clear) struct widening widening = {0};
	CLEANUP(report_clear) struct report answer = {0};
	AUTO_BUF bytes = {0};

	TRY(widening_compile(sandbox->manager, grant, &widening, err));
	if (!wire_encode_fields(widening_fields, &widening, &bytes))
		return error_nomem(err);
	AUTO_FD socket = sandbox_connect(sandbox, err);

	TRY(socket);
	if (!wire_send_fds(socket, FRAME_GRANT, 0, NULL, &bytes))
		return sandbox_fail_to_reach(err);
	return sandbox_receive(socket, &answer, err);
}

SBX_EXPORT int sbx_sandbox_grant(sbx_sandbox *sandbox, const char *grant, sbx_error **err)
{
	sbx_error *error = NULL;

	REQUIRE(sandbox, grant);
	if (send_grant(sandbox, grant, &error) == 0)
		return 0;
	/* The supervisor records the grants that it gives. */
	audit_grant(&sandbox->job->plan, grant, error, NULL);
	return error_pass(error, err);
}
