/* A verdict is the policy's answer. It also says so where no sandbox will back that answer. */
#include "api/check.h"

static int64_t guarantees_behind(sbx_op op)
{
	switch (op) {
	case SBX_OP_WRITE:
		return BIT(GUARANTEE_WRITE) | BIT(GUARANTEE_PROTECT);
	case SBX_OP_EXEC:
		return BIT(GUARANTEE_READ) | BIT(GUARANTEE_COMMANDS);
	case SBX_OP_NETWORK:
		return BIT(GUARANTEE_NETWORK);
	case SBX_OP_SOCKET:
		return BIT(GUARANTEE_SOCKETS);
	default:
		return BIT(GUARANTEE_READ);
	}
}

int verdict_note_unenforced(sbx_manager *manager, sbx_verdict *verdict, sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	const struct needs needs = policy_needs(policy);
	const int64_t wanted = guarantees_behind(verdict->op) & needs.all;
	struct selection selection = {0};
	sbx_error *error = NULL;
	int rc;

	/* Otherwise the rule holds or no command starts, and the host need not be probed. */
	if (verdict->allowed || (check_confines(policy) && !(wanted & needs.waived) &&
				 !(verdict->op == SBX_OP_SOCKET && policy_names_container(policy))))
		return 0;
	rc = select_backend(manager, NULL, false, &selection, &error);
	if (rc < 0 && rc != SBX_EUNSUPPORTED)
		return error_pass(error, err);
	error_free(error);
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (wanted & ~selection.gives & BIT(i))
			buf_addf(&verdict->rule, "; not enforced here: %s lacks %s",
				 sbx_backend_name(selection.backend), guarantee_names[i]);
	return 0;
}
