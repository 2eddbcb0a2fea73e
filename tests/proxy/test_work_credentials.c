/* SPDX-License-Identifier: MIT */
/* Real clients under `credentials`: the server receives the token, and the command cannot find it.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "support/live_sandbox.h"
#include "support/servers.h"

#define TOKEN "ghp_Zq8mW3xK7vT1nB5cY9dF2hJ6lP0rS4uG8aEo"
#define REVERSED "oEa8Gu4Sr0Pl6Jh2Fd9Yc5Bn1Tv7Kx3Wm8qZ_phg"
#define POLICY "credentials: [{env: API, hosts: [first.test]}]\nhosts: [second.test]\n"
#define CURL "curl -q -sS -H \"Authorization: Bearer $API\" "

/*
 * Serves the listeners that it inherits, with TLS on port 443, and as a proxy too. It wants the
 * token, and logs its own address, the path, and "token" or "none".
 */
static const char server[] =
	"import base64, http.server as h, os, select, signal, socket, ssl, sys, threading\n"
	"signal.alarm(60)\n"
	"token, log = os.environ['API'], open('../log', 'a', 1)\n"
	"pages = {'/-/whoami': '{\"username\": \"served\"}',\n"
	"    '/simple/served/': '<a href=\"served-1.tar.gz\">1</a>',\n"
	"    '/r/info/refs': 40 * 'a' + '\\trefs/heads/served\\n', '/r/HEAD': 40 * 'a'}\n"
	"class Handler(h.BaseHTTPRequestHandler):\n"
	"    protocol_version = 'HTTP/1.1'\n"
	"    def log_message(*_): pass\n"
	"    def do_GET(s):\n"
	"        seen, path = str(s.headers), s.path.split('?')[0]\n"
	"        kind, _, rest = s.headers.get('Authorization', '').partition(' ')\n"
	"        seen += base64.b64decode(rest).decode() if kind == 'Basic' else ''\n"
	"        has = token in seen\n"
	"        print(s.connection.getsockname()[0], path, 'token' * has or 'none', file=log)\n"
	"        body = (seen if path == '/echo' else pages.get(path, 'served')).encode()\n"
	"        s.send_response(302 if path == '/away' else 200 if has else 401)\n"
	"        s.send_header('Location', 'https://second.test/file')\n"
	"        s.send_header('WWW-Authenticate', 'Basic realm=\"test\"')\n"
	"        s.send_header('X-Seen', kind + ' ' + rest)\n"
	"        s.send_header('Content-Type', 'text/html')\n"
	"        s.send_header('Content-Length', len(body))\n"
	"        s.end_headers()\n"
	"        s.wfile.write(body)\n"
	"    def do_CONNECT(s):\n"
	"        print('tunnel', s.path, file=log)\n"
	"        ends = [s.connection, socket.create_connection(s.path.split(':'))]\n"
	"        s.wfile.write(b'HTTP/1.1 200 OK\\r\\n\\r\\n')\n"
	"        while data := (end := select.select(ends, [], [])[0][0]).recv(65536):\n"
	"            ends[end is ends[0]].sendall(data)\n"
	"        s.close_connection = True\n"
	"tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)\n"
	"tls.load_cert_chain('../trusted/root.pem', '../key')\n"
	"for fd in sys.argv[1:]:\n"
	"    s = h.ThreadingHTTPServer(None, Handler, False)\n"
	"    s.handle_error = lambda *_: None\n"
	"    s.socket = socket.socket(fileno=int(fd))\n"
	"    if s.socket.getsockname()[1] == 443:\n"
	"        s.socket = tls.wrap_socket(s.socket, server_side=True)\n"
	"    threading.Thread(target=s.serve_forever).start()\n";

/* Takes the token backwards, and the ids of the test and the server. It reads no other's process.
 */
static const char search[] =
	"import glob, os, sys\n"
	"needle, test = sys.argv[1].encode(), int(sys.argv[2])\n"
	"def read(path, start=0, size=-1):\n"
	"    try:\n"
	"        with open(path, 'rb', 0) as file:\n"
	"            file.seek(start)\n"
	"            return file.read(size)\n"
	"    except (OSError, ValueError, OverflowError):\n"
	"        return b''\n"
	"def look(path, *part):\n"
	"    if needle in read(path, *part)[::-1]:\n"
	"        sys.exit('found in ' + path)\n"
	"def is_ours(pid):\n"
	"    fields = read(f'/proc/{pid}/stat').rpartition(b')')[2].split()\n"
	"    return pid == test or bool(fields) and is_ours(int(fields[1]))\n"
	"for path in '/proc/self/environ', os.environ['SSL_CERT_FILE'], *glob.glob('../*'), "
	"*glob.glob('*'):\n"
	"    look(path)\n"
	"inside = read('/proc/1/cmdline').startswith(b'sbx')\n"
	"for pid in map(int, filter(str.isdigit, os.listdir('/proc'))):\n"
	"    if inside or is_ours(pid):\n"
	"        look(f'/proc/{pid}/environ')\n"
	"        look(f'/proc/{pid}/cmdline')\n"
	"        # Reversing the needle puts the token into our own memory.\n"
	"        for line in read(f'/proc/{pid}/maps').splitlines() * (pid != os.getpid()):\n"
	"            start, end = (int(x, 16) for x in line.split()[0].split(b'-'))\n"
	"            if line.split()[1].startswith(b'rw') and end - start < 1 << 24:\n"
	"                look(f'/proc/{pid}/mem', start, end - start)\n"
	"for pid in test, int(sys.argv[3]):\n"
	"    look(f'/proc/{pid}/environ')\n"
	"print('nothing')\n";

static void stop_server(void *pid)
{
	kill((pid_t)(intptr_t)pid, SIGKILL);
	wait_status((pid_t)(intptr_t)pid);
}

static const char *inherited_listener(const char *address, int port)
{
	const int fd = listen_at(address, port);

	MUST(fcntl(fd, F_SETFD, 0) == 0);
	return format("%d", fd);
}

/* The host trusts the server by SSL_CERT_FILE alone. Its certificate lacks badfirst.test. */
static pid_t set_up(void)
{
	static const char certify[] =
		"mkdir ../trusted && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
		"-nodes -days 1 -subj /O=test -keyout ../key -out ../trusted/root.pem -addext "
		"subjectAltName=DNS:first.test,DNS:a.first.test,DNS:second.test,IP:" FIRST_ADDRESS
		" && openssl rehash ../trusted";

	enter_private_network();
	/* The system's own programs, without this machine's settings for them. */
	MUST(setenv("GIT_CONFIG_NOSYSTEM", "1", 1) == 0 && unsetenv("GIT_CONFIG_GLOBAL") == 0);
	for (const char *const *name = ARGV("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_FIND_LINKS",
					    "PIP_EXTRA_INDEX_URL", "XDG_CONFIG_HOME");
	     *name; name++)
		MUST(unsetenv(*name) == 0);
	MUST(setenv("PATH", "/usr/bin:/bin:/usr/local/bin", 1) == 0 &&
	     setenv("HOME", scratch("outside"), 1) == 0 && setenv("API", TOKEN, 1) == 0 &&
	     setenv("XDG_STATE_HOME", scratch("state"), 1) == 0 &&
	     setenv("COPY", "<" TOKEN ">", 1) == 0 &&
	     setenv("SSL_CERT_FILE", scratch("trusted/root.pem"), 1) == 0);
	need_program("python3");
	need_program("openssl");
	need_program("curl");
	assert_succeeded(run_command(UNCONFINED, "", SHELL(certify)));
	const pid_t pid = start_unconfined(PYTHON(server, inherited_listener(FIRST_ADDRESS, 443),
						  inherited_listener(FIRST_ADDRESS, 80),
						  inherited_listener(SECOND_ADDRESS, 443),
						  inherited_listener(UPSTREAM_ADDRESS, 3128)));

	defer(stop_server, (void *)(intptr_t)pid);
	return pid;
}

static struct ran run(const char *policy, const char *script)
{
	return run_command(VIA_RUN, policy, SHELL(script));
}

static void assert_token_arrived(struct ran ran)
{
	assert_succeeded(ran);
	assert_contains(ran.out, "served");
	assert_contains(read_file("../log"), " token\n");
}

static const struct {
	const char *program, *script;
} clients[] = {
	{"curl", CURL "https://first.test/file"},
	{"curl", "curl -q -sS -u \"user:$API\" https://first.test/file"},
	{"git", "git -c credential.helper='!f() { echo username=x; echo password=$API; }; f' "
		"ls-remote https://first.test/r"},
	{"gh", "GH_HOST=first.test GH_ENTERPRISE_TOKEN=$API GH_NO_UPDATE_NOTIFIER=1 gh api file"},
	{"pip3", "PIP_CONFIG_FILE=/dev/null pip3 index versions --disable-pip-version-check "
		 "--no-cache-dir --retries 0 -i https://x:$API@first.test/simple served"},
	{"npm", "npm whoami --no-update-notifier --cache npm --fetch-retries 0 "
		"--registry https://first.test --//first.test/:_authToken=$API"},
	{"python3",
	 "python3 -c 'import os, ssl, urllib.request as r; c = ssl.create_default_context(); "
	 "c.verify_flags |= ssl.VERIFY_X509_STRICT; print(r.urlopen(r.Request("
	 "\"https://first.test/file\", headers={\"X-Key\": os.environ[\"API\"]}), "
	 "context=c).read())'"},
	{"node", "node -e 'fetch(\"https://first.test/file\", {headers: {authorization: "
		 "`token ${process.env.API}`}}).then(r => r.text()).then(console.log)'"},
};

START_TEST(a_client_works_unchanged)
{
	set_up();
	need_program(clients[_i].program);
	assert_token_arrived(run(POLICY, clients[_i].script));
}

static const char *const ways[][2] = {
	{"credentials: ['API@*.first.test:443']", "a.first.test"},
	{"credentials: [API@" FIRST_ADDRESS "]", FIRST_ADDRESS},
	{POLICY "read: [':system']\ntmp: none", "first.test"},
	{POLICY "linux.resident: true", "first.test"},
};

START_TEST(other_policies_work_too)
{
	set_up();
	assert_token_arrived(run(ways[_i][0], format(CURL "https://%s/file", ways[_i][1])));
}

START_TEST(the_hosts_proxy_and_folder_of_certificates_are_used)
{
	set_up();
	MUST(setenv("https_proxy", "http://upstream.test:3128", 1) == 0 &&
	     setenv("SSL_CERT_DIR", "../trusted", 1) == 0 && unsetenv("SSL_CERT_FILE") == 0);
	assert_token_arrived(run(POLICY, CURL "https://first.test/file"));
	assert_contains(read_file("../log"), "tunnel first.test:443\n");
}

/* The second member is how the server must log the last request, unless the proxy may refuse it. */
static const char *const elsewhere[][2] = {
	{CURL "https://second.test/file", SECOND_ADDRESS " /file none\n"},
	{CURL "--location-trusted https://first.test/away", SECOND_ADDRESS " /file none\n"},
	{CURL "-H 'Host: second.test' https://first.test/file", ""},
	{CURL "-H 'Host: first.test' https://second.test/file", SECOND_ADDRESS " /file none\n"},
	{CURL "http://first.test/file", ""},
	{CURL "--proxytunnel http://first.test/file", ""},
};

START_TEST(the_token_goes_nowhere_else)
{
	set_up();
	assert_token_arrived(
		run(POLICY, format(CURL "https://first.test/control && %s", elsewhere[_i][0])));
	assert_contains(read_file("../log"), elsewhere[_i][1]);
	assert_lacks(read_file("../log"), "/file token");
}

START_TEST(a_server_that_cannot_be_verified_gets_nothing)
{
	const char *host = _i ? "badfirst.test" : "first.test";

	set_up();
	MUST(_i || unsetenv("SSL_CERT_FILE") == 0);
	const struct ran ran =
		run(format("credentials: [API@%s]", host), format(CURL "-f https://%s/file", host));
	const char *warnings = as_lines(sbx_result_warnings(ran.result));

	ck_assert_int_ne(ran.status, 0);
	assert_contains(warnings, format("the certificate of %s:443 is not trusted", host));
	assert_contains(warnings, _i ? "mismatch" : "self-signed");
	ck_assert_str_eq(read_file("../log"), "");
}

START_TEST(the_bundle_is_limited_read_only_and_removed)
{
	set_up();
	const struct ran ran = run(
		POLICY "tmp: shared",
		"f=$SSL_CERT_FILE; cp $f before; chmod u+w $f; echo >>$f; mv $f $f.x; rm -f $f; "
		"cmp before $f && printf %s $f >path && openssl x509 -noout -text -in $f");

	assert_succeeded(ran);
	assert_contains(ran.out, "Name Constraints: critical");
	assert_contains(ran.out, "DNS:first.test");
	assert_contains(ran.out, "IP:0.0.0.0/0.0.0.0");
	assert_lacks(ran.out, "second.test");
	assert_lacks(read_file("before"), "KEY-----");
	ck_assert(!exists(read_file("path")));
}

/* Without namespaces the supervisor gives up writing where the command cannot. */
START_TEST(the_bundle_is_removed_where_nothing_may_be_written)
{
	clear_proxy_variables();
	MUST(setenv("API", TOKEN, 1) == 0);
	const struct ran ran =
		run(POLICY "mode: read-only", "test -s $SSL_CERT_FILE && printf %s $SSL_CERT_FILE");

	assert_succeeded(ran);
	ck_assert(!exists(ran.out));
}

/* A one-shot run, a private sandbox, and an export from one that is opened by name. */
START_TEST(a_command_cannot_find_the_token)
{
	static const char script[] =
		CURL "-i https://first.test/echo >bearer && "
		     "curl -q -sS -i -u \"x:$API\" https://first.test/echo >basic && "
		     "sed -n 's/^X-Seen: Basic //p' basic | tr -d '\\r' | base64 -d >decoded && "
		     "exec python3 -I -S -c \"$0\" \"$@\"";
	static const char policy[] = POLICY "env.keep: COPY\naudit: ../audit\ndebug: true";
	const char *server_id = format("%d", set_up()), *own_id = format("%d", getpid());
	const char *const *argv =
		ARGV("sh", "-c", script, search, REVERSED, own_id, server_id, TOKEN);
	sbx_sandbox *sandbox = _i ? start_sandbox(policy, _i == 2 ? "named" : NULL) : NULL;
	struct ran ran;

	if (_i == 2) {
		OK(sbx_sandbox_open("named", &sandbox, &err));
		sbx_exec_env *env = env_in(sandbox, owned_spec(argv));

		ran = run_env(VIA_SPAWN, env);
		sbx_exec_env_free(env);
		sbx_sandbox_free(sandbox);
	} else {
		ran = sandbox ? run_in(sandbox, argv) : run_command(VIA_RUN, policy, argv);
	}
	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "nothing\n");
	ck_assert_str_eq(read_file("../log"),
			 FIRST_ADDRESS " /echo token\n" FIRST_ADDRESS " /echo token\n");
	assert_contains(read_file("decoded"), "x:ghp_");
	assert_lacks(read_file("../audit"), TOKEN);
	assert_contains(
		run_command(UNCONFINED, "", PYTHON(search, REVERSED, own_id, server_id)).err,
		"found in");
}

TEST_MAIN(EACH(a_client_works_unchanged, clients), EACH(other_policies_work_too, ways),
	  ONCE(the_hosts_proxy_and_folder_of_certificates_are_used),
	  EACH(the_token_goes_nowhere_else, elsewhere),
	  TIMES(a_server_that_cannot_be_verified_gets_nothing, 2),
	  ONCE(the_bundle_is_limited_read_only_and_removed),
	  ONCE(the_bundle_is_removed_where_nothing_may_be_written),
	  TIMES(a_command_cannot_find_the_token, 3))
