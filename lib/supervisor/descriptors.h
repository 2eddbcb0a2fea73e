/* Carrying the passed descriptors from the host, through supervisor and init, to the command. */
#ifndef SUPERVISOR_DESCRIPTORS_H
#define SUPERVISOR_DESCRIPTORS_H

#include "supervisor/run.h"

/* Takes the plan's from the control socket, or else from where they were inherited. */
int descriptors_take(struct run *run, sbx_error **err);
/* child_keep_only(), for up to MOST_OWN_FDS of the helper's own and then the passed ones. */
enum {
	MOST_OWN_FDS = 16
};
bool descriptors_keep_with(struct run *run, int *own, size_t count);
/* Leaves them for a helper that this process will become, and says so in the plan. */
bool descriptors_hand_on(struct run *run);
/* Gives them the command's numbers, which may displace the channel. Leaves the run unchanged. */
int descriptors_place(const struct run *run, int *channel, sbx_error **err);
/* Lets go of them, so that the other side sees the command close them. */
void descriptors_release(struct run *run);

#endif
