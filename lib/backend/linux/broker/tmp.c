/* Keeping the records of tmp: own, around each call that may make an entry. See access/tmp.h. */
#include <errno.h>
#include <stdlib.h>

#include "access/tmp.h"
#include "backend/linux/broker/broker.h"

static bool is_entry(const struct notification *notif, const struct place *place)
{
	const struct node *root = tmp_root(&notif->run->tree, place->path);

	return root && tmp_is_entry(root, place->path);
}

/* The umask may be the caller's by now. */
static bool claim(const struct notification *notif, const struct place *place)
{
	const mode_t lent = umask(S_IRWXG | S_IRWXO);
	const bool ok = tmp_claim(&notif->run->plan.access, place->path);

	umask(lent);
	return ok;
}

int tmp_expect(struct notification *notif, const struct place *place)
{
	if (!is_entry(notif, place) || notif->claimed_count == NOTIF_MOST_CLAIMED)
		return 0;
	if (!claim(notif, place))
		return errno;
	notif->claimed[notif->claimed_count] = strdup(place->path);
	if (notif->claimed[notif->claimed_count++])
		return 0;
	notif->claimed_count--;
	tmp_record(&notif->run->plan.access, place->path, false);
	return ENOMEM;
}

void tmp_settle(struct notification *notif, bool made)
{
	while (notif->claimed_count) {
		char *entry = notif->claimed[--notif->claimed_count];

		tmp_record(&notif->run->plan.access, entry, made);
		free(entry);
	}
}
