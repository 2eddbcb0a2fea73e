/* SPDX-License-Identifier: MIT */
/* Renames and links between writable paths, grants on one file, and files that must be root's. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/home.h"

#define PYTHON(code) "python3 -c 'import os, shutil, tempfile\n" code "'"

static struct ran sh(enum route route, const char *policy, const char *script)
{
	return run_command(route, policy, ARGV("/bin/sh", "-ec", script, built("tests/probe")));
}

static const char *outside(const char *script)
{
	const struct ran ran = sh(UNCONFINED, "", script);

	assert_succeeded(ran);
	return ran.out;
}

/* What the command made, with the number of each file's names, and its size. */
#define LOOK "cd ..; find ws outside -printf '%p %y %m %n\\n' -type f -exec cat {} + | sort"
#define FURNISH                                                                                    \
	"rm -rf ./* ../outside/*; mkdir -p dir/sub ../outside/folder; echo mine >file; "           \
	"echo deep >dir/sub/file; echo theirs >../outside/other"

static const char *const crossings[] = {
	"$0 rename file ../outside/new",
	"$0 rename ../outside/other file",
	"$0 rename dir ../outside/folder; echo more >>../outside/folder/sub/file",
	"$0 exchange dir ../outside/other",
	"$0 link file ../outside/new; echo more >>file",
	"ln -s file symbolic; $0 link symbolic ../outside/new",
	"exec 3>>file; $0 rename file ../outside/new; echo one >&3; echo two >>/dev/fd/3",
	"cd dir; $0 rename ../dir ../../outside/new; echo made >sub/made; chmod 700 .",
	"top=$PWD/..; cd dir/sub; $0 rename $top/ws/dir $top/outside/new; "
	"$0 rename $top/outside/new $top/outside/newer; mv file moved; cat moved >made",
	PYTHON("fd = os.open(\"file\", os.O_WRONLY)\n"
	       "os.rename(\"file\", \"../outside/new\")\n"
	       "os.fchmod(fd, 0o600)"),
	PYTHON("fd = os.open(\".\", os.O_TMPFILE | os.O_WRONLY, 0o640)\n"
	       "os.link(f\"/proc/self/fd/{fd}\", \"new\", "
	       "dst_dir_fd=os.open(\"../outside\", os.O_RDONLY))\n"
	       "os.write(fd, b\"late\")"),
};

static const char *const two_writable[] = {
	"write: [../outside]",
	"{write: [../outside, ':autorun'], tmp: shared, hard_links: shared}",
};

START_TEST(crossing_ends_as_it_does_outside)
{
	const char *script = crossings[(size_t)_i % COUNT(crossings)];

	outside(FURNISH);
	outside(script);

	const char *expected = outside(LOOK);

	outside(FURNISH);

	const struct ran ran = sh(VIA_RUN, two_writable[(size_t)_i / COUNT(crossings)], script);

	ck_assert_msg(ran.status == 0, "%s: %s%s", script, ran.out, ran.err);
	ck_assert_str_eq(outside(LOOK), expected);
	ck_assert_str_eq(serious_denials(ran.result), "");
}

static probe_call barred[] = {
	{"rename", "dir", "../outside/new"},
	{"rename", "dir/sub/file", "../outside/new"},
	{"link", "dir/sub/file", "../outside/new"},
	{"rename", "../outside/other", "dir/sub/file"},
	{"exchange", "../outside/folder", "dir"},
	{"rename", "file", "../outside/closed"},
	{"rename", "../outside", "new"},
};

START_TEST(crossing_keeps_to_the_rules)
{
	outside(FURNISH);
	assert_blocked(VIA_RUN, "{write: [../outside], protect: [dir/sub/file, ../outside/closed]}",
		       barred[_i]);
}

START_TEST(what_is_moved_to_tmp_is_the_workspaces)
{
	make_dir("../tmp");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	write_file("file", "mine\n");
	assert_succeeded(sh(VIA_RUN, "", "$0 rename file ../tmp/moved"));
	assert_succeeded(sh(VIA_RUN, "", "echo more >>../tmp/moved; $0 rename ../tmp/moved back"));
	ck_assert_str_eq(read_file("back"), "mine\nmore\n");
}

#define FILE_NAME "../home/settings"
#define OLD "[a]\n\tb = old\n"
#define NEW "[a]\n\tb = new\n"
#define GRANT "write: [" FILE_NAME "]"
#define LIST "ls -A ../home"

/* The folder holds a secret, as a real home folder does. */
static void set_up_file(void)
{
	set_home("home");
	/* The tests list the home folder, where caches would be kept. */
	MUST(setenv("XDG_STATE_HOME", "/dev/null", 1) == 0);
	write_file("../home/.netrc", TOKEN);
	write_file(FILE_NAME, OLD);
	MUST(chmod(FILE_NAME, 0640) == 0);
}

static const char *const saves[] = {
	"sed -i s/old/new/ " FILE_NAME,
	"perl -pi -e s/old/new/ " FILE_NAME,
	"git config --file " FILE_NAME " a.b new",
	"sed s/old/new/ " FILE_NAME " >next; chmod 640 next; mv next " FILE_NAME,
	/* The text is still in Python's buffer at the rename. */
	PYTHON("with tempfile.NamedTemporaryFile(\"w\", dir=\"../home\", delete=False) as f:\n"
	       " f.write(open(\"" FILE_NAME "\").read().replace(\"old\", \"new\"))\n"
	       " shutil.copymode(\"" FILE_NAME "\", f.name)\n"
	       " os.replace(f.name, \"" FILE_NAME "\")"),
	PYTHON("text = open(\"" FILE_NAME "\").read().replace(\"old\", \"new\")\n"
	       "open(\"" FILE_NAME ".tmp\", \"w\").close()\n"
	       "open(\"" FILE_NAME ".tmp\", \"a\").write(text)\n"
	       "os.chmod(\"" FILE_NAME ".tmp\", 0o640)\n"
	       "os.replace(\"" FILE_NAME ".tmp\", \"" FILE_NAME "\")"),
};

START_TEST(write_grant_survives_a_save_inside)
{
	struct stat st;

	set_up_file();

	const char *names = outside(LIST);
	const char *script =
		format("%s\n%s\ntest -w $HOME/settings; echo '#' >>" FILE_NAME "; cat " FILE_NAME,
		       saves[_i], saves[_i]);

	sh(VIA_RUN, "", saves[_i]);
	ck_assert_str_eq(read_file(FILE_NAME), OLD);

	const struct ran ran = sh(VIA_RUN, GRANT, script);

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, NEW "#\n");
	ck_assert_str_eq(read_file(FILE_NAME), NEW "#\n");
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert_str_eq(outside(LIST), names);
	MUST(stat(FILE_NAME, &st) == 0);
	ck_assert_int_eq(st.st_mode, S_IFREG | 0640);
}

#define HOST_SAVES "sed -i s/old/new/ " FILE_NAME

static const char *const write_grants[] = {
	GRANT,
	GRANT "\nread: [':system']",
	GRANT "\ndeny: [../home]",
};

START_TEST(write_grant_survives_a_save_outside)
{
	set_up_file();
	ck_assert_str_eq(
		after_the_host(VIA_RUN, write_grants[_i], HOST_SAVES,
			       "exec 3>>" FILE_NAME "; echo one >&3; echo two >>/dev/fd/3; "
			       "chmod 600 " FILE_NAME "; cat " FILE_NAME " ../home/.netrc"),
		NEW "one\ntwo\n");
	ck_assert_str_eq(outside("stat -c %a " FILE_NAME "; cat " FILE_NAME),
			 "600\n" NEW "one\ntwo\n");
}

static const char *const read_grants[] = {
	"read: [':system', " FILE_NAME "]",
	"read: [/, " FILE_NAME "]",
	"{read: [/, " FILE_NAME "], deny: [../home]}",
};

START_TEST(read_grant_survives_a_save_outside)
{
	set_up_file();
	ck_assert_str_eq(after_the_host(VIA_RUN, read_grants[_i], HOST_SAVES,
					"exec 3<" FILE_NAME "; echo x >>/dev/fd/3; "
					"chmod 600 /dev/fd/3; sed -i s/new/x/ " FILE_NAME "; "
					"cat " FILE_NAME " ../home/.netrc"),
			 NEW);
	ck_assert_str_eq(outside("stat -c %a " FILE_NAME "; cat " FILE_NAME), "640\n" NEW);
}

START_TEST(grant_does_not_follow_the_hosts_link)
{
	set_up_file();
	write_file("../home/other", OLD);
	after_the_host(VIA_RUN, GRANT, "ln -sf other " FILE_NAME,
		       "echo x >>" FILE_NAME "; " HOST_SAVES);
	ck_assert_str_eq(read_file("../home/other"), OLD);
}

#define DRAFT "echo text >" FILE_NAME ".tmp; "

static const char *const beside[] = {
	"echo text >../home/.bash_login",
	"set -C; echo text >../home/.bash_login",
	"cp " FILE_NAME " ../home/copy",
	"mkdir " FILE_NAME ".tmp",
	"$0 rename " FILE_NAME " " FILE_NAME ".tmp",
	DRAFT "$0 rename " FILE_NAME ".tmp ../home/.bash_login",
	DRAFT "$0 link " FILE_NAME ".tmp ../home/.bash_login",
	DRAFT "$0 rename " FILE_NAME ".tmp ../home/other",
	DRAFT "$0 exchange " FILE_NAME ".tmp " FILE_NAME,
	"ln -s other link; $0 rename link " FILE_NAME,
	"$0 rename ../home/other " FILE_NAME,
};

START_TEST(write_grant_gives_no_more)
{
	const char *look = "cd ../home; find . -mindepth 1 -printf '%p %y %i %n %s\\n' | sort";

	set_up_file();
	write_file("../home/other", "other");

	const char *before = outside(look);
	const struct ran ran = sh(VIA_RUN, GRANT, format("%s; echo >done", beside[_i]));

	ck_assert_str_eq(outside(look), before);
	ck_assert_str_ne(serious_denials(ran.result), "");
	outside(format("rm -f link; %s", beside[_i]));
	ck_assert_str_ne(outside(look), before);
}

/* An ordinary user cannot take a name out of a read-only folder. */
START_TEST(save_leaves_no_second_name)
{
	set_up_file();
	write_file("dir/next", NEW);
	sh(VIA_RUN, GRANT, "chmod a-w dir; $0 rename dir/next " FILE_NAME);
	MUST(chmod("dir", 0755) == 0);
	ck_assert_str_eq(read_file(FILE_NAME), exists("dir/next") ? OLD : NEW);
}

START_TEST(draft_has_no_name_and_its_loss_is_told)
{
	set_up_file();

	const struct ran ran = run_observed(GRANT, SHELL(DRAFT LIST));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, outside(LIST));
	ck_assert(!exists(FILE_NAME ".tmp"));
	only_denial(ran.result, SBX_OP_WRITE, scratch("home/settings.tmp"));
	ck_assert_ptr_nonnull(strstr(sbx_result_warnings(ran.result)[0], "is discarded"));
}

START_TEST(removed_draft_is_routine)
{
	set_up_file();

	const struct ran ran = sh(VIA_RUN, GRANT, DRAFT "$0 unlink " FILE_NAME ".tmp");

	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert_ptr_nonnull(sbx_result_denial(ran.result, 0));
}

START_TEST(copy_of_roots_file_keeps_to_the_rules)
{
	const char *file = "/etc/ssh/ssh_config";
	const char *look = format("stat -c '%%a %%s %%Y' %s; cat %s", file, file);

	if (!exists(file) && !in_ci())
		skip("OpenSSH is not installed");
	ck_assert_str_eq(sh(VIA_RUN, "", look).out, outside(look));
	ck_assert_int_ne(sh(VIA_RUN, "", format("test -w %s", file)).status, 0);
	ck_assert_str_eq(sh(VIA_RUN, format("deny: [%s]", file), format("cat %s", file)).out, "");
}

TEST_MAIN(TIMES(crossing_ends_as_it_does_outside, COUNT(crossings) * COUNT(two_writable)),
	  EACH(crossing_keeps_to_the_rules, barred), ONCE(what_is_moved_to_tmp_is_the_workspaces),
	  EACH(write_grant_survives_a_save_inside, saves),
	  EACH(write_grant_survives_a_save_outside, write_grants),
	  EACH(read_grant_survives_a_save_outside, read_grants),
	  ONCE(grant_does_not_follow_the_hosts_link), EACH(write_grant_gives_no_more, beside),
	  ONCE(save_leaves_no_second_name), ONCE(draft_has_no_name_and_its_loss_is_told),
	  ONCE(removed_draft_is_routine), ONCE(copy_of_roots_file_keeps_to_the_rules))
