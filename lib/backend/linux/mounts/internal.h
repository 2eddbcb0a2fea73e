#include "backend/linux/mounts/mounts.h"
#include "backend/linux/state.h"
int private_mount(const struct run *run, const int *hidden, sbx_error **err);
bool private_make(const char *path, size_t from, bool is_dir);
int redacted_mount(const struct node *node);
void redacted_drop(void);
int reowned_mount(const struct run *run, sbx_error **err);
