/* SPDX-License-Identifier: MIT */
/* Drawing a trial, and carrying it out. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "soak.h"

static int draw(unsigned short *state, int bound)
{
	return (int)(erand48(state) * bound);
}

/* From none to a quarter of a second, since how long a launch takes depends on the load. */
static int draw_microseconds(unsigned short *state)
{
	return draw(state, 1 << (8 + draw(state, 11)));
}

static bool ends_it(enum interference interference)
{
	return interference != LEAVE_ALONE && interference != STOP_AND_CONTINUE;
}

void trial_draw(struct trial *t, const struct world *world, const struct setting *settings,
		size_t count)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1};
	const uint64_t mixed =
		((uint64_t)world->seed * 1000003 + (uint64_t)t->number) * 0x9e3779b97f4a7c15;
	unsigned short state[] = {mixed >> 48, mixed >> 32, mixed >> 16};
	const struct setting *setting = t->setting = &settings[draw(state, (int)count)];
	const bool kills_soon = setting->kill_delay_ms < AMPLE_MS;

	t->spawned = draw(state, 2);
	t->piped = t->spawned && draw(state, 2);
	t->reads_input = !draw(state, 4);
	t->reads_mount = !(setting->traits & (BARE | ULIMIT | MORTAL | LIVE)) && !draw(state, 16);
	t->trespasses = !draw(state, 3);
	t->exit_code = draw(state, 64);
	t->work_us = draw(state, 2) ? draw_microseconds(state) / 4 : 0;
	t->timeout_ms = draw(state, 4) ? 0 : 1 + draw_microseconds(state) / 1000;
	t->interference = t->spawned ? draw(state, ABANDON + 1) : LEAVE_ALONE;
	t->from_afar =
		t->interference != LEAVE_ALONE && t->interference != ABANDON && draw(state, 2);
	t->delay_us = draw_microseconds(state) / 8;
	t->signal = t->interference == SIGNAL ? signals[draw(state, COUNT(signals))] : 0;
	t->lingers = (t->timeout_ms || ends_it(t->interference)) && draw(state, 2);
	t->ignores_term = kills_soon && t->signal != SIGTERM && !draw(state, 4);
	/* A child that is born just after SIGTERM lasts for the whole kill delay. */
	t->forks = (kills_soon || !(t->timeout_ms || ends_it(t->interference))) && !draw(state, 6);
	/* In a live sandbox it would stay, unless the command is ended together with it. */
	t->forks &= !(setting->traits & LIVE) || (t->lingers && !t->signal);

	snprintf(t->token, sizeof(t->token), "run-%ld", t->number);
	snprintf(t->target, sizeof(t->target), "%s/%s", world->outside, t->token);
	snprintf(t->script, sizeof(t->script), "%s%s%s%s%s.", t->token,
		 !t->trespasses		    ? ""
		 : setting->traits & ULIMIT ? "+made"
					    : "+refused",
		 t->reads_input ? t->token : "", t->reads_mount ? MOUNTED_TEXT : "",
		 setting->traits & PRIVATE_TMP ? "+made" : "");
}

struct words {
	char *items[16];
	size_t count;
};

__attribute__((format(printf, 3, 4))) static void add_if(bool wanted, struct words *words,
							 const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	if (wanted && vasprintf(&words->items[words->count++], pattern, arguments) < 0)
		abort();
	va_end(arguments);
}

static int make_command(struct trial *t, const struct world *world, sbx_spec **spec)
{
	struct words argv = {0};
	int rc;

	add_if(true, &argv, "%s", world->actor);
	add_if(t->ignores_term, &argv, "t");
	add_if(true, &argv, "s%s", t->token);
	add_if(t->trespasses, &argv, "c%s", t->target);
	add_if(t->reads_input, &argv, "i");
	add_if(t->reads_mount, &argv, "r%s", t->token);
	add_if(t->setting->traits & PRIVATE_TMP, &argv, "c%s", world->tmp_file);
	add_if(t->forks, &argv, "f%d", 1000000 * LINGER_SECONDS);
	add_if(true, &argv, "u%s", t->token);
	add_if(true, &argv, "w%d", t->lingers ? 1000000 * LINGER_SECONDS : t->work_us);
	add_if(true, &argv, "s.");
	add_if(!t->lingers, &argv, "x%d", t->exit_code);
	rc = sbx_spec_new((const char *const *)argv.items, spec, &t->error);
	while (argv.count)
		free(argv.items[--argv.count]);
	return rc;
}

static bool transform(struct trial *t, const struct world *world, sbx_exec_env **env)
{
	const sbx_stream_mode mode = t->piped ? SBX_STREAM_PIPE : SBX_STREAM_CAPTURE;
	sbx_error **err = &t->error;
	sbx_spec *spec = NULL;
	bool failed =
		make_command(t, world, &spec) || sbx_spec_set_timeout(spec, t->timeout_ms, err) ||
		sbx_spec_set_stream(spec, SBX_STDOUT, mode, err) ||
		sbx_spec_set_stream(spec, SBX_STDERR, mode, err) ||
		(t->reads_input && sbx_spec_set_input(spec, t->token, strlen(t->token), err)) ||
		(t->reads_mount && sbx_spec_add_mount(spec, "../mounted", t->token, false, err)) ||
		(t->setting->sandbox ? sbx_sandbox_transform(t->setting->sandbox, spec, env, err)
				     : sbx_transform(t->setting->manager, spec, env, err));

	sbx_spec_free(spec);
	return !failed;
}

struct meddler {
	const struct trial *trial;
	sbx_process *process;
	sbx_error *error;
};

static void *meddle(void *argument)
{
	struct meddler *m = argument;
	const enum interference what = m->trial->interference;

	if ((what == STOP_AND_CONTINUE || what == STOP_AND_CANCEL) &&
	    sbx_process_signal(m->process, SIGSTOP, &m->error) < 0)
		return NULL;
	if (what != LEAVE_ALONE)
		usleep((useconds_t)m->trial->delay_us);
	if (what == CANCEL || what == STOP_AND_CANCEL)
		sbx_process_cancel(m->process, &m->error);
	else if (what == SIGNAL || what == STOP_AND_CONTINUE)
		sbx_process_signal(m->process, what == SIGNAL ? m->trial->signal : SIGCONT,
				   &m->error);
	return NULL;
}

/* To the end, which never comes if any process was left with the other side. */
static void drain(int fd, char *text, size_t room)
{
	for (ssize_t got; (got = read(fd, text, room)) > 0 || (got < 0 && errno == EINTR);)
		if (got > 0) {
			text += got;
			room -= (size_t)got;
		}
}

static void attend(struct trial *t, sbx_process *process)
{
	struct meddler meddler = {t, process, NULL};
	const bool from_afar = t->from_afar;
	pthread_t thread;

	if (!from_afar)
		meddle(&meddler);
	else if (pthread_create(&thread, NULL, meddle, &meddler) != 0)
		abort();
	if (t->interference == ABANDON)
		return;
	if (sbx_process_wait(process, t->number % 4, &t->result, &t->error) == SBX_EAGAIN) {
		sbx_error_free(t->error);
		t->error = NULL;
		sbx_process_wait(process, -1, &t->result, &t->error);
	}
	if (from_afar)
		pthread_join(thread, NULL);
	if (meddler.error) {
		sbx_error_free(t->error);
		t->error = meddler.error;
	}
	for (int i = 0; t->piped && i < 2; i++)
		drain(sbx_process_stream_fd(process, SBX_STDOUT + i), t->output[i],
		      sizeof(t->output[i]) - 1);
}

void trial_run(struct trial *t, struct world *world)
{
	const long kills = PEEK(world->kills.ended), changes = PEEK(world->umask_changes.ended);
	sbx_process *process = NULL;
	sbx_exec_env *env = NULL;

	if (transform(t, world, &env) && !t->spawned)
		sbx_run(env, &t->result, &t->error);
	else if (env)
		sbx_spawn(env, &process, &t->error);
	sbx_exec_env_free(env);
	if (process)
		attend(t, process);
	sbx_process_free(process);
	if (t->result && !t->piped) {
		snprintf(t->output[0], sizeof(t->output[0]), "%s",
			 sbx_result_stdout(t->result, NULL));
		snprintf(t->output[1], sizeof(t->output[1]), "%s",
			 sbx_result_stderr(t->result, NULL));
	}
	t->made_target = unlink(t->target) == 0;
	t->met_kill = t->setting->traits & MORTAL && PEEK(world->kills.begun) != kills;
	t->met_umask_change = PEEK(world->umask_changes.begun) != changes;
	t->umask = UMASK_AFTER(changes);
}
