/*
 * The names that the command has asked for, and the addresses that stand for them. No rule rests on
 * this table: whatever name it gives, the proxy judges that name and looks it up itself.
 */
#include <stdio.h>
#include <stdlib.h>

#include "backend/linux/broker/net/net.h"
#include "protocol/dns.h"

#define BLANKS " \t\r"

enum {
	MOST_FILE = 16 << 20
};

static bool is_listed(const struct run *run, const struct destination *to)
{
	return hosts_find(strv_items(&run->plan.hosts), to);
}

static const struct stand_in *find(const struct run *run, const char *name)
{
	const struct stand_in *table = net_state(run)->stand_ins;

	for (size_t i = 0; i < NET_MOST_STAND_INS && i <= net_state(run)->last_stand_in; i++)
		if (strcmp(table[i].name, name) == 0)
			return &table[i];
	return NULL;
}

/* There are more addresses than places, so one that has been pushed out leads nowhere. */
struct in6_addr stand_in_for(const struct run *run, const struct destination *host)
{
	struct net_state *net = net_state(run);
	const struct stand_in *known = find(run, host->name);
	struct destination literal;
	uint32_t number;

	if (known)
		return dns_stand_in(known->number);
	do {
		number = (uint32_t)(++net->last_stand_in % DNS_STAND_INS);
		literal.address = dns_stand_in(number);
		literal = destination_of(&literal.address, 0);
	} while (is_listed(run, &literal) && number);
	struct stand_in *place = &net->stand_ins[number % NET_MOST_STAND_INS];

	place->number = number;
	memcpy(place->name, host->name, sizeof(place->name));
	return literal.address;
}

/* Cuts the next line off, without its comment. */
static char *next_line(char **rest)
{
	char *line = strsep(rest, "\n");

	if (line)
		line[strcspn(line, "#;")] = '\0';
	return line;
}

/* A resolver asks no server about a name in /etc/hosts, so its client has the real address. */
static void find_in_hosts_file(const struct run *run, struct destination *to)
{
	const struct destination literal = *to;
	/* A grant of the name alone would not reach any other address. */
	bool wants_name = address_classify(&literal.address) == ADDRESS_PUBLIC;
	struct destination named;
	struct in6_addr address;
	AUTO_BUF file = {0};

	buf_add_file(&file, "/etc/hosts", MOST_FILE);
	for (char *rest = file.data, *line, *words, *word; (line = next_line(&rest));) {
		if (!(word = strtok_r(line, BLANKS, &words)) || !address_parse(word, &address) ||
		    !IN6_ARE_ADDR_EQUAL(&address, &literal.address))
			continue;
		while ((word = strtok_r(NULL, BLANKS, &words))) {
			if (!destination_parse(word, &named) || named.is_wildcard)
				continue;
			named.port = literal.port;
			if (is_listed(run, &named)) {
				*to = named;
				return;
			}
			if (wants_name)
				*to = named;
			wants_name = false;
		}
	}
}

struct destination stand_in_destination(const struct run *run, const struct in6_addr *address,
					unsigned int port)
{
	struct destination to = destination_of(address, port);
	const uint32_t number = dns_stand_in_number(address);
	const struct stand_in *place = &net_state(run)->stand_ins[number % NET_MOST_STAND_INS];

	if (place->number == number && *place->name) {
		to = (struct destination){.port = port};
		memcpy(to.name, place->name, sizeof(to.name));
	} else if (!is_listed(run, &to) && !address_is_local(address)) {
		find_in_hosts_file(run, &to);
	}
	return to;
}

/* What resolv.conf makes of a name. */
struct search {
	struct destination stem; /* the name without the longest search domain that it ends in */
	unsigned long ndots;
	bool uses_tcp;
};

static void cut_domain(const char *name, const char *text, struct search *search)
{
	struct destination domain;

	if (!destination_parse(text, &domain) || strlen(domain.name) + 1 >= strlen(name))
		return;
	const size_t dot = strlen(name) - strlen(domain.name) - 1;

	if (name[dot] == '.' && strcmp(name + dot + 1, domain.name) == 0)
		search->stem.name[dot] = '\0';
}

static struct search read_search(const struct destination *asked)
{
	struct search search = {*asked, .ndots = 1};
	char own[sizeof(asked->name)] = "";
	bool has_domains = false;
	AUTO_BUF file = {0};

	buf_add_file(&file, "/etc/resolv.conf", MOST_FILE);
	for (char *rest = file.data, *line, *words; (line = next_line(&rest));) {
		const char *key = strtok_r(line, BLANKS, &words), *word;
		const bool lists = strings_equal(key, "search") || strings_equal(key, "domain");

		has_domains |= lists;
		while (key && (word = strtok_r(NULL, BLANKS, &words)))
			if (lists)
				cut_domain(asked->name, word, &search);
			else if (strncmp(word, "ndots:", strlen("ndots:")) == 0)
				search.ndots = strtoul(word + strlen("ndots:"), NULL, 10);
			else
				search.uses_tcp |= strcmp(word, "use-vc") == 0;
	}
	if (!has_domains && gethostname(own, sizeof(own) - 1) == 0 && strchr(own, '.'))
		cut_domain(asked->name, strchr(own, '.') + 1, &search);
	return search;
}

bool resolver_uses_tcp(void)
{
	return read_search(&(struct destination){0}).uses_tcp;
}

bool resolver_find_meant(const struct run *run, struct destination *host)
{
	const struct search search = read_search(host);
	const struct destination *stem = &search.stem;
	struct net_state *net = net_state(run);
	unsigned long dots = 0;

	for (const char *at = stem->name; *at; at++)
		dots += *at == '.';
	if (is_listed(run, host) && (!dots || strcmp(stem->name, host->name) == 0))
		return true;
	if (is_listed(run, stem))
		return false;
	if (is_listed(run, host))
		return true;
	/* A resolver that gets no answer goes through the variants of one name in a row. */
	if (!name_server_answers(run) && strcmp(stem->name, net->last_stem) == 0) {
		*host = net->last_meant;
		return true;
	}
	/* A single label gets its domain, since that may as well be how it was written. */
	if (dots && (dots < search.ndots || strcmp(stem->name, net->last_meant.name) == 0))
		*host = *stem;
	memcpy(net->last_stem, stem->name, sizeof(net->last_stem));
	net->last_meant = *host;
	return true;
}
