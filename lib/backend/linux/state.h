/* The Linux back end's state. It starts zeroed, and each of the helper's processes has a copy. */
#pragma once

#include "backend/linux/broker/git/state.h"
#include "backend/linux/broker/net/state.h"
#include "backend/linux/broker/state.h"
#include "backend/linux/linux.h"
#include "backend/linux/nested.h"
#include "backend/linux/observe/observe.h"
#include "backend/linux/tracer/state.h"

struct linux_state {
	bool locks_core_limit;
	struct userns userns;
	struct network_job network;
	struct ruleset ruleset; /* the command's */
	struct listener listener;
	struct observer observer;
	struct tracer tracer;
	struct nesting nesting;
	struct snapshot snapshot;
	struct ipc_state {
		int objects;   /* semaphore sets and queues */
		pid_t creator; /* the supervisor, which the watchdog may outlive; 0 inside libsbx */
	} ipc;
	struct git_broker git;
	struct net_state net;
	struct broker_state broker;
};

static inline struct linux_state *linux_state(const struct run *run)
{
	return run->backend;
}
