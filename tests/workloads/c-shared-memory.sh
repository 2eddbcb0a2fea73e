#!/bin/sh
# Sharing memory with a child through System V, POSIX shm and memfd.
set -eu
command -v gcc >/dev/null || exit 77
cat >share.c <<'EOF'
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define NEED(x) do { if (!(x)) { perror(#x); exit(1); } } while (0)
static int *map(int fd) {
    NEED(fd >= 0 && ftruncate(fd, 4096) == 0);
    int *p = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    NEED(p != MAP_FAILED);
    return p;
}
int main(void) {
    char name[64];
    snprintf(name, sizeof name, "/share-%d-%ld", (int)getpid(), (long)time(NULL));
    int *posix = map(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600));
    NEED(shm_unlink(name) == 0);
    int *memfd = map(memfd_create("share", 0));
    int id = shmget(IPC_PRIVATE, 4096, 0600);
    NEED(id >= 0);
    int *sysv = shmat(id, NULL, 0);
    NEED(shmctl(id, IPC_RMID, NULL) == 0 && sysv != (void *)-1);
    if (fork() == 0) { *posix = 1; *memfd = 2; *sysv = 4; _exit(0); }
    wait(NULL);
    return *posix + *memfd + *sysv != 7;
}
EOF
gcc -o share share.c -lrt
./share
