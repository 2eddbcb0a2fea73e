/* SPDX-License-Identifier: MIT */
/* Runs /bin/true through sbx.hpp for each line of input, and answers with an empty line. */
#include <iostream>
#include <sbx.hpp>

int main()
try {
	const sbx::Manager manager;

	for (std::string line; std::getline(std::cin, line);) {
		if (manager.run({"/bin/true"}).exit_code() != 0)
			throw std::runtime_error("/bin/true failed");
		std::cout << '\n' << std::flush;
	}
	return 0;
} catch (const std::exception &error) {
	std::cerr << error.what() << '\n';
	return 1;
}
