#include "backend/seatbelt/seatbelt.h"

bool seatbelt_command(const struct plan *plan, const struct rule_tree *tree, struct strv *argv,
		      struct strv *env)
{
	/*
	 * sandbox-exec would obey the command's variables, and macOS would strip DYLD_* from them
	 * on the way. So they stay wrapped, for the helper to restore inside along with arg0.
	 */
	const struct plan rest = {
		.is_probe = plan->is_probe,
		.arg = plan->arg,
		.arg0 = plan->arg0,
		.env = plan->env,
		.cwd = plan->cwd,
		.passed = plan->passed,
		.file_size = plan->file_size,
		.open_files = plan->open_files,
		.implied = plan->implied,
	};
	struct strv parameters = {0};
	struct buf profile = {0};
	bool ok = seatbelt_profile(plan, tree, &profile, &parameters) &&
		  strv_add_all(argv,
			       (const char *const[]){SEATBELT_PROGRAM, "-p", profile.data, NULL}) &&
		  strv_add_all(argv, strv_items(&parameters)) &&
		  strv_add_all(argv, (const char *const[]){"--", plan->helper,
							   SEATBELT_INSIDE_OPTION, NULL}) &&
		  plan_export(&rest, argv, env);

	strv_clear(&parameters);
	buf_clear(&profile);
	return ok;
}
