#include "supervisor/watchdog.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "events/audit.h"
#include "supervisor/backend_ops.h"
#include "supervisor/child.h"
#include "supervisor/signals.h"
#include "supervisor/storage.h"
#include "supervisor/streams.h"
#include "supervisor/trust.h"
#include "util/array.h"
#include "util/fd.h"
#include "workspace/address.h"

#define WATCHDOG_NAME "sbx-watchdog"

/*
 * A fork has the same addresses, and no process inside the sandbox holds the socket. An order has
 * one of the three addresses, and a task's result is sent back.
 */
struct order {
	struct order_head {
		void (*function)(struct run *run, const void *data);
		void *variable;
		size_t size;
		bool (*task)(struct run *run);
	} head;
	_Alignas(uint64_t) char data[2 * PATH_MAX];
};

static bool end_trust(struct run *run)
{
	trust_end(run);
	return true;
}

static bool clear_away(struct run *run)
{
	const bool removed = !run->ops->clear_away || run->ops->clear_away(run);

	if (run->remove_targets)
		run->remove_targets(run);
	platform_remove_cgroups(run);
	return removed;
}

/* True once every process that could send an order is gone, and false if reading fails. */
static bool follow_orders(struct run *run, int socket)
{
	struct order order;

	while (fd_read_all(socket, &order.head, sizeof(order.head)) &&
	       fd_read_all(socket, order.data, order.head.size)) {
		if (order.head.function)
			order.head.function(run, order.data);
		else if (order.head.variable)
			memcpy(order.head.variable, order.data, order.head.size);
		else if (!fd_send_all(socket, &(bool){order.head.task(run)}, sizeof(bool)))
			shutdown(socket, SHUT_WR); /* or the supervisor would wait for good */
	}
	return errno == ECONNRESET;
}

static _Noreturn void serve(struct run *run, int socket)
{
	static const sbx_error killed = {SBX_EHELPER, "sbx-helper was killed"};
	/* With the control socket, so that the library hears of the end only after the cleanup. */
	int kept[] = {socket, run->command.log, run->command.control};
	struct pollfd init = {-1, POLLIN, 0};
	const int patience_ms = 5000;

	signals_block_all();
	/* Killing every sbx-helper by name must leave the watchdog to clean up. */
	for (char **word = run->argv; *word; word++)
		strncpy(*word, word == run->argv ? WATCHDOG_NAME : "", strlen(*word));
	platform_shield(WATCHDOG_NAME);
	setsid();
	streams_release(false);
	/* No one would see the end of a socket or pipe of which the watchdog held a copy. */
	if (!child_keep_only(kept, ARRAY_SIZE(kept)) || !follow_orders(run, kept[0]))
		_exit(1);
	if (kept[1] >= 0)
		audit_append_once(kept[1], &run->plan, &run->command.plan, &killed);
	/* Nothing is removed before init has ended the command. */
	if (run->init > 0 && (init.fd = fd_for_process(run->init)) >= 0)
		poll(&init, 1, patience_ms);
	clear_away(run);
	storage_clear_away(run);
	trust_end(run);
	if (run->address[0])
		address_tidy(run->address);
	_exit(0);
}

bool watchdog_start(struct run *run)
{
	if (run->watchdog.socket < 0 && child_start(&run->watchdog, SOCK_STREAM) == 0)
		serve(run, fd_take(&run->watchdog.socket));
	return run->watchdog.socket >= 0;
}

bool watchdog_renew(struct run *run)
{
	if (run->watchdog.socket < 0)
		return true;
	child_dismiss(&run->watchdog);
	return watchdog_start(run);
}

/* A failure means that the watchdog was killed, and the run goes on without it. */
static bool tell(const struct run *run, struct order_head head, const void *data)
{
	const int cause = errno;
	struct order order;

	if (run->watchdog.socket < 0)
		return false;
	order.head = head;
	memcpy(order.data, data, head.size);
	const size_t size = offsetof(struct order, data) + head.size;
	const bool sent = fd_send_all(run->watchdog.socket, &order, size);

	errno = cause;
	return sent;
}

void watchdog_copy(const struct run *run, void *variable, size_t size)
{
	tell(run, (struct order_head){.variable = variable, .size = size}, variable);
}

void watchdog_call(const struct run *run, void (*function)(struct run *run, const void *data),
		   const void *data, size_t size)
{
	tell(run, (struct order_head){.function = function, .size = size}, data);
}

static bool await_task(const struct run *run, bool (*task)(struct run *run))
{
	bool done = false;

	return tell(run, (struct order_head){.task = task}, "") &&
	       fd_read_all(run->watchdog.socket, &done, sizeof(done)) && done;
}

bool watchdog_clear_away(const struct run *run)
{
	return await_task(run, clear_away);
}

void watchdog_end_trust(struct run *run)
{
	if (run->trust.path[0])
		await_task(run, end_trust);
	/* In case the watchdog was killed, or had not started. */
	trust_end(run);
}
