/* The protobuf message ExecutionStatistics, whose field 1 holds the numbers of getrusage(). */
#include <string.h>

#include "cli/linux_sandbox/linux_sandbox.h"

enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
	MICROSECONDS = 1000000
};

/* Both the tag and the value are varints. */
static size_t put_field(unsigned char *bytes, unsigned int number, int type, uint64_t value)
{
	uint64_t parts[] = {number << 3 | type, value};
	size_t length = 0;

	for (int i = 0; i < 2; i++) {
		for (; parts[i] >= 0x80; parts[i] >>= 7)
			bytes[length++] = (unsigned char)(parts[i] | 0x80);
		bytes[length++] = (unsigned char)parts[i];
	}
	return length;
}

static int64_t elapsed(struct timeval before, struct timeval after)
{
	return (int64_t)(after.tv_sec - before.tv_sec) * MICROSECONDS + after.tv_usec -
	       before.tv_usec;
}

size_t bazel_encode_stats(const struct rusage *before, const struct rusage *after,
			  int64_t max_rss_kb, unsigned char bytes[STATS_MAX_BYTES])
{
	const int64_t user = elapsed(before->ru_utime, after->ru_utime);
	const int64_t kernel = elapsed(before->ru_stime, after->ru_stime);
	const int64_t fields[STATS_FIELDS] = {
		user / MICROSECONDS,
		user % MICROSECONDS,
		kernel / MICROSECONDS,
		kernel % MICROSECONDS,
		max_rss_kb,
		after->ru_ixrss - before->ru_ixrss,
		after->ru_idrss - before->ru_idrss,
		after->ru_isrss - before->ru_isrss,
		after->ru_minflt - before->ru_minflt,
		after->ru_majflt - before->ru_majflt,
		after->ru_nswap - before->ru_nswap,
		after->ru_inblock - before->ru_inblock,
		after->ru_oublock - before->ru_oublock,
		after->ru_msgsnd - before->ru_msgsnd,
		after->ru_msgrcv - before->ru_msgrcv,
		after->ru_nsignals - before->ru_nsignals,
		after->ru_nvcsw - before->ru_nvcsw,
		after->ru_nivcsw - before->ru_nivcsw,
	};
	unsigned char usage[STATS_MAX_BYTES];
	size_t length = 0;

	/* An absent field reads as zero. */
	for (unsigned int i = 0; i < STATS_FIELDS; i++)
		if (fields[i])
			length += put_field(usage + length, i + 1, WIRE_VARINT, fields[i]);
	const size_t header = put_field(bytes, 1, WIRE_BYTES, length);
	memcpy(bytes + header, usage, length);
	return header + length;
}
