#include "access/rule.h"

#include <limits.h>
#include <stdlib.h>

/* Not all of /etc: a command run by root could read the machine's own secrets there. */
const char *const rule_system_paths[] = {
	"/bin",
	"/sbin",
	"/lib",
	"/lib32",
	"/lib64",
	"/usr",
	"/nix/store",
	"/etc/alternatives",
	"/etc/bash.bashrc",
	"/etc/ca-certificates",
	"/etc/crypto-policies",
	"/etc/debian_version",
	"/etc/fonts",
	"/etc/gai.conf",
	"/etc/gitattributes",
	"/etc/gitconfig",
	"/etc/group",
	"/etc/host.conf",
	"/etc/hostname",
	"/etc/hosts",
	"/etc/inputrc",
	"/etc/java*",
	"/etc/ld*",
	"/etc/locale.alias",
	"/etc/localtime",
	"/etc/mime.types",
	"/etc/nsswitch.conf",
	"/etc/os-release",
	"/etc/passwd",
	"/etc/perl",
	"/etc/pki/ca-trust",
	"/etc/pki/tls/certs",
	"/etc/pki/tls/openssl.cnf",
	"/etc/profile",
	"/etc/profile.d",
	"/etc/protocols",
	"/etc/python*",
	"/etc/resolv.conf",
	"/etc/services",
	"/etc/ssl/cert.pem",
	"/etc/ssl/certs",
	"/etc/ssl/openssl.cnf",
	"/etc/terminfo",
	"/etc/timezone",
	"/sys/devices/system/cpu",
	"/sys/devices/system/node",
	"/sys/fs/cgroup",
	"/sys/kernel/mm",
#ifdef __APPLE__
	"/Applications/Xcode.app",
	"/Library/Apple",
	"/Library/Developer/CommandLineTools",
	"/System/Cryptexes",
	"/System/Library",
	"/System/Volumes/Preboot/Cryptexes",
	"/opt/homebrew/Cellar",
	"/opt/homebrew/bin",
	"/opt/homebrew/lib",
	"/opt/homebrew/opt",
	"/opt/homebrew/share",
	"/var/db/dyld",
	"/var/db/timezone",
	"/var/select",
#endif
	NULL,
};

const char *const rule_devices[] = {"null", "zero", "full", "random", "urandom", "tty", NULL};

bool rule_add(struct access_plan *plan, const struct rule *rule)
{
	return strv_addf(&plan->rule, "%d,%d,%d,%d,%s", (int)rule->kind, (int)rule->source,
			 rule->line, rule->glob_at + 1, rule->path);
}

static int take_number(const char **word, long bound)
{
	char *end;
	long number = strtol(*word, &end, 10);

	if (end == *word || *end != ',' || number < 0 || number >= bound)
		return -1;
	*word = end + 1;
	return (int)number;
}

bool rule_parse(const char *word, struct rule *rule)
{
	int kind = take_number(&word, RULE_KINDS), source = take_number(&word, RULE_SOURCES);
	int line = take_number(&word, INT_MAX), glob_end = take_number(&word, PATH_MAX);

	if (kind < 0 || source < 0 || line < 0 || glob_end < 0 || !*word)
		return false;
	for (int i = 0; i < glob_end; i++)
		if (!word[i])
			return false;
	*rule = (struct rule){(enum rule_kind)kind, (enum rule_source)source, line, glob_end - 1,
			      word};
	return true;
}

bool rule_is_plain(const struct rule *rule)
{
	/* Real names hold brackets too. */
	return rule && rule->source != FROM_BRACES &&
	       (rule->glob_at < 0 || !strchr(rule->path + rule->glob_at, '*'));
}

bool rule_hides(const struct rule *rule)
{
	return rule && rule->kind >= RULE_REDACT;
}

void rule_describe(const struct access_plan *plan, const struct rule *rule, struct buf *text)
{
	static const char *const keys[RULE_KINDS] = {"read", "write",	     "protect",
						     "deny", "unix_sockets", "expose"};

	if (rule->line && plan->policy_file)
		buf_addf(text, "%s: ", plan->policy_file);
	if (rule->line)
		buf_addf(text, "line %d: ", rule->line);
	switch (rule->source) {
	case FROM_DEFAULT:
		buf_addf(text, "read: everything, by default");
		break;
	case FROM_WORKSPACE:
		buf_addf(text, "workspace: %s", plan->workspace);
		break;
	case FROM_TMP:
		buf_addf(text, "tmp: %s (%s)", plan->tmp_name ? "own" : "shared", rule->path);
		break;
	case FROM_BUILTIN:
		buf_addf(text, "%s (%s)",
			 rule->kind == RULE_GUARD ? ":autorun is read-only by default"
						  : ":secrets is hidden by default",
			 rule->path);
		break;
	case FROM_STATE:
		buf_addf(text, "state: %s is closed to commands", rule->path);
		break;
	case FROM_CACHE:
	case FROM_SHARED_CACHE:
		buf_addf(text, "caches: %s (%s)", rule->source == FROM_CACHE ? "private" : "shared",
			 rule->path);
		break;
	case FROM_SYSTEM:
	case FROM_APPROVED_SYSTEM:
		buf_addf(text, "read: :system (%s)", rule->path);
		break;
	case FROM_SECRETS:
		buf_addf(text, "deny: :secrets (%s)", rule->path);
		break;
	case FROM_GIT:
		buf_addf(text, "git: %s", plan->git == GIT_WRITE ? "write" : "read-only");
		break;
	case FROM_AUTORUN_GIT:
		buf_addf(text, ":autorun is read-only by default (git's hooks and settings)");
		break;
	case FROM_COMMANDS:
		buf_addf(text, "commands.deny: %s", rule->path);
		break;
	case FROM_MOUNT:
		buf_addf(text, "mounts: %s", rule->path);
		break;
	case FROM_SELF:
		buf_addf(text, "always protected: %s", rule->path);
		break;
	default:
		buf_addf(text, "%s: %s", keys[rule->kind], rule->path);
	}
}
