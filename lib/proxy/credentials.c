#include "proxy/credentials.h"

#include "util/strv.h"

bool credential_is_for(const struct credential *credential, const struct destination *to)
{
	const struct destination_text entry = destination_spell(&credential->host);

	return hosts_find(WORDS(entry.text), to);
}

bool credentials_cover(const struct credentials *credentials, const struct destination *to)
{
	for (size_t i = 0; i < credentials->count; i++)
		if (credential_is_for(&credentials->list[i], to))
			return true;
	return false;
}
