/* SPDX-License-Identifier: MIT */
/* Real clients under `hosts`, over HTTP and TLS, told nothing but which certificate to trust. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "support/network.h"

/* Each script gets the server's URL as $0, and prints "served" if it fetched that. */
static const struct {
	const char *needs, *publish, *fetch;
} clients[] = {
	{"command -v curl", "echo served >file", "curl -q -fsS $0/file"},
	{"command -v git",
	 "git init -q source && cd source && echo served >file && git add file && "
	 "git -c user.name=test -c user.email=test@example.invalid commit -qm first && "
	 "git update-server-info",
	 "git clone -q $0/source/.git && cat source/file"},
	{"true", "echo served >file",
	 "python3 -c 'import sys, urllib.request as r; "
	 "sys.stdout.buffer.write(r.urlopen(sys.argv[1]).read())' $0/file"},
	{"python3 -c 'import pip'",
	 "mkdir tiny tiny-1.dist-info && echo served >tiny.txt && cd tiny-1.dist-info && "
	 "printf 'Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n' >METADATA && "
	 "printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' >WHEEL && : >RECORD && cd .. && "
	 "python3 -m zipfile -c tiny/tiny-1-py3-none-any.whl tiny.txt tiny-1.dist-info",
	 /* That option would also turn off the check of a certificate. */
	 "case $0 in http:*) plain=--trusted-host=${0#*//} ;; *) plain= ;; esac; "
	 "python3 -m pip --isolated install -q --disable-pip-version-check --no-cache-dir "
	 "--retries 0 --target site --index-url $0 $plain tiny && "
	 "cat site/tiny.txt"},
};

/* Serves ../outside on an inherited listener, over TLS if its port is 443. */
static const char server[] = "import http.server as h, os, signal, socket, ssl, sys\n"
			     "signal.alarm(60)\n"
			     "os.chdir('../outside')\n"
			     "h.SimpleHTTPRequestHandler.log_message = lambda *_: None\n"
			     "s = h.ThreadingHTTPServer(None, h.SimpleHTTPRequestHandler, False)\n"
			     "s.socket = socket.socket(fileno=int(sys.argv[1]))\n"
			     "if s.socket.getsockname()[1] == 443:\n"
			     "    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)\n"
			     "    tls.load_cert_chain('../certificate', '../key')\n"
			     "    s.socket = tls.wrap_socket(s.socket, server_side=True)\n"
			     "s.serve_forever()\n";

static void stop_server(void *pid)
{
	kill((pid_t)(intptr_t)pid, SIGKILL);
	wait_status((pid_t)(intptr_t)pid);
}

static void start_server(int listener)
{
	MUST(fcntl(listener, F_SETFD, 0) == 0);
	defer(stop_server, (void *)(intptr_t)start_unconfined(
				   ARGV("python3", "-S", "-c", server, format("%d", listener))));
	close(listener);
}

static void need(const char *script)
{
	if (run_command(UNCONFINED, "", SHELL(script)).status != 0)
		skip("this fails here: %s", script);
}

static void make_certificate(void)
{
	static const char *const trusting[] = {"CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "SSL_CERT_FILE",
					       "REQUESTS_CA_BUNDLE"};

	need("command -v openssl");
	assert_succeeded(run_command(
		UNCONFINED, "",
		SHELL("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days "
		      "1 "
		      "-subj /CN=test -addext subjectAltName=DNS:first.test,DNS:second.test "
		      "-keyout ../key -out ../certificate")));
	for (size_t i = 0; i < COUNT(trusting); i++)
		MUST(setenv(trusting[i], scratch("certificate"), 1) == 0);
}

/* The system's own programs, without this machine's settings for them. */
static void use_plain_tools(void)
{
	MUST(setenv("PATH", "/usr/bin:/bin:/usr/local/bin", 1) == 0);
	MUST(setenv("HOME", scratch("ws"), 1) == 0);
	MUST(setenv("GIT_CONFIG_NOSYSTEM", "1", 1) == 0);
	MUST(setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1) == 0);
	MUST(setenv("PIP_CONFIG_FILE", "/dev/null", 1) == 0 && unsetenv("PIP_FIND_LINKS") == 0);
	MUST(setenv("PYTHONDONTWRITEBYTECODE", "1", 1) == 0);
}

static struct ran fetch(const char *policy, const char *script, const char *url)
{
	return run_observed(policy, ARGV("/bin/sh", "-c",
					 format("cd \"$(mktemp -d -p .)\" && %s", script), url));
}

static void assert_fetched(struct ran ran)
{
	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "served\n");
	ck_assert_str_eq(serious_denials(ran.result), "");
}

START_TEST(a_client_fetches_from_the_listed_server_only)
{
	int client = _i / 2, tls = _i % 2, port = tls ? 443 : 80;
	/* Each client, and each scheme, is tried with namespaces and without. */
	int kind = (client + tls) % BOTH_WAYS;
	const char *script = clients[client].fetch, *scheme = tls ? "https" : "http";
	const char *policy = on_host(kind, "hosts: [first.test]");
	const char *target = format("second.test:%d", port);

	enter_private_network();
	use_plain_tools();
	need(format("command -v python3 && %s", clients[client].needs));
	if (tls)
		make_certificate();
	start_server(listen_at(FIRST_ADDRESS, port));
	assert_succeeded(run_command(
		UNCONFINED, "", SHELL(format("cd ../outside && %s", clients[client].publish))));

	/* Until it is served, a caller would stay in its queue. */
	int second = listen_at(SECOND_ADDRESS, port);

	assert_fetched(fetch(policy, script, format("%s://first.test", scheme)));

	struct ran refused = fetch(policy, script, format("%s://second.test", scheme));

	ck_assert(sbx_result_denied(refused.result));
	ck_assert_pstr_eq(sbx_denial_grant(only_denial(refused.result, SBX_OP_NETWORK, target)),
			  format("hosts=%s", target));
	assert_silent(second);

	start_server(second);
	assert_fetched(fetch(on_host(kind, format("hosts: ['%s']", target)), script,
			     format("%s://second.test", scheme)));
}

TEST_MAIN(TIMES(a_client_fetches_from_the_listed_server_only, 2 * COUNT(clients)))
