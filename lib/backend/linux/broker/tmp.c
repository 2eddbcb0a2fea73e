/* Keeping the records of tmp: own, around each call that may make an entry. See access/tmp.h. */
#include <errno.h>
#include <stdlib.h>

#include "access/tmp.h"
#include "backend/linux/broker/broker.h"

static bool is_entry(const struct trap *trap, const struct place *place)
{
	const struct node *root = tmp_root(&trap->run->plan, &trap->run->view, place->path);

	return root && tmp_is_entry(root, place->path);
}

/* The umask may be the caller's by now. */
static bool claim(const struct trap *trap, const struct place *place)
{
	const mode_t lent = umask(S_IRWXG | S_IRWXO);
	const bool ok = tmp_claim(&trap->run->plan, place->path);

	umask(lent);
	return ok;
}

int tmp_expect(struct trap *trap, const struct place *place)
{
	if (!is_entry(trap, place) || trap->claimed_count == TRAP_MOST_CLAIMED)
		return 0;
	if (!claim(trap, place))
		return errno;
	trap->claimed[trap->claimed_count] = strdup(place->path);
	if (trap->claimed[trap->claimed_count++])
		return 0;
	trap->claimed_count--;
	tmp_record(&trap->run->plan, place->path, false);
	return ENOMEM;
}

void tmp_settle(struct trap *trap, bool made)
{
	while (trap->claimed_count) {
		char *entry = trap->claimed[--trap->claimed_count];

		tmp_record(&trap->run->plan, entry, made);
		free(entry);
	}
}
