/* SPDX-License-Identifier: MIT */
/* Policy files as editors save them and people type them, in each format. */
#include <stdint.h>
#include <stdio.h>

#include "support/owned.h"

/* Each denies this file and turns the network on, or for the last allows a host. */
#define SECRET "caf\u00e9\U0001F511"

static const uint_least16_t *const formats[] = {
	u"# a comment\nnetwork: on\ndeny:\n  - " SECRET " # another\n",
	u"{\n\t\"network\": true,\n\t\"deny\": [\"" SECRET "\"]\n}\n",
	u"{\n\t\"type\": \"read-only\",\n\t\"network_access\": true\n}\n",
	u"{\n\t\"filesystem\": {\"denyRead\": [\"" SECRET "\"]},\n"
	"\t\"network\": {\"allowedDomains\": [\"a.test\"]}\n}\n",
};

enum {
	CODEX = 2
};

static const struct saving {
	enum {
		UTF8,
		UTF16_LE,
		UTF16_BE
	} encoding;
	bool mark;
	const char *newline;
} savings[] = {
	{UTF8, false, "\n"},  {UTF8, false, "\r\n"},	{UTF8, false, "\r"},	{UTF8, true, "\n"},
	{UTF8, true, "\r\n"}, {UTF16_LE, true, "\r\n"}, {UTF16_BE, true, "\n"},
};

static void put_unit(FILE *file, const struct saving *saving, unsigned int unit)
{
	if (saving->encoding == UTF16_BE)
		fputc((int)(unit >> 8), file);
	fputc((int)(unit & 0xff), file);
	if (saving->encoding == UTF16_LE)
		fputc((int)(unit >> 8), file);
}

/* UTF-8 is wanted only for the characters of SECRET. */
static void put_character(FILE *file, const struct saving *saving, uint_least16_t unit)
{
	if (unit == '\n')
		for (const char *at = saving->newline; *at; at++)
			put_unit(file, saving, (unsigned char)*at);
	else if (unit < 0x80 || saving->encoding != UTF8)
		put_unit(file, saving, unit);
	else if (unit < 0xdc00)
		fputs(unit == 0xe9 ? "\u00e9" : "\U0001F511", file);
}

static const char *save(const struct saving *saving, const uint_least16_t *text)
{
	FILE *file = fopen("policy", "w");

	MUST(file != NULL);
	if (saving->mark && saving->encoding == UTF8)
		fputs("\xef\xbb\xbf", file);
	else if (saving->mark)
		put_unit(file, saving, 0xfeff);
	for (; *text; text++)
		put_character(file, saving, *text);
	MUST(fclose(file) == 0);
	return "policy";
}

START_TEST(every_way_of_saving_means_the_same)
{
	write_file(SECRET, "");
	for (size_t i = 0; i < COUNT(formats); i++) {
		sbx_policy *policy = NULL;

		OK(sbx_policy_load(save(&savings[_i], formats[i]), &policy, &err));
		ck_assert(policy_allows(policy, SBX_OP_NETWORK, "a.test:443"));
		ck_assert(policy_allows(policy, SBX_OP_READ, SECRET) == (i == CODEX));
		sbx_policy_free(policy);
	}
}

START_TEST(an_empty_file_is_the_default)
{
	sbx_policy *policy = NULL;

	OK(sbx_policy_load(save(&savings[_i], _i % 2 ? u"\n\n" : u""), &policy, &err));
	ck_assert(policy_allows(policy, SBX_OP_WRITE, "file"));
	ck_assert(!policy_allows(policy, SBX_OP_NETWORK, "a.test:443"));
	sbx_policy_free(policy);
}

START_TEST(lines_are_counted_in_every_way_of_saving)
{
	static const struct {
		const uint_least16_t *text;
		const char *cause;
	} texts[] = {
		{u"git: write\n\nmode: sideways\n", "sideways"},
		{u"git: write\n\nmode: \x01\n", "control characters"},
		{u"{\n\"type\":\n\"sideways\"}\n", "sideways"},
	};
	sbx_policy *policy = NULL;

	for (size_t i = 0; i < COUNT(texts); i++)
		FAILS(sbx_policy_load(save(&savings[_i], texts[i].text), &policy, &err),
		      SBX_EPOLICY, "policy: line 3", texts[i].cause);
}

START_TEST(another_encoding_is_named)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse("git: write\ndeny: [caf\xe9]\n", &policy, &err), SBX_EPOLICY,
	      "line 2", "save it as UTF-8");
	FAILS(sbx_policy_load(save(&(struct saving){UTF16_LE, false, "\n"}, formats[0]), &policy,
			      &err),
	      SBX_EPOLICY, "line 1", "UTF-16 with a byte-order mark");
}

/* Each denies a file, and allows a.test. */
static const char *const typed[][2] = {
	{"network: yes\ndeny: a", "a"},
	{"network: TRUE\nmode: Read-Only\nhermetic: No\ndeny: [a,]", "a"},
	{"%YAML 1.1\n---\nnetwork: 'On'\ndeny:\n- a\n...\n", "a"},
	{"hosts: A.Test\nnetwork: no\ndeny: ./a b", "a b"},
	{"network: on\ndeny: './a, b'", "a, b"},
	{"network: on\ndeny: \"./$a\"", "$a"},
	{"network: !!bool on\ndeny: [!!str no]", "no"},
	{"network: on\ndeny: >-\n  a\n", "a"},
	{"theirs: [&list [a], !theirs b]\nsandbox: {network: on, deny: *list}", "a"},
	{"{\"theirs\": {\"b\": 1, \"b\": 2}, \"sandbox\": {\"network\": true, \"deny\": \"a\"}}",
	 "a"},
	{"{\"network\"\n:true,\"deny\"\t:[\"./a\\\":\"]}", "a\":"},
	{"{\"network\": true, \"deny\": \"./a\xc2\x85 b\xe2\x80\xa8 \x7f\"}",
	 "a\xc2\x85 b\xe2\x80\xa8 \x7f"},
	{"# a comment\n{\"filesystem\": {\"denyRead\": [\"a\",]}, # another\n"
	 "\"network\": {\"allowedDomains\": [\"a.test\"]},}",
	 "a"},
};

START_TEST(what_people_type_is_understood)
{
	const sbx_policy *policy = owned_policy(typed[_i][0]);

	write_file(typed[_i][1], "");
	ck_assert(!policy_allows(policy, SBX_OP_READ, typed[_i][1]));
	ck_assert(policy_allows(policy, SBX_OP_NETWORK, "a.test:443"));
}

/* Each with its cause, which lies on the second line. */
static const char *const slips[][2] = {
	{"git: write\ndeny: a, b", "write a list as [a, b]"},
	{"deny:\n  -a", "write a list as [a, b]"},
	{"deny:\n  a\n  b", "several lines"},
	{"deny:\n  - a\n    - b", "several lines"},
	{"git: write\ndeny: |\n  a\n  b\n", "several lines"},
	{"deny:\n- \u201ca\u201d", "curly quote"},
	{"deny:\n- a\u00a0", "no-break space"},
	{"deny:\n- a // why", "a comment starts with #"},
	{"deny:\n- $HOME/.ssh", "not expanded"},
	{"deny:\n- *.pem", "put quotes round"},
	{"deny:\n\t- a", "tab"},
	{"git: write\ndeny: !include more.yaml", "tags"},
	{"deny:\n- !env SECRET", "tags"},
	{"env.set:\n  A: !env B", "tags"},
	{"mounts:\n- {source: !env A, target: b}", "tags"},
	{"limits:\n  <<: {memory: 1G}", "<< is not supported"},
	{"git: write\nMode: read-only", "did you mean \"mode\""},
	{"git: write\nnetwork: y", "on or off"},
	{"later: key\nversion: 2", "reads format 1"},
	{"{\n// why\n\"deny\": [\"a\"]}", "JSON has no //"},
	{"{\"deny\": [\n/* why */ \"a\"]}", "JSON has no //"},
	{"{\"filesystem\": {\"denyRead\": [\n// why\n\"a\"]}}", "JSON has no //"},
	{"{\"filesystem\": {\n\"denyRead\": \"a\"}}", "a list of strings"},
	{"{\"filesystem\": {\"denyRead\": [\n!env \"a\"]}}", "no tags"},
	{"{\"filesystem\": {\"denyRead\": [\n&a \"a\"]}}", "no anchors"},
	{"{\"type\": \"read-only\",\n\"network_access\": yes}", "expected true, false"},
	{"{\n\"type\": \"Read-Only\"}", "expected read-only"},

	{"deny: [a]\ndeny: [b]", "deny: duplicate key"},
	{"deny: []\n\"deny\": [b]", "deny: duplicate key"},
	{"limits: {memory: 1G}\nlimits: {timeout: 5}", "limits: duplicate key"},
	{"limits: {memory: 1G}\nlimits.memory: 2G", "limits.memory: duplicate key"},
	{"env.set: {A: b,\n A: c}", "env.set.A: duplicate key"},
	{"mounts: [{source: a, target: b,\n target: c}]", "mounts.target: duplicate key"},
	{"sandbox: {}\nsandbox: {}", "sandbox: duplicate key"},
	{"sandbox: {enabled: true,\n enabled: false}", "enabled: duplicate key"},
	{"sandbox: {writable_paths: a,\n write: b}", "write: duplicate key"},
	{"{\"deny\": [\"\\ud83d\\udd11\"],\n\"d\\u0065ny\": []}", "deny: duplicate key"},
	{"{\"deny\": [\"./\\ud83d\\udd11\\\\\", \"]\"], \"limits\": {},\r\"git\": 1.10}",
	 "\"1.10\""},
	{"{\"filesystem\": {},\n\"filesystem\": {}}", "filesystem: duplicate key"},
	{"{\"network\": {\"deniedDomains\": [],\n\"deniedDomains\": []}}", "duplicate key"},
};

START_TEST(a_slip_is_named_with_its_line)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse(slips[_i][0], &policy, &err), SBX_EPOLICY, "line 2: ", slips[_i][1]);
}

/* The entry, in which # stands for its number, can be there `most` times and no more. */
static const struct limit {
	const char *head, *entry, *closer, *tail;
	int most;
	const char *cause;
} limits[] = {
	{"", " ", "", "", 4 << 20, "larger than 4 MiB"},
	{"sandbox:\ntheirs: ", "[", "]", "", 63, "line 2: nested more than 64 deep"},
	{"sandbox:\ntheirs:\n", "- &a# b\n", "", "", 1000, "line 1003: more than 1000 anchors"},
	{"sandbox:\ntheirs: [", "a,", "", "]", 249994, "more than 500000 tokens"},
	{"{\"sandbox\": {}, \"\\ud83d\\udd11\":\n", "[", "]", "}", 63,
	 "line 2: nested more than 64 deep"},
	{"{\"sandbox\": {}, \"\\ud83d\\udd11\": [1", ",1", "", "]}", 249994,
	 "more than 500000 tokens"},
	{"read: a\ndeny:\n", "- a#\n", "", "", 19999, "line 20002: more than 20000 entries"},
	{"env.set:\n", " A#: b\n", "", "", 20000, "line 20002: more than 20000 entries"},
	{"deny: &list\n", "- a#\n", "", "protect: *list", 10000, "more than 20000 entries"},
	{"env.set: {A: &a ", "b", "", ", B: *a}", (2 << 20) - 2, "once it is written out"},
	{"{\"filesystem\": {\"denyRead\": [\"a\"", ",\n\"a#\"", "", "]}}", 19999,
	 "line 20001: more than 20000 entries"},
	{"{\"network\": {\"deniedDomains\": [\"a.test\"", ", \"a#.test\"", "", "]}}", 999,
	 "network.deniedDomains: more than 1000"},
};

static const char *save_repeated(const struct limit *limit, int count)
{
	FILE *file = fopen("policy", "w");

	MUST(file != NULL);
	fputs(limit->head, file);
	for (int i = 0; i < count; i++)
		for (const char *at = limit->entry; *at; at++)
			if (*at == '#')
				fprintf(file, "%d", i);
			else
				fputc(*at, file);
	for (int i = 0; i < count; i++)
		fputs(limit->closer, file);
	fputs(limit->tail, file);
	MUST(fclose(file) == 0);
	return "policy";
}

START_TEST(each_limit_is_as_stated)
{
	const struct limit *limit = &limits[_i];
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_load(save_repeated(limit, limit->most + 1), &policy, &err), SBX_EPOLICY,
	      limit->cause);
	OK(sbx_policy_load(save_repeated(limit, limit->most), &policy, &err));
	sbx_policy_free(policy);
}

START_TEST(a_file_without_end_is_refused)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_load("/dev/zero", &policy, &err), SBX_EPOLICY, "larger than 4 MiB");
}

TEST_MAIN(EACH(every_way_of_saving_means_the_same, savings),
	  EACH(an_empty_file_is_the_default, savings),
	  EACH(lines_are_counted_in_every_way_of_saving, savings), ONCE(another_encoding_is_named),
	  EACH(what_people_type_is_understood, typed), EACH(a_slip_is_named_with_its_line, slips),
	  EACH(each_limit_is_as_stated, limits), ONCE(a_file_without_end_is_refused))
