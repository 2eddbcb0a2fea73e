/* SPDX-License-Identifier: MIT */
/*
 * Runs a command in the sandbox and streams its output. If it is blocked, asks whether to run it
 * again with the grants that it lacked.
 *
 *	c++ -std=c++17 approve.cpp $(pkg-config --cflags --libs libsbx) -o approve
 *	./approve touch /var/tmp/new/file
 */
#include <iostream>
#include <sbx.hpp>

static bool ask(const sbx::Request &request)
{
	std::string answer;

	std::cerr << "Run " << request.argv[0] << " again with";
	for (const std::string &grant : request.grants)
		std::cerr << ' ' << grant;
	std::cerr << "? [y/N] ";
	return std::getline(std::cin, answer) && answer == "y";
}

static sbx::Result stream(const sbx::ExecEnv &env)
{
	sbx::Process process = env.spawn();

	while (auto chunk = process.read())
		(chunk->stream == sbx::Stream::out ? std::cout : std::cerr)
			<< chunk->bytes << std::flush;
	return process.wait();
}

int main(int argc, char **argv)
try {
	const sbx::Manager manager(sbx::Policy().set("limits.timeout", "10m"), ask);
	sbx::ExecEnv env = manager.transform(std::vector<std::string>(argv + 1, argv + argc));

	for (;;) {
		const sbx::Result result = stream(env);

		if (!result.denied())
			return result.status();
		for (const sbx::Denial &denial : result.denials())
			std::cerr << "blocked: " << name(denial.op) << ' ' << denial.target << '\n';
		env = env.escalate(result);
	}
} catch (const std::exception &error) {
	std::cerr << "approve: " << error.what() << '\n';
	return 125;
}
