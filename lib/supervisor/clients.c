/* The connections to a live sandbox: who may make one, and the frames that come on them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "supervisor/grant.h"
#include "supervisor/request.h"
#include "supervisor/supervisor.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/path.h"
#include "version.h"

bool clients_set_patience(int socket)
{
	const struct timeval most = {.tv_sec = LIVE_PATIENCE_MS / 1000};

	return setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &most, sizeof(most)) == 0;
}

/* Takes the socket if it succeeds. */
static bool add(struct live *live, int *socket, bool owns)
{
	struct live_client *grown = array_grow(live->clients, live->client_count, sizeof(*grown));

	live->clients = grown ? grown : live->clients;
	if (!grown || !clients_set_patience(*socket) ||
	    !platform_watch_input(live->host_watch, *socket, true))
		return false;
	grown[live->client_count++] = (struct live_client){fd_take(socket), .owns = owns};
	return true;
}

int clients_begin(struct supervisor *s, sbx_error **err)
{
	struct live *live = &s->live;

	live->idle_due = live->init_due = CLOCK_NEVER;
	live->host_watch = live->removals = -1;
	live->confinement = platform_confinement(getpid());
	live->status = (struct sandbox_status){VERSION, getpid(), time(NULL), .ports = {0}};
	AUTO_FD first = fd_dup(s->run->command.control);

	if (first < 0 || !add(live, &first, true))
		return error_errno(err, SBX_ESETUP, "cannot listen to the host");
	return 0;
}

void clients_poll(struct live *live, struct polling *polling)
{
	polling_add(polling, live->address, POLLIN, &live->address_ready);
	for (struct live_client *client = live->clients;
	     client < live->clients + live->client_count; client++)
		polling_add(polling, client->awaits_end ? -1 : client->socket,
			    client->unsent.bytes.length ? POLLOUT : POLLIN, &client->ready);
}

/*
 * The socket's folder is closed to commands, and this holds where a policy has opened it. A command
 * has at least one filter more than its host, and a broker that connects for it has no_new_privs.
 */
static bool is_outside(const struct live *live, int socket)
{
	uid_t user;
	pid_t pid;

	if (!platform_peer(socket, &user, &pid) || user != geteuid())
		return false;
	const int64_t confinement = platform_confinement(pid);

	return confinement >= 0 && confinement <= live->confinement;
}

static void admit(struct live *live)
{
	static const struct report refusal = {
		SBX_EREFUSED, EACCES,
		.message = "only its own user can reach a live sandbox, from "
			   "outside any other"};
	AUTO_FD socket = accept(live->address, NULL, NULL);

	/* On macOS it inherits O_NONBLOCK. */
	if (socket < 0 || fcntl(socket, F_SETFD, FD_CLOEXEC) < 0 || fcntl(socket, F_SETFL, 0) < 0)
		return;
	if (is_outside(live, socket))
		add(live, &socket, false);
	else
		report_send(socket, &refusal);
}

static bool send_status(struct supervisor *s, struct live_client *client)
{
	struct sandbox_status *status = &s->live.status;
	const struct run *run = s->run;
	AUTO_BUF bytes = {0};

	strv_clear(&status->ports);
	for (size_t i = 0; i < run->port_count; i++)
		if (!strv_addf(&status->ports, "%u:%u", run->ports[i].host, run->ports[i].sandbox))
			return false;
	if (!wire_encode_fields(status_fields, status, &bytes))
		return false;
	buf_add(&client->unsent.bytes, &(struct frame){FRAME_STATUS, 0, bytes.length},
		sizeof(struct frame));
	buf_add(&client->unsent.bytes, bytes.data, bytes.length);
	return wire_send_part(client->socket, &client->unsent) >= 0;
}

static bool take_address(struct supervisor *s, int *socket, const char *path)
{
	struct live *live = &s->live;
	struct run *run = s->run;
	char folder[PATH_MAX];

	if (live->address < 0 && run->plan.lifetime == LIFETIME_NAMED && path_parent(path, folder))
		live->removals = platform_watch_removals(folder, LIVE_REMOVAL_SIGNAL);
	if (live->address >= 0 || *socket < 0 || !fd_set_nonblocking(*socket) ||
	    !platform_watch_input(live->host_watch, *socket, true) ||
	    lstat(path, &live->path_file) < 0 || strlen(path) >= sizeof(run->address))
		return false;
	snprintf(run->address, sizeof(run->address), "%s", path);
	watchdog_copy(run, run->address, sizeof(run->address));
	live->address = fd_take(socket);
	return true;
}

/* The connection passes to the command once its request is whole, or has failed. */
static bool take_request(struct supervisor *s, struct live_client *client, bool received)
{
	sbx_error *error = NULL;

	if (!client->command) {
		if (!(client->command = malloc(sizeof(*client->command))))
			return false;
		run_init_command(s->run, client->command);
	}
	const int rc =
		received ? request_take(client->command, &client->incoming, &error)
			 : error_errno(&error, SBX_ESETUP, "the command did not reach its sandbox");
	if (rc > 0)
		return true;
	client->command->control = fd_take(&client->socket);
	live_add(s, client->command, error);
	return false;
}

static bool take_grant(struct supervisor *s, int socket, const struct buf *bytes)
{
	CLEANUP(widening_clear) struct widening widening = {0};
	struct strv *grants = &s->live.status.grants;
	sbx_error *error = NULL;
	int rc = wire_decode_fields(bytes, widening_fields, &widening, &error);

	if (rc == 0 && (!widening.grant || !strv_add(grants, widening.grant)))
		rc = error_nomem(&error);
	else if (rc == 0 && (rc = grant_apply(s->run, &widening, &error)) < 0)
		strv_remove(grants, grants->count - 1);
	const bool sent = report_send(
		socket,
		&(struct report){rc, errno, .message = error ? (char *)error->message : NULL});

	error_free(error);
	return sent;
}

/* False if the connection is to be closed. Adding a client moves the others. */
static bool obey(struct supervisor *s, struct live_client *client, const struct frame *frame,
		 int *fds, const struct buf *bytes)
{
	struct live *live = &s->live;

	switch (frame->type) {
	case FRAME_CONNECT:
		if (!add(live, &fds[0], false) && fds[0] >= 0)
			report_send(
				fds[0],
				&(struct report){
					SBX_ESYSTEM, errno,
					.message =
						"the sandbox has no room for another connection"});
		return true;
	case FRAME_DESCRIPTION:
		return client->owns &&
		       wire_decode_fields(bytes, status_fields, &live->status, NULL) == 0;
	case FRAME_ADDRESS:
		return take_address(s, &fds[0], buf_text(bytes));
	case FRAME_DETACH:
		client->owns = false;
		return true;
	case FRAME_STATUS:
		return send_status(s, client);
	case FRAME_GRANT:
		return take_grant(s, client->socket, bytes);
	case FRAME_TERMINAL:
		/* Any other sandbox has the host's /dev/pts, so the host makes the terminal. */
		if (s->run->plan.access.namespaces || s->run->ops->monitor)
			wire_send_fd(s->run->command.request, FRAME_TERMINAL, fds[0], NULL);
		return true;
	case FRAME_STOP:
		client->awaits_end = true;
		live_stop(s);
		return true;
	default:
		return false;
	}
}

/* As wire_receive_part(), with -1 also for a connection that has served its purpose. */
static int serve_frame(struct supervisor *s, struct live_client *client)
{
	if (client->unsent.bytes.length)
		return wire_send_part(client->socket, &client->unsent);
	const int got = wire_receive_part(client->socket, &client->incoming);

	if (!got)
		return 0;
	if (client->command || client->incoming.frame.type == FRAME_REQUEST) {
		const bool goes_on = take_request(s, client, got > 0);

		incoming_clear(&client->incoming);
		return goes_on ? 1 : -1;
	}
	CLEANUP(incoming_clear) struct incoming whole = client->incoming;

	client->incoming = (struct incoming){0};
	/* With no room for a new connection, only that one fails. */
	if (got < 0)
		return whole.frame.type == FRAME_CONNECT ? 0 : -1;
	return obey(s, client, &whole.frame, whole.fds, &whole.bytes) ? 1 : -1;
}

/* False if the connection is to be closed. The frames of a request mostly come together. */
static bool serve(struct supervisor *s, size_t index)
{
	int got;

	do
		got = serve_frame(s, &s->live.clients[index]);
	while (got > 0 && s->live.clients[index].command);
	return got >= 0;
}

void clients_serve(struct supervisor *s)
{
	struct live *live = &s->live;

	for (size_t i = live->client_count; i-- > 0;) {
		if (!live->clients[i].ready || serve(s, i))
			continue;
		if (live->clients[i].owns)
			watch_advance(s->run, &s->run->command, STAGE_KILLING,
				      SBX_OUTCOME_CANCELLED);
		platform_watch_input(live->host_watch, live->clients[i].socket, false);
		fd_close(&live->clients[i].socket);
		live->clients[i] = live->clients[--live->client_count];
	}
	if (live->address_ready)
		admit(live);
}

void clients_check_address(struct supervisor *s)
{
	struct stat now;

	if (s->live.address >= 0 && s->live.removals >= 0 &&
	    (lstat(s->run->address, &now) == 0 ? now.st_ino != s->live.path_file.st_ino
					       : errno == ENOENT))
		live_stop(s);
}

void clients_end(struct supervisor *s, const struct report *report)
{
	const char *path = s->run->address;
	struct live *live = &s->live;
	struct stat now;

	/* While the socket listens, no other sandbox takes its name. */
	if (lstat(path, &now) == 0 && now.st_ino == live->path_file.st_ino)
		unlink(path);
	fd_close(&live->address);
	for (struct live_client *client = live->clients;
	     client < live->clients + live->client_count; client++) {
		/* Its end is the sign that this process has gone. */
		if (client->awaits_end)
			report_send(client->socket, report);
		else
			fd_close(&client->socket);
	}
}
