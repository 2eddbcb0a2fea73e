/* SPDX-License-Identifier: MIT */
/* The classes of address, asked of the function alone: nothing is sent to any of them. */
#include <arpa/inet.h>

#include "../../lib/access/hosts.h"
#include "support/expect.h"

static void assert_class(const char *const *texts, enum address_class expected)
{
	for (; *texts; texts++) {
		const char *text = strchr(*texts, ':') ? *texts : format("::ffff:%s", *texts);
		struct in6_addr address;

		MUST(inet_pton(AF_INET6, text, &address) == 1);
		ck_assert_msg(address_classify(&address) == expected, "%s is of class %d, not %d",
			      text, address_classify(&address), expected);
	}
}

START_TEST(loopback)
{
	assert_class(ARGV("127.0.0.0", "127.0.0.1", "127.255.255.255", "::1"), ADDRESS_LOOPBACK);
}

START_TEST(link_local)
{
	assert_class(ARGV("169.254.0.0", "169.254.255.255", "fe80::", "fe80::1", "febf:ffff::1"),
		     ADDRESS_LINK_LOCAL);
}

START_TEST(private_ranges)
{
	assert_class(ARGV("10.0.0.0", "10.255.255.255", "172.16.0.0", "172.31.255.255",
			  "192.168.0.0", "192.168.255.255", "100.64.0.0", "100.127.255.255",
			  "fc00::", "fdff:ffff::1", "fec0::1"),
		     ADDRESS_PRIVATE);
}

START_TEST(multicast_and_reserved_ranges_are_private)
{
	assert_class(ARGV("224.0.0.0", "239.255.255.255", "240.0.0.0", "255.255.255.255",
			  "198.18.0.0", "198.19.255.255", "192.0.0.1", "ff02::1", "ff0e::1"),
		     ADDRESS_PRIVATE);
}

/* A connection to the unspecified address reaches the host itself. */
START_TEST(unspecified_and_obsolete_forms_are_not_public)
{
	static const char *const texts[] = {"::", "::ffff:0.0.0.0", "::ffff:0.255.255.255",
					    "::127.0.0.1", "::10.0.0.1"};

	for (size_t i = 0; i < COUNT(texts); i++) {
		struct in6_addr address;

		MUST(inet_pton(AF_INET6, texts[i], &address) == 1);
		ck_assert_msg(address_classify(&address) != ADDRESS_PUBLIC, "%s", texts[i]);
	}
}

START_TEST(the_neighbours_of_each_range_are_public)
{
	assert_class(ARGV("1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
			  "126.255.255.255", "128.0.0.0", "169.253.255.255", "169.255.0.0",
			  "172.15.255.255", "172.32.0.0", "192.167.255.255", "192.169.0.0",
			  "198.17.255.255", "198.20.0.0", "223.255.255.255", "2003::1", "2a00::1"),
		     ADDRESS_PUBLIC);
}

START_TEST(documentation_ranges_are_public)
{
	assert_class(ARGV("192.0.2.1", "198.51.100.1", "203.0.113.7", "2001:db8::1"),
		     ADDRESS_PUBLIC);
}

START_TEST(nat64_and_6to4_go_by_the_embedded_address)
{
	assert_class(ARGV("64:ff9b::127.0.0.1", "2002:7f00:1::1"), ADDRESS_LOOPBACK);
	assert_class(ARGV("64:ff9b::10.0.0.1", "2002:c0a8:1::1"), ADDRESS_PRIVATE);
	assert_class(ARGV("64:ff9b::169.254.0.1", "2002:a9fe:1::1"), ADDRESS_LINK_LOCAL);
	assert_class(ARGV("64:ff9b::203.0.113.7", "2002:cb00:7107::1"), ADDRESS_PUBLIC);
}

TEST_MAIN(ONCE(loopback), ONCE(link_local), ONCE(private_ranges),
	  ONCE(multicast_and_reserved_ranges_are_private),
	  ONCE(unspecified_and_obsolete_forms_are_not_public),
	  ONCE(the_neighbours_of_each_range_are_public), ONCE(documentation_ranges_are_public),
	  ONCE(nat64_and_6to4_go_by_the_embedded_address))
