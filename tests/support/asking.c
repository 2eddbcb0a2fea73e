/* SPDX-License-Identifier: MIT */
#include "support/asking.h"

#include "support/expect.h"
#include "support/live.h"
#include "support/support.h"

static void free_process(void *process)
{
	sbx_process_free(process);
}

static void free_event(void *event)
{
	sbx_event_free(event);
}

sbx_process *start_asking(const char *policy, const char *const *argv)
{
	sbx_spec *spec = make_spec(argv);
	sbx_process *process;

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_CAPTURE, &err));
	sbx_exec_env *env = make_env(format("ask: true\n%s", policy), spec);

	ck_assert(sbx_exec_env_asks(env));
	OK(sbx_spawn(env, &process, &err));
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return defer(free_process, process);
}

const sbx_event *next_question(sbx_process *process)
{
	for (;;) {
		sbx_event *event = NULL;
		const int rc = sbx_process_next_event(process, &event, NULL);

		if (rc == SBX_EAGAIN) {
			ck_assert_msg(readable_within(sbx_process_fd(process), PATIENCE_MS),
				      "the command neither asks nor ends");
			continue;
		}
		ck_assert_int_eq(rc, 0);
		if (!event || sbx_event_type(event) == SBX_EVENT_ASK)
			return event ? defer(free_event, event) : NULL;
		sbx_event_free(event);
	}
}

const sbx_event *expect_question(sbx_process *process, const char *target)
{
	const sbx_event *question = next_question(process);

	ck_assert_msg(question, "the command ended without asking about %s", target);
	ck_assert_str_eq(sbx_denial_target(sbx_event_denial(question)), target);
	return question;
}

void answer(sbx_process *process, const sbx_event *question, sbx_answer reply)
{
	OK(sbx_process_answer(process, sbx_event_id(question), reply, NULL, &err));
}

int answer_all(sbx_process *process, sbx_answer reply)
{
	int count = 0;

	for (const sbx_event *question; (question = next_question(process)); count++)
		answer(process, question, reply);
	return count;
}
