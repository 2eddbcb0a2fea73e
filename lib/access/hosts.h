/* The entries of `hosts`, and the kinds of address. An IPv4 address is held in its mapped form. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

enum address_class {
	ADDRESS_PUBLIC,
	ADDRESS_LOOPBACK,
	ADDRESS_PRIVATE,    /* and whatever else is not a host on the internet */
	ADDRESS_LINK_LOCAL, /* and the other places where clouds keep credentials */
};

enum address_class address_classify(const struct in6_addr *address);
/* Reads a literal address, or "localhost". */
bool address_parse(const char *host, struct in6_addr *address);
struct in6_addr address_of_ipv4(const void *ipv4);
bool address_is_wildcard(const struct in6_addr *address);
/* Whether the kernel takes the address for this machine: a loopback address, or the wildcard. */
bool address_is_local(const struct in6_addr *address);
/* Of an IP socket address. False for any other family. */
bool address_from_socket(const struct sockaddr *from, struct in6_addr *address);
socklen_t address_to_socket(const struct in6_addr *address, unsigned int port,
			    struct sockaddr_storage *to);

struct destination {
	char name[256]; /* in lower case, with no final dot and no "*" */
	bool is_literal;
	bool is_wildcard;	 /* then name starts with a dot */
	struct in6_addr address; /* of a literal */
	unsigned int port;	 /* 0 for any */
};

struct destination_text {
	char text[272];
};

/* Reads NAME, *.NAME or an address, and then perhaps :PORT. */
bool destination_parse(const char *text, struct destination *destination);
struct destination destination_of(const struct in6_addr *address, unsigned int port);
struct destination_text destination_spell(const struct destination *destination);
/* The addresses that it stands for without a look-up: a literal's, or those of localhost. */
int destination_addresses(const struct destination *destination, struct in6_addr addresses[2]);
bool destination_is_loopback(const struct destination *destination);

/* The entry that lets a destination be reached, or NULL. With port 0 any port will do. */
const char *hosts_find(const char *const *entries, const struct destination *wanted);
/* The same among the loopback entries with a port, which need no proxy. */
bool hosts_forwards(const char *const *entries, const struct in6_addr *address, unsigned int port);
/* The same for any address of the loopback. */
bool hosts_forwards_port(const char *const *entries, unsigned int port);
