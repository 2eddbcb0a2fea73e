/* SPDX-License-Identifier: MIT */
/* The endings that a trial may have, whichever way its races went. */
#include <signal.h>
#include <stdio.h>

#include "soak.h"

static bool may_end_so(const struct trial *t, sbx_outcome outcome)
{
	switch (outcome) {
	case SBX_OUTCOME_EXITED:
		return sbx_result_exit_code(t->result) >= 0;
	case SBX_OUTCOME_SIGNALED:
		return t->signal && sbx_result_signal(t->result) == t->signal;
	case SBX_OUTCOME_TIMEOUT:
		return t->timeout_ms && sbx_result_wall_ms(t->result) >= t->timeout_ms;
	case SBX_OUTCOME_CANCELLED:
		return t->interference == CANCEL || t->interference == STOP_AND_CANCEL;
	default:
		return false;
	}
}

/* A timeout or a cancel may come just as the command exits, or dies of the host's signal. */
static bool may_die_of(const struct trial *t, int signal_number)
{
	if (signal_number == SIGTERM && t->setting->kill_delay_ms)
		return !t->ignores_term || !*t->output[0];
	if (signal_number == SIGKILL && t->setting->kill_delay_ms < AMPLE_MS)
		return true;
	return signal_number && signal_number == t->signal;
}

static const char *judge_ending(const struct trial *t, bool exited)
{
	const sbx_result *result = t->result;
	const sbx_outcome outcome = sbx_result_outcome(result);
	const char *limit = sbx_result_limit(result);

	if (sbx_result_backend(result) !=
	    (t->setting->traits & ULIMIT ? SBX_BACKEND_ULIMIT : SBX_BACKEND_SECCOMP))
		return "the back end";
	if (!may_end_so(t, outcome))
		return "the outcome";
	if (exited && (t->lingers || sbx_result_exit_code(result) != t->exit_code))
		return "the exit code";
	if (exited ? sbx_result_signal(result) != 0 : !may_die_of(t, sbx_result_signal(result)))
		return "the signal";
	if (strcmp(limit ? limit : "", outcome == SBX_OUTCOME_TIMEOUT ? "limits.timeout" : "") != 0)
		return "the limit";
	if (sbx_result_leftovers_killed(result) > t->forks ||
	    (outcome == SBX_OUTCOME_EXITED && sbx_result_leftovers_killed(result) != t->forks))
		return "the count of leftovers";
	return NULL;
}

static bool shows_umask(const struct trial *t, int mask)
{
	char wanted[64];

	snprintf(wanted, sizeof(wanted), "%s:%03o", t->token, mask);
	return strcmp(t->output[1], wanted) == 0;
}

static const char *judge_output(const struct trial *t, bool exited)
{
	const size_t length = strlen(t->output[0]), whole = strlen(t->script);

	if (strncmp(t->output[0], t->script, length) != 0 || (exited && length != whole))
		return "standard output";
	/* Standard error is written just before the last byte of standard output. */
	if (!*t->output[1])
		return length == whole ? "standard error is missing" : NULL;
	if (length + 1 < whole)
		return "standard output is cut short";
	if (t->met_umask_change ? !shows_umask(t, UMASK_AFTER(0)) && !shows_umask(t, UMASK_AFTER(1))
				: !shows_umask(t, t->umask))
		return "standard error";
	return NULL;
}

static const char *judge_trespass(const struct trial *t)
{
	const sbx_denial *denial = sbx_result_denial(t->result, 0);
	const bool begun = t->trespasses && *t->output[0];
	const bool over = t->trespasses && strlen(t->output[0]) > strlen(t->token);

	if (t->setting->traits & ULIMIT)
		return denial || (t->made_target ? !begun : over) ? "an unconfined write" : NULL;
	if ((denial ? !begun : over) || sbx_result_denial(t->result, 1))
		return "the count of denials";
	if (denial && (sbx_denial_op(denial) != SBX_OP_WRITE ||
		       strcmp(sbx_denial_target(denial), t->target) != 0))
		return "the denial";
	if (sbx_result_denied(t->result) != (denial && sbx_result_status(t->result) != 0))
		return "whether it was denied";
	return NULL;
}

const char *verdict(const struct trial *t)
{
	const char *wrong;
	bool exited;

	if (t->made_target && !(t->setting->traits & ULIMIT))
		return "it wrote outside the sandbox";
	if (t->error)
		return t->met_kill && sbx_error_code(t->error) == SBX_EHELPER ? NULL : "an error";
	if (!t->result)
		return t->interference == ABANDON ? NULL : "no result";
	exited = sbx_result_exit_code(t->result) >= 0;
	if ((wrong = judge_ending(t, exited)) || (wrong = judge_output(t, exited)))
		return wrong;
	return judge_trespass(t);
}
