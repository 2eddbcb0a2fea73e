/* SPDX-License-Identifier: MIT */
#include "proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_entry(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

const char *proc_text(pid_t pid, const char *name)
{
	static char text[1 << 16];
	const int fd = open_entry(pid, name);
	const ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	for (ssize_t i = 0; i < length; i++)
		if (!text[i])
			text[i] = '\n';
	text[length < 0 ? 0 : length] = '\0';
	if (fd >= 0)
		close(fd);
	return text;
}

long long proc_number(pid_t pid, const char *name, const char *label, int base)
{
	const char *at = strstr(proc_text(pid, name), label);

	return at ? strtoll(at + strlen(label), NULL, base) : -1;
}

int proc_descriptors(pid_t pid)
{
	const int fd = open_entry(pid, "fd");
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	int count = 0;

	if (!dir)
		return -1;
	for (const struct dirent *entry; (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	closedir(dir);
	return count;
}
