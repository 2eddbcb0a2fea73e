#include "backend/seatbelt/seatbelt.h"

bool seatbelt_command(const struct sandbox_plan *plan, const struct command_plan *command,
		      const struct rule_tree *tree, struct strv *argv, struct strv *env)
{
	/*
	 * sandbox-exec would obey the command's variables, and macOS would strip DYLD_* from them
	 * on the way. So they stay wrapped, for the helper to restore inside along with arg0.
	 */
	const struct sandbox_plan rest = {
		.is_probe = plan->is_probe,
		.file_size = plan->file_size,
		.open_files = plan->open_files,
		.implied = plan->implied,
	};
	const struct command_plan only_command = {.arg = command->arg,
						  .arg0 = command->arg0,
						  .env = command->env,
						  .cwd = command->cwd,
						  .passed = command->passed};
	AUTO_STRV parameters = {0};
	AUTO_BUF profile = {0};

	return seatbelt_profile(plan, tree, &profile, &parameters) &&
	       strv_add_all(argv,
			    (const char *const[]){SEATBELT_PROGRAM, "-p", profile.data, NULL}) &&
	       strv_add_all(argv, strv_items(&parameters)) &&
	       strv_add_all(argv, (const char *const[]){"--", plan->helper, SEATBELT_INSIDE_OPTION,
							NULL}) &&
	       plan_export(&rest, &only_command, argv, env);
}
