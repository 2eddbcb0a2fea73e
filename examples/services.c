/* SPDX-License-Identifier: MIT */
/*
 * Runs PostgreSQL and a Node server in one live sandbox, migrates and tests in further commands,
 * and fetches a page from outside. Each argument is KEY=VALUE, and is added to the policy.
 * PostgreSQL refuses to run as root.
 *
 *	cc services.c $(pkg-config --cflags --libs libsbx) -o services && ./services
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <ftw.h>
#include <netinet/in.h>
#include <sbx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	WEB_PORT = 3000
};

/* The database's port is not published, so only the sandbox's own commands can reach it. */
static const char rules[] = "ports: ['0:3000']\n"
			    "tmp: none\n"
			    "caches: none\n"
			    "limits: {timeout: 60s}\n"
			    "env:\n"
			    "  drop: ['PG*']\n"
			    "  set: {PGHOST: 127.0.0.1, PGDATABASE: postgres, PGDATA: data}\n";

/* Debian keeps the server's programs out of PATH. */
#define POSTGRES "PATH=$PATH:$(pg_config --bindir); "

static const struct step {
	const char *name, *script;
} steps[] = {
	{"database", POSTGRES "initdb --no-sync --no-locale --auth=trust >/dev/null && "
			      "pg_ctl start --silent --log=postgres.log -o \"-F -k ''\""},
	{"server",
	 "cat >server.js <<'END'\n"
	 "const {execFile} = require('child_process');\n"
	 "require('http').createServer((request, response) => {\n"
	 "  execFile('psql', ['-XAtc', 'select title from notes order by id'], (error, rows) => {\n"
	 "    response.writeHead(error ? 500 : 200).end(rows);\n"
	 "  });\n"
	 "}).listen(3000, '127.0.0.1', () => console.log('listening'));\n"
	 "END\n"
	 "{ node server.js & } | head -n 1 | grep listening"},
	{"migration", "psql -X -v ON_ERROR_STOP=1 <<'END'\n"
		      "create table notes (id serial primary key, title text not null);\n"
		      "insert into notes (title) values ('first note'), ('second note');\n"
		      "END\n"},
	{"test", "node - <<'END'\n"
		 "fetch('http://127.0.0.1:3000/').then(page => page.text()).then(text => {\n"
		 "  require('assert').equal(text, 'first note\\nsecond note\\n');\n"
		 "  console.log('passed');\n"
		 "});\n"
		 "END\n"},
};

/* What a step leaves in the background goes on, and does not hold up its result. */
static bool run_step(sbx_sandbox *sandbox, const struct step *step, sbx_error **err)
{
	const char *const argv[] = {"sh", "-c", step->script, NULL};
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	const sbx_denial *denial;

	printf("== %s\n", step->name);
	fflush(stdout);
	const bool ok = !(sbx_spec_new(argv, &spec, err) ||
			  sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_INHERIT, err) ||
			  sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_INHERIT, err) ||
			  sbx_sandbox_transform(sandbox, spec, &env, err) ||
			  sbx_run(env, &result, err) || sbx_result_status(result));

	for (size_t i = 0; result && (denial = sbx_result_denial(result, i)); i++)
		if (!sbx_denial_routine(denial))
			fprintf(stderr, "services: blocked: %s %s\n",
				sbx_op_name(sbx_denial_op(denial)), sbx_denial_target(denial));
	if (result && !ok)
		fprintf(stderr, "services: %s: status %d\n", step->name, sbx_result_status(result));
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return ok;
}

static bool fetch_page(unsigned int port)
{
	static const char request[] = "GET / HTTP/1.0\r\n\r\n";
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in address;
	char page[4096] = "";

	memset(&address, 0, sizeof(address));
	address.sin_family = AF_INET;
	address.sin_port = htons((uint16_t)port);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	printf("== http://127.0.0.1:%u/\n", port);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    write(fd, request, strlen(request)) < 0 ||
	    recv(fd, page, sizeof(page) - 1, MSG_WAITALL) < 0)
		perror("services: cannot fetch the page");
	if (fd >= 0)
		close(fd);
	const char *body = strstr(page, "\r\n\r\n");

	printf("%s", body ? body + 4 : "");
	return body && strncmp(page, "HTTP/1.1 200 ", 13) == 0;
}

static bool run_services(const char *workspace, char **settings)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_sandbox *sandbox = NULL;
	sbx_error *err = NULL;
	unsigned int port;
	bool ok = !(sbx_policy_parse(rules, &policy, &err) ||
		    sbx_policy_set(policy, "workspace", workspace, &err));

	for (char *value; ok && (value = *settings); settings++) {
		const char *key = strsep(&value, "=");

		ok = !sbx_policy_set(policy, key, value ? value : "", &err);
	}
	/* With no name the sandbox also ends if this program is killed. */
	ok = ok && !sbx_manager_new(policy, &manager, &err) &&
	     !sbx_sandbox_start(manager, NULL, &sandbox, &err);
	for (size_t i = 0; ok && i < sizeof(steps) / sizeof(*steps); i++)
		ok = run_step(sandbox, &steps[i], &err);
	ok = ok && !sbx_sandbox_host_port(sandbox, WEB_PORT, &port, &err) && fetch_page(port);
	/* Both servers get SIGTERM, and time to shut down. */
	if (sandbox && sbx_sandbox_stop(sandbox, err ? NULL : &err))
		ok = false;
	if (err)
		fprintf(stderr, "services: %s\n", sbx_error_message(err));
	sbx_error_free(err);
	sbx_sandbox_free(sandbox);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
	return ok;
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *place)
{
	(void)st, (void)kind, (void)place;
	return remove(path);
}

int main(int argc, char **argv)
{
	char workspace[] = "services-XXXXXX";

	if (!mkdtemp(workspace)) {
		perror("services: cannot make a workspace");
		return 1;
	}
	const bool ok = run_services(workspace, argv + (argc > 0));

	if (nftw(workspace, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0) {
		perror("services: cannot remove the workspace");
		return 1;
	}
	return !ok;
}
