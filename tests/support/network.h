/* SPDX-License-Identifier: MIT */
/*
 * A network of the test's own, with names and addresses that exist nowhere else, for the `hosts`
 * key. It has only a loopback interface, so no packet can leave it. Linux only.
 */
#ifndef TESTS_NETWORK_H
#define TESTS_NETWORK_H

#include "denials.h"
#include "live.h"

#define FIRST_ADDRESS "203.0.113.7"    /* first.test, badfirst.test, a.first.test, a.b.first.test */
#define SECOND_ADDRESS "203.0.113.8"   /* second.test, first.test.second.test */
#define UPSTREAM_ADDRESS "203.0.113.9" /* upstream.test */
#define PRIVATE_ADDRESS "10.7.7.7"     /* private.test */
#define LINK_LOCAL_ADDRESS "169.254.7.7" /* link.test */
/* loop.test is 127.0.0.1, and mixed.test is both that and FIRST_ADDRESS. */

#define PROXY_PORT "61128"
/* For bash. */
#define OPEN_PROXY(fd) "exec " #fd "<>/dev/tcp/127.0.0.1/" PROXY_PORT "; "
#define BASH(...) ARGV("bash", "--norc", "-c", __VA_ARGS__)

/* The first two kinds are with namespaces and without. The others repeat them on Landlock ABI 4. */
enum {
	BOTH_WAYS = 2,
	HOST_KINDS = 4,
};
const char *on_host(int kind, const char *policy);

void clear_proxy_variables(void);
/* Does that too. Skips the test where it cannot have namespaces. */
void enter_private_network(void);
/* From now on other names go to the returned socket, where nothing answers them. */
int start_mute_name_server(void);

/* A TCP socket, and one that listens too. */
int bind_at(const char *address, int port);
int listen_at(const char *address, int port);
int accept_caller(int listener);
#define assert_silent(fd) ck_assert_msg(!readable_within((fd), 20), "something reached " #fd)

/* The command's output is captured. */
sbx_process *start_captured(const char *policy, const char *const *argv);
/*
 * A command that sends the request to the proxy, as printf's %b spells it, and prints the
 * answer.
 */
sbx_process *start_request(const char *policy, const char *request);
const sbx_result *send_request(const char *policy, const char *request);
const char *connect_request(const char *target);
const char *get_request(const char *target);

/* Plays a server that answers one request with "served". Returns the request's head. */
const char *serve_one(int listener);
/* A request, and then a tunnel, to NAME:PORT must each reach the listener and bring its answer. */
void assert_proxied(const char *policy, const char *target, int listener);
/* Each must get a 403 and be the only denial, with that grant or none. */
void assert_forbidden(const char *policy, const char *target, const char *grant, int listener);

const char *output_of(const sbx_result *result);
#define assert_status(answer, status) check_status((answer), (status), __FILE__, __LINE__)
void check_status(const char *answer, int status, const char *file, int line);

#endif
