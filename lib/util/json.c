#include "util/json.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/base64.h"

struct input {
	const char *at, *pause, *end;
};

static size_t feed(void *buffer, size_t size, void *context)
{
	struct input *input = context;
	const size_t left =
		(size_t)((input->at < input->pause ? input->pause : input->end) - input->at);

	if (errno == ENOMEM)
		return (size_t)-1;
	size = size < left ? size : left;
	memcpy(buffer, input->at, size);
	input->at += size;
	return size;
}

/*
 * Jansson ignores a failure to grow its buffer for a token. So the text goes into an array, after a
 * string that is longer than any token and makes the buffer grow once and for all. feed() stops
 * before that string's last quote if memory ran out. The string's length is odd, so that the quote
 * never falls where the buffer is full.
 */
json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error)
{
	const size_t padding = length | 1, prefix = padding + strlen("[\"\",");
	AUTO_BUF all = {0};

	buf_addf(&all, "[\"%*s\",", (int)padding, "");
	buf_add(&all, text, length);
	buf_add(&all, "]", 1);
	*error = (json_error_t){0};
	errno = all.failed ? ENOMEM : 0;
	if (all.failed)
		return NULL;
	json_t *array = json_load_callback(
		feed, &(struct input){all.data, all.data + prefix - 2, all.data + all.length},
		flags, error);
	const bool failed = errno == ENOMEM;
	error->position -= (int)prefix;
	const bool parsed = !failed && json_array_size(array) == 2;
	json_t *value = parsed ? json_incref(json_array_get(array, 1)) : NULL;
	json_decref(array);
	errno = failed ? ENOMEM : 0;
	return value;
}

/* The length of the well-formed character at the start, or 0. */
static size_t character_length(const unsigned char *bytes, size_t left)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> length);

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > left)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return 0;
	return length;
}

static size_t valid_length(const char *bytes, size_t length)
{
	size_t done = 0, step;

	while (done < length &&
	       (step = character_length((const unsigned char *)bytes + done, length - done)))
		done += step;
	return done;
}

bool json_is_utf8(const char *bytes, size_t length)
{
	return valid_length(bytes, length) == length;
}

static json_t *from_buf(const struct buf *text)
{
	return text->failed ? NULL : json_stringn_nocheck(buf_text(text), text->length);
}

static json_t *lossy(const char *bytes, size_t length)
{
	AUTO_BUF text = {0};

	for (size_t done = 0; done < length; done++) {
		size_t valid = valid_length(bytes + done, length - done);

		buf_add(&text, bytes + done, valid);
		done += valid;
		if (done < length)
			buf_add(&text, "\xef\xbf\xbd", 3);
	}
	return from_buf(&text);
}

static json_t *base64(const char *bytes, size_t length)
{
	AUTO_BUF text = {0};

	base64_encode(bytes, length, &text);
	return from_buf(&text);
}

typedef json_t *encoder(const char *bytes, size_t length);

static json_t *list_of(const char *const *texts, encoder *encode)
{
	AUTO_JSON list = json_array();

	for (; *texts; texts++)
		if (json_array_append_new(list, encode(*texts, strlen(*texts))) < 0)
			return NULL;
	return json_incref(list);
}

json_t *json_lossy(const char *text)
{
	return text ? lossy(text, strlen(text)) : json_null();
}

bool json_put(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) == 0;
}

static bool put_exact(json_t *object, const char *key, json_t *value)
{
	char sibling[64];

	snprintf(sibling, sizeof(sibling), "%s_base64", key);
	return json_put(object, sibling, value);
}

bool json_put_bytes(json_t *object, const char *key, const char *bytes, size_t length)
{
	return json_put(object, key, lossy(bytes, length)) &&
	       (json_is_utf8(bytes, length) || put_exact(object, key, base64(bytes, length)));
}

bool json_put_text(json_t *object, const char *key, const char *text)
{
	return text ? json_put_bytes(object, key, text, strlen(text))
		    : json_put(object, key, json_null());
}

static bool all_valid(const char *const *texts)
{
	while (*texts && json_is_utf8(*texts, strlen(*texts)))
		texts++;
	return !*texts;
}

bool json_put_list(json_t *object, const char *key, const char *const *texts)
{
	return json_put(object, key, list_of(texts, lossy)) &&
	       (all_valid(texts) || put_exact(object, key, list_of(texts, base64)));
}

static json_t *map_of(const char *const *entries, encoder *encode)
{
	AUTO_JSON map = json_object();

	for (; *entries; entries++) {
		const size_t length = strcspn(*entries, "=");
		const char *value = *entries + length + ((*entries)[length] == '=');
		AUTO_JSON name = lossy(*entries, length);

		if (!json_put(map, json_string_value(name), encode(value, strlen(value))))
			return NULL;
	}
	return json_incref(map);
}

bool json_put_map(json_t *object, const char *key, const char *const *entries)
{
	return json_put(object, key, map_of(entries, lossy)) &&
	       (all_valid(entries) || put_exact(object, key, map_of(entries, base64)));
}

static int collect(const char *bytes, size_t length, void *text)
{
	buf_add(text, bytes, length);
	return 0;
}

int json_finish(json_t *object, bool ok, char **text, sbx_error **err)
{
	struct buf out = {0};

	/* json_dumps() would use the host's allocator for Jansson, which free() may not fit. */
	ok = ok && json_dump_callback(object, collect, &out, JSON_REAL_PRECISION(12)) == 0;
	json_decref(object);
	if (!ok || out.failed) {
		buf_clear(&out);
		return error_nomem(err);
	}
	*text = out.data;
	return 0;
}
