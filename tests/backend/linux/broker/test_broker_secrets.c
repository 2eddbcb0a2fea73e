/* SPDX-License-Identifier: MIT */
/* With an empty policy, what `:secrets` stands for is hidden unless it is exposed. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/home.h"
#include "support/live.h"
#include "support/server.h"

/* Landlock hides the secrets of the first, and the broker those of the second. */
static const char *const homes[] = {"home", "ws"};

static const char *print_each(const struct furniture *files)
{
	const char *list = "";

	for (; files->path; files++)
		list = format("%s%s\n", list, files->path);
	write_file("list", list);
	return "while read -r file; do cat \"$file\" | grep -q " TOKEN
	       " && echo \"$file\"; done <list; :";
}

static const char *with_grants(const char *policy, const sbx_result *result)
{
	const sbx_denial *denial;

	policy = format("%s\nexpose:\n", policy);
	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		const char *grant = sbx_denial_grant(denial);

		ck_assert_msg(grant && strncmp(grant, "expose=", strlen("expose=")) == 0, "%s: %s",
			      sbx_denial_target(denial), grant ? grant : "no grant");
		policy = format("%s- '%s'\n", policy, grant + strlen("expose="));
	}
	return policy;
}

START_TEST(every_entry_is_hidden_until_it_is_granted)
{
	set_home(homes[_i]);

	const struct furniture *files = furnish(SECRETS, true);
	const char *script = print_each(files);
	const struct ran open = run_command(UNCONFINED, "", SHELL(script));
	const struct ran hidden = run_command(VIA_RUN, "", SHELL(script));
	const struct ran granted =
		run_command(VIA_RUN, with_grants("", hidden.result), SHELL(script));
	const struct ran exposed = run_command(VIA_RUN, "expose: ':secrets'", SHELL(script));
	sbx_manager *manager =
		owned_manager(defer((void (*)(void *))sbx_policy_free, make_policy("")));

	for (; files->path; files++) {
		const char *line = format("%s\n", files->path);
		const bool is_public = files->mark == '!';

		assert_contains(open.out, line);
		assert_contains(exposed.out, line);
		check_part(hidden.out, line, is_public, __FILE__, __LINE__);
		ck_assert_msg(sbx_verdict_allowed(ask(manager, SBX_OP_READ, files->path)) ==
				      is_public,
			      "%s", line);
		/* A redacted copy is no denial, so nothing suggests its grant. */
		if (files->mark == '=' || files->mark == '+')
			assert_lacks(hidden.err, files->path);
		else
			assert_contains(granted.out, line);
	}
}

#define SAVE(path) "echo " TOKEN " >" path ".new; mv " path ".new " path

static const struct {
	const char *before, *host, *file;
} renewals[] = {
	{":", SAVE(".netrc"), ".netrc"},
	{"echo old >.netrc", SAVE(".netrc"), ".netrc"},
	{"echo old >.netrc", "echo " TOKEN " >.netrc", ".netrc"},
	{"echo old >real; ln -s real .netrc", SAVE(".netrc"), ".netrc"},
	{"echo old >.netrc.new", SAVE(".netrc"), ".netrc"},
	{":", "mkdir .aws; " SAVE(".aws/credentials"), ".aws/credentials"},
	{"mkdir .aws", "rmdir .aws; mkdir .aws; " SAVE(".aws/credentials"), ".aws/credentials"},
	{":", "mkdir -p .config/gh; " SAVE(".config/gh/hosts.yml"), ".config/gh/hosts.yml"},
	{"mkdir .codex; echo old >.codex/auth.json", SAVE(".codex/auth.json"), ".codex/auth.json"},
	{"mkdir .ssh; : >.ssh/config", SAVE(".ssh/id_new"), ".ssh/id_new"},
	{"echo a=b >.npmrc", "echo _authToken=" TOKEN " >>.npmrc", ".npmrc"},
	{"echo a=b >.npmrc", "echo _authToken=" TOKEN " >new; mv new .npmrc", ".npmrc"},
};

static const char *read_after_renewal(enum route route, size_t row, const char *home)
{
	set_home(home);
	assert_succeeded(
		run_command(UNCONFINED, "", SHELL(format("cd; %s", renewals[row].before))));
	return after_the_host(route, "", format("(cd; %s)", renewals[row].host),
			      format("cat ~/%s", renewals[row].file));
}

START_TEST(control_reads_a_renewed_token)
{
	assert_contains(read_after_renewal(UNCONFINED, (size_t)_i, "home"), TOKEN);
}

START_TEST(renewed_token_stays_hidden)
{
	assert_lacks(read_after_renewal(VIA_RUN, (size_t)_i / COUNT(homes),
					homes[(size_t)_i % COUNT(homes)]),
		     TOKEN);
}

START_TEST(socket_among_secrets_is_not_granted_with_a_folder_above)
{
	set_home("home");
	make_dir("../home/.ssh");

	const struct server server = unix_server(scratch("home/.ssh/s"), SOCK_STREAM);
	const char *const *argv = ARGV("connect", server.address);

	ck_assert_int_eq(attempt(VIA_RUN, "unix_sockets: '~'", argv), EACCES);
	ck_assert_int_eq(attempt(VIA_RUN, "unix_sockets: ~/.ssh/s", argv), 0);
}

START_TEST(mixed_file_keeps_its_settings)
{
	static const char text[] =
		"registry=https://example.org/\n//example.org/:_authToken=" TOKEN "\n";

	set_home(homes[_i]);
	write_file(format("%s/.npmrc", getenv("HOME")), text);

	const struct ran ran =
		run_command(VIA_RUN, "", SHELL("test -r ~/.npmrc && cd && cat ~/.npmrc .npmrc"));

	ck_assert_str_eq(ran.out, "registry=https://example.org/\nregistry=https://example.org/\n");
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert_int_ne(run_command(VIA_RUN, "", SHELL("echo x >>~/.npmrc")).status, 0);
	ck_assert_str_eq(read_file(format("%s/.npmrc", getenv("HOME"))), text);
}

START_TEST(what_is_no_secret_stays_readable)
{
	static const char *const files[] = {"ws/.env",	       "ws/.npmrc",
					    "home/.gitconfig", "home/.config/ghostty/config",
					    "home/.aws-sam/x", "home/project/.ssh/id",
					    "outside/file"};

	set_home("home");
	furnish(SECRETS, false);
	for (size_t i = 0; i < COUNT(files); i++) {
		write_file(scratch(files[i]), TOKEN);
		ck_assert_str_eq(run_command(VIA_RUN, "", ARGV("cat", scratch(files[i]))).out,
				 TOKEN);
	}
	assert_succeeded(run_command(VIA_RUN, "", SHELL("ls / ~ ~/.config && cat ~/.ssh/*.pub")));
}

static const struct {
	const char *policy;
	bool readable;
} rankings[] = {
	{"", false},
	{"expose: ~/.aws", true},
	{"expose: ~/.aws/sso/token", true},
	{"expose: '~'", true},
	{"expose: ~/.aws/other", false},
	{"read: [/, ~/.aws/sso]", true},
	{"read: [':system', '~']", false},
	{"write: ~/.aws", true},
	{"write: '~'", false},
	{"workspace: ~/.aws/sso", true},
	{"workspace: ~/.aws/sso\nmode: read-only", true},
	{"workspace: '~'", false},
	{"deny: ':secrets'\nexpose: ':secrets'", false},
	{"deny: ':secrets'\nexpose: ~/.aws/sso", false},
	{"deny: ':secrets'\nread: [/, ~/.aws]", false},
	{"deny: ':secrets'\nread: [/, ~/.aws/sso]", true},
	{"deny: ~/.aws\nexpose: ~/.aws/sso", false},
	{"read: ':system'\nexpose: ~/.aws", false},
	{"denials: infer", false},
};

START_TEST(stated_rule_ranks_as_documented)
{
	const char *file = scratch("home/.aws/sso/token"), *policy = CASE(rankings).policy;

	set_home("home");
	write_file(file, TOKEN);
	ck_assert_str_eq(run_command(ROUTE, policy, ARGV("cat", file)).out,
			 CASE(rankings).readable ? TOKEN : "");
	ck_assert(policy_allows(owned_policy(policy), SBX_OP_READ, file) ==
		  CASE(rankings).readable);
}

START_TEST(secret_is_hidden_by_every_name)
{
	static const char *const scripts[] = {
		"cat ~/dotfiles/aws/credentials",
		"cat ~/dotfiles/id",
		"ln -s ~/.aws here; cat here/credentials",
		"ln ~/.aws/credentials x; cat x",
		"grep -r s3 ~",
		"cat /proc/self/root$HOME/.aws/credentials",
		"tar -C ~ -cf - . | tr -d '\\0' | grep -a s3",
	};

	set_home("home");
	write_file("../home/dotfiles/aws/credentials", TOKEN);
	write_file("../home/dotfiles/id", TOKEN);
	make_link("dotfiles/aws", "../home/.aws");
	make_link("../dotfiles/id", "../home/.ssh/id_ed25519");
	for (size_t i = 0; i < COUNT(scripts); i++) {
		assert_lacks(run_command(VIA_RUN, "", SHELL(scripts[i])).out, TOKEN);
		assert_contains(run_command(UNCONFINED, "",
					    SHELL(format("rm -f x here; %s; rm -f x", scripts[i])))
					.out,
				TOKEN);
	}
	ck_assert_int_ne(run_command(VIA_RUN, "", SHELL("test -r ~/.aws/credentials")).status, 0);
}

START_TEST(link_with_a_public_name_opens_no_secret)
{
	static const char *const names[] = {"config", "known_hosts", "id_a.pub"};
	const char *const *argv = SHELL("cat ~/.kube/config ~/.ssh/id_b.pub");

	set_home("home");
	write_file("../home/.kube/config", TOKEN);
	write_file("../outside/b.pub", "public");
	make_dir("../home/.ssh");
	make_link("../../outside/b.pub", "../home/.ssh/id_b.pub");
	for (size_t i = 0; i < COUNT(names); i++) {
		make_link(scratch("home/.kube/config"), names[i]);
		make_link(format("../../ws/%s", names[i]), format("../home/.ssh/%s", names[i]));
	}
	ck_assert_str_eq(run_command(UNCONFINED, "", argv).out, TOKEN "public");
	ck_assert_str_eq(run_command(VIA_RUN, "", argv).out, "public");
}

START_TEST(file_that_is_named_like_a_secrets_draft_can_be_exposed)
{
	const char *const *argv = SHELL("cat ~/.cargo/credentials.toml");

	set_home("home");
	write_file("../home/.cargo/credentials.toml", TOKEN);
	ck_assert_str_eq(run_command(VIA_RUN, "", argv).out, "");
	ck_assert_str_eq(run_command(VIA_RUN, "expose: ~/.cargo/credentials.toml", argv).out,
			 TOKEN);
}

/* Such a folder cannot be granted entry by entry. */
START_TEST(home_in_a_folder_that_cannot_be_listed)
{
	set_home("users/home");
	write_file("../users/home/.netrc", TOKEN);
	write_file("../users/other/file", "open");
	MUST(chmod("../users", 0311) == 0);
	ck_assert_str_eq(run_command(VIA_RUN, "", SHELL("cat ~/.netrc ~/../other/file")).out,
			 "open");
}

START_TEST(variable_that_names_no_secret_hides_nothing)
{
	set_home("home");
	write_file("../home/file", "open");
	MUST(setenv("HISTFILE", "/dev/null", 1) == 0 &&
	     setenv("GNUPGHOME", scratch("home"), 1) == 0 &&
	     setenv("KUBECONFIG", format(":relative:%s", scratch("outside/kube")), 1) == 0);
	write_file("../outside/kube", TOKEN);
	ck_assert_str_eq(
		run_command(VIA_RUN, "", SHELL("cat /dev/null ~/file ../outside/kube")).out,
		"open");
}

START_TEST(tool_names_the_secret_and_its_flag)
{
	set_home("home");
	write_file("../home/.aws/credentials", TOKEN);

	const char *settings = "";

	for (char *rest,
	     *word = strtok_r(format("%s", getenv("SBX_TEST_SET") ? getenv("SBX_TEST_SET") : ""),
			      " ", &rest);
	     word; word = strtok_r(NULL, " ", &rest))
		settings = format("%s --set %s", settings, word);

	const struct ran ran =
		run_command(UNCONFINED, "",
			    SHELL(format("%s run%s -- sh -c 'cd ~/.aws; cat credentials | wc'",
					 built("bin/sbx"), settings)));

	assert_contains(ran.err,
			format("blocked: read %s (cat)\n", scratch("home/.aws/credentials")));
	assert_contains(ran.err, format("--set expose=%s\n", scratch("home/.aws/credentials")));
}

START_TEST(imported_policy_hides_them_too)
{
	static const char *const policies[] = {"{\"type\": \"workspace-write\"}",
					       "{\"filesystem\": {\"allowWrite\": [\".\"]}}"};

	set_home("home");
	write_file("../home/.netrc", TOKEN);
	for (size_t i = 0; i < COUNT(policies); i++) {
		ck_assert_int_eq(
			attempt(VIA_RUN, policies[i], ARGV("read", scratch("home/.netrc"))),
			EACCES);
		ck_assert_int_ne(run_command(VIA_RUN, policies[i],
					     SHELL("mkdir -p .gemini; : >.gemini/settings.json"))
					 .status,
				 0);
	}
}

TEST_MAIN(EACH(every_entry_is_hidden_until_it_is_granted, homes),
	  ONCE(socket_among_secrets_is_not_granted_with_a_folder_above),
	  EACH(control_reads_a_renewed_token, renewals),
	  TIMES(renewed_token_stays_hidden, COUNT(renewals) * COUNT(homes)),
	  EACH(mixed_file_keeps_its_settings, homes), ONCE(what_is_no_secret_stays_readable),
	  EACH_CASE(stated_rule_ranks_as_documented, rankings),
	  ONCE(secret_is_hidden_by_every_name), ONCE(home_in_a_folder_that_cannot_be_listed),
	  ONCE(link_with_a_public_name_opens_no_secret),
	  ONCE(file_that_is_named_like_a_secrets_draft_can_be_exposed),
	  ONCE(variable_that_names_no_secret_hides_nothing),
	  ONCE(tool_names_the_secret_and_its_flag), ONCE(imported_policy_hides_them_too))
