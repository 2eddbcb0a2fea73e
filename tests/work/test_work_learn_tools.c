/* SPDX-License-Identifier: MIT */
/*
 * sbx learn with real tools that write outside the workspace, each in a fresh home folder, offline.
 * SBX_TEST_QUESTIONS names a file that gains a line for each tool, with what it was asked.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/home.h"
#include "support/network.h"

#define WHEEL "hi-1-py3-none-any.whl"
#define MAKE_WHEEL                                                                                 \
	"d=hi-1.dist-info; mkdir $d; echo 'def main(): pass' >hi.py\n"                             \
	"printf 'Metadata-Version: 2.1\\nName: hi\\nVersion: 1\\n' >$d/METADATA\n"                 \
	"printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >$d/WHEEL\n"   \
	"printf '[console_scripts]\\nhi = hi:main\\n' >$d/entry_points.txt\n"                      \
	"printf '%s,,\\n' hi.py $d/* >$d/RECORD; python3 -m zipfile -c " WHEEL " hi.py $d"

static const struct {
	const char *program;
	const char *inputs;  /* shell text that makes them in the workspace */
	const char *command; /* shell text */
	const char *product; /* a pattern for what it leaves in the home folder */
} tools[] = {
	/* Installers */
	{"pip3", MAKE_WHEEL, "PIP_BREAK_SYSTEM_PACKAGES=1 pip3 install --user --no-index " WHEEL,
	 ".local/bin/hi"},
	{"pipx", MAKE_WHEEL, "PIP_NO_INDEX=1 pipx install ./" WHEEL, ".local/bin/hi"},
	{"npm",
	 "mkdir package; echo '#!/bin/sh' >package/hi\n"
	 "echo '{\"name\": \"hi\", \"version\": \"1.0.0\", \"bin\": \"hi\"}' "
	 ">package/package.json\n"
	 "tar czf hi.tgz package",
	 "npm install --global --offline --prefix ~/.npm-global ./hi.tgz", ".npm-global/bin/hi"},
	{"cargo",
	 "mkdir src; echo 'fn main() {}' >src/main.rs\n"
	 "printf '[package]\\nname = \"hi\"\\nversion = \"1.0.0\"\\n' >Cargo.toml",
	 "cargo install --offline --debug --path . --root ~/.cargo", ".cargo/bin/hi"},
	{"go", "echo 'module hi' >go.mod; echo 'package main; func main() {}' >hi.go",
	 "GOBIN=~/go/bin go install", "go/bin/hi"},
	{"gem",
	 "mkdir lib; : >lib/hi.rb; echo 'Gem::Specification.new(\"hi\", \"1\") { |s| "
	 "s.summary = s.author = \"hi\"; s.files = [\"lib/hi.rb\"] }' >hi.gemspec\n"
	 "gem build hi.gemspec",
	 "gem install --local --user-install --no-document hi-1.gem",
	 ".local/share/gem/ruby/*/gems/hi-1/lib/hi.rb"},
	{"perl",
	 "mkdir lib; echo '1;' >lib/Hi.pm\n"
	 "echo 'use ExtUtils::MakeMaker; WriteMakefile(NAME => \"Hi\")' >Makefile.PL",
	 "perl Makefile.PL INSTALL_BASE=$HOME/perl5 && make install", "perl5/lib/perl5/Hi.pm"},
	{"cmake",
	 ": >hi; printf 'cmake_minimum_required(VERSION 3.15)\\nproject(hi NONE)\\n"
	 "install(PROGRAMS hi TYPE BIN)\\ninstall(FILES hi DESTINATION share/hi)\\n' "
	 ">CMakeLists.txt",
	 "cmake -B build && cmake --install build --prefix ~/.local", ".local/share/hi/hi"},

	/* Managers of versions and environments */
	{"rbenv", "", "rbenv rehash && rbenv global system", ".rbenv/version"},
	{"python3", "", "python3 -m venv --without-pip ~/.virtualenvs/hi",
	 ".virtualenvs/hi/pyvenv.cfg"},
	{"direnv", "echo 'export HI=1' >.envrc", "direnv allow", ".local/share/direnv/allow/*"},
	{"update-alternatives", "",
	 "mkdir -p ~/.alternatives/links ~/.local/bin && update-alternatives --log /dev/null "
	 "--altdir ~/.alternatives/links --admindir ~/.alternatives "
	 "--install ~/.local/bin/hi hi /bin/true 1",
	 ".local/bin/hi"},

	/* Clients, and the settings of tools */
	{"git", "", "git config --global user.name Hi", ".gitconfig"},
	{"gh", "", "gh config set git_protocol ssh", ".config/gh/config.yml"},
	{"docker", "", "docker context create hi --docker host=unix:///nonexistent",
	 ".docker/contexts/meta/*/meta.json"},
	{"podman", "", "podman system connection add hi unix:///nonexistent",
	 ".config/containers/*con*"},
	{"update-mime-database", "",
	 "mkdir -p ~/.local/share/mime/packages && update-mime-database ~/.local/share/mime",
	 ".local/share/mime/mime.cache"},
	{"keytool", "",
	 "keytool -genseckey -keyalg AES -keysize 128 -storepass secret -keystore ~/.keystore",
	 ".keystore"},
	{"ccache", "", "ccache --max-size 1G", ".config/ccache/ccache.conf"},
	{"xdg-mime", "", "mkdir -p ~/.config && xdg-mime default hi.desktop text/x-hi",
	 ".config/mimeapps.list"},
	{"npm", "", "npm config set fund false", ".npmrc"},
	{"pip3", "", "pip3 config set global.timeout 9", ".config/pip/pip.conf"},
	{"go", "", "go env -w GOFLAGS=-mod=mod", ".config/go/env"},
};

/* Only `make deps test-tools` installs these. */
static const char *const extras[] = {"pipx",   "gem",	   "rbenv",
				     "direnv", "gh",	   "docker",
				     "ccache", "xdg-mime", "update-mime-database",
				     NULL};

static struct ran shell(const char *script)
{
	return run_command(UNCONFINED, "", ARGV("sh", "-ec", script));
}

static int count_lines(const char *text)
{
	int count = 0;

	for (; text && *text; text++)
		count += *text == '\n';
	return count;
}

/* Runs the tool in a workspace and a home folder that are both new. options is shell text. */
static struct ran run_afresh(int tool, const char *name, const char *options)
{
	const char *workspace = scratch(format("%s/project", name));

	assert_succeeded(shell(format("mkdir ../../%1$s; cp -R . '%2$s'", name, workspace)));
	set_home(format("%s/home", name));
	const struct ran ran = run_command(
		UNCONFINED, "",
		ARGV("sh", "-c",
		     format("cd \"$1\" && exec \"$0\" %s -- sh -c \"echo >>counter; $2\"", options),
		     built("bin/sbx"), workspace, tools[tool].command));

	ck_assert_msg(ran.status == 0, "%s: the %s run gave %d: %.3000s%.3000s",
		      tools[tool].command, name, ran.status, ran.out, ran.err);
	ck_assert_int_eq(count_lines(read_file(format("%s/counter", workspace))), 1);
	assert_succeeded(shell(format("ls -d ~/%s", tools[tool].product)));
	return ran;
}

static void keep_questions(int tool, const char *questions)
{
	const char *path = getenv("SBX_TEST_QUESTIONS");
	FILE *out = path ? fopen(path, "ae") : NULL;

	if (!out)
		return;
	fprintf(out, "%s\t%d", tools[tool].command, count_lines(questions));
	for (char *rest = format("%s", questions), *line; *(line = strsep(&rest, "\n"));)
		fprintf(out, "\t%s", member_text(parse_object(line), "grant"));
	fputc('\n', out);
	fclose(out);
}

START_TEST(two_questions_teach_a_policy_that_passes)
{
	if (geteuid() == 0)
		skip("as root, tools such as gem and podman write in the system's folders");
	/* A version manager's shims would lead into the real home folder. */
	MUST(setenv("PATH", "/usr/bin:/bin:/usr/local/bin", 1) == 0);
	MUST(setenv("DOCKER_HOST", "unix:///nonexistent", 1) == 0);
	MUST(setenv("npm_config_update_notifier", "false", 1) == 0);
	if (listed(extras, tools[_i].program) &&
	    shell(format("command -v %s", tools[_i].program)).status != 0)
		skip("%s is missing; make deps test-tools installs it", tools[_i].program);
	need_program(tools[_i].program);
	run_observed("", ARGV("true"));
	enter_private_network();
	/* gpg would find the user's own agent there. */
	if (exists("/run/user"))
		MUST(mount("none", "/run/user", "tmpfs", 0, "mode=555") == 0);
	set_home("setup/home");
	make_dir(scratch("setup/project"));
	MUST(chdir(scratch("setup/project")) == 0);
	assert_succeeded(shell(tools[_i].inputs));
	write_file(scratch("questions"), "");
	/* Nothing is granted outside the test's own home folder. */
	write_file(scratch("approver"),
		   format("#!/bin/sh\ncase $(tee -a '%s') in\n"
			  "*'\"grant\": \"'[a-z]*'=%s/'*) echo always ;;\nesac\n",
			  scratch("questions"), scratch("first/home")));
	MUST(chmod(scratch("approver"), 0755) == 0);

	const char *policy =
		run_afresh(_i, "first",
			   format("learn $(for s in ${SBX_TEST_SET:-}; do echo --set $s; done) "
				  "--approver '%s'",
				  scratch("approver")))
			.out;
	const char *questions = read_file(scratch("questions"));

	keep_questions(_i, questions);
	ck_assert_msg(count_lines(questions) >= 1 && count_lines(questions) <= 2,
		      "%s: %d questions: %s", tools[_i].command, count_lines(questions), questions);
	write_file(scratch("learned.yaml"), policy);
	const struct ran again =
		run_afresh(_i, "second", format("run --policy '%s'", scratch("learned.yaml")));

	assert_lacks(again.err, "sbx: blocked");
	assert_lacks(again.err, "sbx: warning");
}
END_TEST

TEST_MAIN(EACH(two_questions_teach_a_policy_that_passes, tools))
