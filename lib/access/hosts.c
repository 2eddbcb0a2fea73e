#include "access/hosts.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
	IPV4_AT = 12,
	LONGEST_NAME = 253,
	LONGEST_LABEL = 63
};

struct range {
	unsigned char start[16];
	int bits;
	enum address_class class;
};

/* The first range that matches decides, and each list ends with one that matches all. */
static const struct range ipv4_ranges[] = {
	{{127}, 8, ADDRESS_LOOPBACK},
	{{0}, 8, ADDRESS_LOOPBACK}, /* connecting to it means this machine */
	{{169, 254}, 16, ADDRESS_LINK_LOCAL},
	{{168, 63, 129, 16}, 32, ADDRESS_LINK_LOCAL},
	{{100, 100, 100, 200}, 32, ADDRESS_LINK_LOCAL},
	{{10}, 8, ADDRESS_PRIVATE},
	{{100, 64}, 10, ADDRESS_PRIVATE},
	{{172, 16}, 12, ADDRESS_PRIVATE},
	{{192, 0, 0}, 24, ADDRESS_PRIVATE},
	{{192, 168}, 16, ADDRESS_PRIVATE},
	{{198, 18}, 15, ADDRESS_PRIVATE},
	{{224}, 3, ADDRESS_PRIVATE},
	{{0}, 0, ADDRESS_PUBLIC},
};
static const struct range ipv6_ranges[] = {
	{{0}, 127, ADDRESS_LOOPBACK},
	{{0xfe, 0x80}, 10, ADDRESS_LINK_LOCAL},
	{{0xfd, 0x00, 0x0e, 0xc2}, 32, ADDRESS_LINK_LOCAL},
	{{0x20, 0x01, 0, 0}, 32, ADDRESS_PRIVATE}, /* Teredo, which hides the real address */
	{{0x20}, 3, ADDRESS_PUBLIC},
	{{0}, 0, ADDRESS_PRIVATE},
};

static enum address_class class_in(const struct range *range, const unsigned char *bytes)
{
	for (;; range++) {
		int whole = range->bits / 8, rest = range->bits % 8;

		if (memcmp(bytes, range->start, (size_t)whole) == 0 &&
		    (!rest || (bytes[whole] ^ range->start[whole]) >> (8 - rest) == 0))
			return range->class;
	}
}

enum address_class address_classify(const struct in6_addr *address)
{
	static const unsigned char nat64[IPV4_AT] = {0, 0x64, 0xff, 0x9b},
				   six_to_four[] = {0x20, 0x02};
	const unsigned char *bytes = address->s6_addr;

	if (IN6_IS_ADDR_V4MAPPED(address) || memcmp(bytes, nat64, sizeof(nat64)) == 0)
		return class_in(ipv4_ranges, bytes + IPV4_AT);
	if (memcmp(bytes, six_to_four, sizeof(six_to_four)) == 0)
		return class_in(ipv4_ranges, bytes + sizeof(six_to_four));
	return class_in(ipv6_ranges, bytes);
}

struct in6_addr address_of_ipv4(const void *ipv4)
{
	struct in6_addr address = {0};

	memset(address.s6_addr + IPV4_AT - 2, 0xff, 2);
	memcpy(address.s6_addr + IPV4_AT, ipv4, sizeof(struct in_addr));
	return address;
}

bool address_is_wildcard(const struct in6_addr *address)
{
	return IN6_IS_ADDR_UNSPECIFIED(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) &&
		memcmp(&address->s6_addr[IPV4_AT], "\0\0\0", 4) == 0);
}

static bool is_loopback(const struct in6_addr *address)
{
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[IPV4_AT] == 127);
}

bool address_is_local(const struct in6_addr *address)
{
	return address_is_wildcard(address) || is_loopback(address);
}

bool address_from_socket(const struct sockaddr *from, struct in6_addr *address)
{
	if (from->sa_family == AF_INET)
		*address = address_of_ipv4(
			&((const struct sockaddr_in *)(const void *)from)->sin_addr);
	else if (from->sa_family == AF_INET6)
		*address = ((const struct sockaddr_in6 *)(const void *)from)->sin6_addr;
	return from->sa_family == AF_INET || from->sa_family == AF_INET6;
}

socklen_t address_to_socket(const struct in6_addr *address, unsigned int port,
			    struct sockaddr_storage *to)
{
	struct sockaddr_in6 ipv6 = {
		.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port), .sin6_addr = *address};
	struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = ipv6.sin6_port};

	if (!IN6_IS_ADDR_V4MAPPED(address)) {
		memcpy(to, &ipv6, sizeof(ipv6));
		return sizeof(ipv6);
	}
	memcpy(&ipv4.sin_addr, address->s6_addr + IPV4_AT, sizeof(ipv4.sin_addr));
	memcpy(to, &ipv4, sizeof(ipv4));
	return sizeof(ipv4);
}

struct destination destination_of(const struct in6_addr *address, unsigned int port)
{
	struct destination made = {.is_literal = true, .address = *address, .port = port};
	const bool ipv4 = IN6_IS_ADDR_V4MAPPED(address);

	inet_ntop(ipv4 ? AF_INET : AF_INET6, address->s6_addr + (ipv4 ? IPV4_AT : 0), made.name,
		  sizeof(made.name));
	return made;
}

static bool is_name(const char *name)
{
	const char *label = name;

	for (size_t length;; label += length + 1) {
		length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
		if (!length || length > LONGEST_LABEL || (label[length] && label[length] != '.'))
			return false;
		if (!label[length])
			break;
	}
	/* A resolver would take 2130706433 or 0x7f.1 for an address. */
	return strlen(name) <= LONGEST_NAME && label[strspn(label, "0123456789")] &&
	       strncmp(label, "0x", 2) != 0;
}

static bool parse_port(const char *text, unsigned int *port)
{
	size_t digits = strspn(text, "0123456789");

	*port = digits <= strlen("65535") && !text[digits] ? (unsigned int)strtoul(text, NULL, 10)
							   : 0;
	return *port && *port <= UINT16_MAX;
}

bool destination_parse(const char *text, struct destination *destination)
{
	const bool bracketed = text[0] == '[';
	/* An IPv6 address without brackets has several colons, and no port. */
	const bool is_ipv6 = bracketed || strchr(text, ':') != strrchr(text, ':');
	const char *start = text + bracketed, *end = start + strcspn(start, is_ipv6 ? "]" : ":");
	size_t length = (size_t)(end - start);
	struct destination made = {0};
	struct in_addr ipv4;

	if (bracketed != (*end == ']') || length >= sizeof(made.name))
		return false;
	end += bracketed;
	if (*end && (*end != ':' || !parse_port(end + 1, &made.port)))
		return false;
	made.is_wildcard = strncmp(start, "*.", 2) == 0;
	start += made.is_wildcard;
	length -= made.is_wildcard +
		  (!is_ipv6 && length > 2 && start[length - made.is_wildcard - 1] == '.');
	/* Not tolower(), which follows the host's locale. */
	for (size_t i = 0; i < length; i++)
		made.name[i] = (char)(start[i] >= 'A' && start[i] <= 'Z' ? start[i] - 'A' + 'a'
									 : start[i]);
	if (is_ipv6 && inet_pton(AF_INET6, made.name, &made.address) != 1)
		return false;
	if (!is_ipv6 && inet_pton(AF_INET, made.name, &ipv4) == 1)
		made.address = address_of_ipv4(&ipv4);
	else if (!is_ipv6 && !is_name(made.name + made.is_wildcard))
		return false;
	*destination = is_ipv6 || IN6_IS_ADDR_V4MAPPED(&made.address)
			       ? destination_of(&made.address, made.port)
			       : made;
	return true;
}

struct destination_text destination_spell(const struct destination *destination)
{
	const bool bracketed = strchr(destination->name, ':');
	const char *star = destination->is_wildcard ? "*" : "";
	struct destination_text spelled;
	const int length =
		snprintf(spelled.text, sizeof(spelled.text), "%s%s%s", bracketed ? "[" : star,
			 destination->name, bracketed ? "]" : "");

	if (destination->port)
		snprintf(spelled.text + length, sizeof(spelled.text) - (size_t)length, ":%u",
			 destination->port);
	return spelled;
}

int destination_addresses(const struct destination *destination, struct in6_addr addresses[2])
{
	addresses[0] = destination->address;
	addresses[1] = in6addr_loopback;
	if (destination->is_literal)
		return 1;
	addresses[0] = address_of_ipv4((const unsigned char[]){127, 0, 0, 1});
	return strcmp(destination->name, "localhost") == 0 ? 2 : 0;
}

bool destination_is_loopback(const struct destination *destination)
{
	struct in6_addr addresses[2];

	return destination_addresses(destination, addresses) && is_loopback(addresses);
}

bool address_parse(const char *host, struct in6_addr *address)
{
	struct destination parsed;
	struct in6_addr addresses[2];

	if (!destination_parse(host, &parsed) || !destination_addresses(&parsed, addresses))
		return false;
	*address = addresses[0];
	return true;
}

static bool names(const struct destination *entry, const struct destination *wanted)
{
	const size_t tail = strlen(entry->name), whole = strlen(wanted->name);
	struct in6_addr listed[2], asked[2];
	const int listed_count = destination_addresses(entry, listed),
		  asked_count = destination_addresses(wanted, asked);

	for (int i = 0; i < listed_count * asked_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&listed[i % listed_count], &asked[i / listed_count]))
			return true;
	if (entry->is_literal || wanted->is_literal || wanted->is_wildcard)
		return false;
	return (entry->is_wildcard ? whole > tail : whole == tail) &&
	       strcmp(wanted->name + whole - tail, entry->name) == 0;
}

const char *hosts_find(const char *const *entries, const struct destination *wanted)
{
	struct destination entry;

	for (; *entries; entries++)
		if (destination_parse(*entries, &entry) && names(&entry, wanted) &&
		    (!entry.port || !wanted->port || entry.port == wanted->port))
			return *entries;
	return NULL;
}

bool hosts_forwards(const char *const *entries, const struct in6_addr *address, unsigned int port)
{
	const struct destination wanted = destination_of(address, port);
	struct destination entry;

	for (; port && *entries; entries++)
		if (destination_parse(*entries, &entry) && entry.port == port &&
		    destination_is_loopback(&entry) && names(&entry, &wanted))
			return true;
	return false;
}

bool hosts_forwards_port(const char *const *entries, unsigned int port)
{
	struct destination entry;

	for (; *entries; entries++)
		if (destination_parse(*entries, &entry) && entry.port == port &&
		    destination_is_loopback(&entry))
			return true;
	return false;
}
