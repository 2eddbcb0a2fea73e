/* SPDX-License-Identifier: MIT */
#include "support/servers.h"

#ifdef __linux__
#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

const char server_script[] =
	"import socket, sys, threading\n"
	"address, port, name = sys.argv[1:]\n"
	"def serve(peer):\n"
	"    if peer.recv(1, socket.MSG_PEEK) == b'<':\n"
	"        peer.shutdown(socket.SHUT_WR)\n"
	"        print(peer.makefile().read())\n"
	"    else:\n"
	"        while data := peer.recv(65536):\n"
	"            peer.sendall(data)\n"
	"        peer.sendall(name.encode())\n"
	"    peer.close()\n"
	"family = socket.AF_INET6 if ':' in address else socket.AF_INET\n"
	"server = socket.create_server((address, int(port)), family=family)\n"
	"print('ready')\n"
	"while True:\n"
	"    threading.Thread(target=serve, args=[server.accept()[0]]).start()\n";

const char *set_up_network(int round, const char *policy)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_getfd, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

	if (run_command(UNCONFINED, "", SHELL("command -v python3")).status != 0) {
		ck_assert_msg(!in_ci(), "python3 is missing");
		skip("python3 is missing");
	}
	enter_private_network();
	if (round % WAYS == 0)
		return policy;
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}) ==
		     0);
	return on_host(1, policy);
}

int dial(const char *address, unsigned int port)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
	const bool is_v6 = inet_pton(AF_INET6, address, &v6.sin6_addr) == 1;
	const int fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (is_v6 && fd < 0)
		skip("this host has no IPv6");
	MUST(fd >= 0 && (is_v6 || inet_pton(AF_INET, address, &v4.sin_addr) == 1));
	if ((is_v6 ? connect(fd, (struct sockaddr *)&v6, sizeof(v6))
		   : connect(fd, (struct sockaddr *)&v4, sizeof(v4))) == 0)
		return fd;
	MUST(errno == ECONNREFUSED);
	close(fd);
	return -1;
}

void assert_served(const char *address, unsigned int port, const char *name)
{
	const int fd = dial(address, port);

	ck_assert_msg(fd >= 0, "%s:%u is closed", address, port);
	for (int i = 0; i < 3; i++) {
		send_text(fd, "ping\n");
		ck_assert_str_eq(read_through(fd, "\n"), "ping\n");
	}
	MUST(shutdown(fd, SHUT_WR) == 0);
	ck_assert_str_eq(read_to_end(fd), name);
	close(fd);
}

static void free_event(void *event)
{
	sbx_event_free(event);
}

const sbx_event *next_server(sbx_process *process)
{
	for (sbx_event *event = NULL;;) {
		const int rc = sbx_process_next_event(process, &event, NULL);

		if (rc == SBX_EAGAIN) {
			ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
			continue;
		}
		ck_assert_int_eq(rc, 0);
		if (!event || sbx_event_type(defer(free_event, event)) == SBX_EVENT_LISTEN)
			return event;
	}
}
#endif
