#include "proxy/linux/openssl.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY "libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)

int openssl_load(struct openssl *openssl, sbx_error **err)
{
	static const struct {
		const char *name;
		size_t offset;
	} functions[] = {
#define FUNCTION(name) {#name, offsetof(struct openssl, name)},
#include "proxy/linux/openssl.def"
	};
	void *library = dlopen(LIBRARY, RTLD_NOW), *found = library;

	for (size_t i = 0; found && i < sizeof(functions) / sizeof(*functions); i++) {
		found = dlsym(library, functions[i].name);
		memcpy((char *)openssl + functions[i].offset, &found, sizeof(found));
	}
	return found ? 0 : error_set(err, SBX_ESETUP, "cannot load OpenSSL: %s", dlerror());
}

const char *openssl_reason(const struct openssl *openssl)
{
	const char *reason = openssl->ERR_reason_error_string(openssl->ERR_peek_last_error());

	return reason ? reason : "the connection ended or timed out";
}
