/* Importing sandbox-runtime's allowed and denied domains as `hosts`, which can only allow. */
#include <stdio.h>
#include <stdlib.h>

#include "access/hosts.h"
#include "policy/import/import.h"

#define ALLOWED "network.allowedDomains"
#define DENIED "network.deniedDomains"

/* Each denied domain is compared with each allowed one. sbx-policy(5) states this limit. */
static const size_t most_denied = 1000;

enum overlap {
	APART,
	IN_PART,
	WHOLLY
};

/* A lone "*" becomes a wildcard with an empty name. */
static bool parse_denied(const char *text, struct destination *denied)
{
	char named[sizeof(denied->name)];

	if (text[0] != '*' || (text[1] && text[1] != ':'))
		return destination_parse(text, denied);
	snprintf(named, sizeof(named), "*.any%s", text + 1);
	if (!destination_parse(named, denied))
		return false;
	denied->name[0] = '\0';
	return true;
}

static bool name_covers(const struct destination *wide, const struct destination *narrow)
{
	const size_t tail = strlen(wide->name), whole = strlen(narrow->name);

	if (!wide->is_wildcard)
		return strcmp(wide->name, narrow->name) == 0;
	return !tail || (!narrow->is_literal && whole >= tail &&
			 strcmp(narrow->name + whole - tail, wide->name) == 0);
}

static enum overlap overlap_of(const struct destination *denied, const struct destination *allowed)
{
	if (denied->port && allowed->port && denied->port != allowed->port)
		return APART;
	if (name_covers(denied, allowed))
		return denied->port && !allowed->port ? IN_PART : WHOLLY;
	/* To the proxy, localhost and its addresses stand for one another. */
	if (destination_is_loopback(denied) && destination_is_loopback(allowed))
		return denied->is_literal && allowed->is_literal ? APART : IN_PART;
	/* A name may lead to any public address. Other addresses have to be listed themselves. */
	if (denied->is_literal && !allowed->is_literal)
		return address_classify(&denied->address) == ADDRESS_PUBLIC ? IN_PART : APART;
	return name_covers(allowed, denied) ? IN_PART : APART;
}

/* Gives an array to free, or NULL without memory. The entries have been checked. */
static struct destination *parse_all_denied(const sbx_policy *policy)
{
	const struct strv *texts = &policy->origin.denied_hosts;
	struct destination *denied = calloc(texts->count + 1, sizeof(*denied));

	for (size_t i = 0; denied && i < texts->count; i++)
		parse_denied(texts->items[i], &denied[i]);
	return denied;
}

/* Sets *by to the denied entry that takes most from an allowed one. */
static enum overlap find_overlap(const sbx_policy *policy, const struct destination *denied,
				 const char *entry, const char **by)
{
	const struct strv *texts = &policy->origin.denied_hosts;
	struct destination allowed;
	enum overlap most = APART;

	if (!destination_parse(entry, &allowed))
		return APART;
	for (size_t i = 0; i < texts->count; i++) {
		enum overlap found = overlap_of(&denied[i], &allowed);

		if (found > most) {
			most = found;
			*by = texts->items[i];
		}
	}
	return most;
}

int import_domains(struct document *doc)
{
	const char *entry, *by = "";

	if (import_entry(doc, DENIED, most_denied))
		return import_fail(doc, DENIED, "more than %zu entries; list only what is allowed",
				   most_denied);
	for (size_t i = 0; (entry = import_entry(doc, DENIED, i)); i++) {
		if (!parse_denied(entry, &(struct destination){0}))
			return import_fail(doc, DENIED,
					   "bad value \"%.100s\": expected a name, *.name, * or an "
					   "address, and then perhaps :PORT",
					   entry);
		if (!strv_add(&doc->policy->origin.denied_hosts, entry))
			return error_nomem(doc->err);
	}
	AUTO_FREE struct destination *parsed = parse_all_denied(doc->policy);
	if (!parsed)
		return error_nomem(doc->err);
	for (size_t i = 0; (entry = import_entry(doc, ALLOWED, i)); i++) {
		const enum overlap overlap = find_overlap(doc->policy, parsed, entry, &by);

		if (overlap == IN_PART)
			return import_fail(doc, DENIED,
					   "libsbx cannot take \"%.100s\" out of \"%.100s\"; list "
					   "only what is allowed",
					   by, entry);
		if (overlap == APART)
			TRY(import_put(doc, ALLOWED, KEY_HOSTS, entry));
	}
	return 0;
}

int import_check_domains(const sbx_policy *policy, sbx_error **err)
{
	const struct setting *hosts = &policy->settings[KEY_HOSTS];
	const char *by = *strv_items(&policy->origin.denied_hosts);

	if (!by)
		return 0;
	if (policy_number(policy, KEY_NETWORK))
		return error_set(err, SBX_EPOLICY,
				 "network: on would allow %s, which is in " DENIED, by);
	struct destination *parsed = parse_all_denied(policy);
	int rc = parsed ? 0 : error_nomem(err);

	for (size_t i = 0; rc == 0 && i < hosts->count; i++)
		if (find_overlap(policy, parsed, hosts->values[i].text, &by) != APART)
			rc = error_set(err, SBX_EPOLICY,
				       "hosts: %s would allow %s, which is in " DENIED,
				       hosts->values[i].text, by);
	free(parsed);
	return rc;
}
