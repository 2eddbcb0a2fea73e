/* The helper's side of sbx-proxy: its process, and the listening sockets of `hosts`. */
#pragma once

#include "protocol/channel.h"
#include "protocol/widening.h"
#include "supervisor/run.h"

/* In the supervisor, before it confines itself. Without namespaces this opens the port too. */
int proxy_start(struct run *run, sbx_error **err);
/* Once init has been forked, and before any of the sandbox's calls is answered. */
int proxy_finish_start(const struct run *run, sbx_error **err);
/* In init, within the sandbox's network namespace. The sockets go down the channel. */
int proxy_listen_inside(const struct run *run, sbx_error **err);
/* Passes such a socket on to the proxy, and closes it. */
bool proxy_hand_over(const struct run *run, const struct message *message, int fd);
/* Remembers whose the next connection from that port is, in case the proxy refuses it. */
void proxy_track(struct run *run, unsigned int port, const struct attempt *attempt);
/* Lets the next connection from that port of 127.0.0.1 use the proxy. With "" it names its own
 * destination. */
bool proxy_announce(const struct run *run, unsigned int port, const char *destination);
/* Logs the denials that the proxy has sent, and answers its requests. */
void proxy_receive(struct run *run);
/* As the members of struct backend_ops with these names, for connections. */
void proxy_resume_asker(struct run *run, int64_t question, const struct widening *answer);
void proxy_resume(struct run *run, int64_t question);
void proxy_stop(struct run *run);
