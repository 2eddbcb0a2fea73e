/* What sbx_check() and sbx_check_tool() share. */
#ifndef API_CHECK_H
#define API_CHECK_H

#include "access/decide.h"
#include "api/api.h"
#include "util/resolve.h"

struct sbx_verdict {
	sbx_op op;
	bool allowed;
	char *target;
	struct buf rule;
	char *grant;

	/* For the audit log. */
	char *cwd;     /* absolute */
	char *entry;   /* of a temporary folder, which the tool may make or replace; or NULL */
	char *subject; /* what was asked about, or NULL if the target will do */
};

struct checker {
	const sbx_manager *manager;
	struct sandbox_plan plan;
	struct rule_tree tree;
	const struct rule
		*barrier; /* denies a folder or a link that the path runs into on its way */
	struct resolved place;
	sbx_verdict *verdict;
	int resource_error;
	sbx_error **err;
};

bool check_confines(const sbx_policy *policy);
bool check_network_is_open(const sbx_policy *policy);

/* The caller sets manager and err. check_end() always follows, and yields the code. */
int check_begin(struct checker *c, sbx_op op, const char *cwd);
int check_end(struct checker *c, int rc, sbx_verdict **verdict);
/* Makes the rule tree, which paths are judged by. */
int check_bind(struct checker *c);

/* Makes room for another answer, and until then refuses. */
void check_forget(sbx_verdict *verdict);
void check_blame_command(struct checker *c, const struct value *entry);

/* Whether a write in place would reach a name that the policy does not let be written. */
bool check_is_linked_outside(struct checker *c, const struct resolved *real);

/* Each of these gives the verdict its answer. */
int check_path(struct checker *c, enum act act, const char *target);
void check_destination(struct checker *c, const char *target);
int check_host_files(struct checker *c, sbx_tool tool, const char *target);
int check_url(struct checker *c, const char *url);

#endif
