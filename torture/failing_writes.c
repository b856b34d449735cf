/* Preloaded into a daemon, makes its writes fail as the file that FAILING_WRITES names says. See bad_disks.py. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WRITES = 1, SYNCS = 2, MOST_FILES = 4096 };

static volatile struct {
    int calls, error, percent, seed, asked, failed;
    char folder[512], part[64];
} *plan;

/* For each output file, 1 + the place of the first byte that is not synced yet; 0 for none. */
static off_t unsynced[MOST_FILES];

[[gnu::constructor]] static void read_plan() {
    const char *path = getenv("FAILING_WRITES");
    int file = path ? open(path, O_RDWR) : -1;
    if (file < 0) return;
    plan = mmap(nullptr, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    syscall(SYS_close, file);
}

static bool path_has(int file, const char *part) {
    char link[40], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, (char *)plan->folder) == path && strstr(path, part);
}

static bool fails(int file, int call) {
    if (!plan || !(plan->calls & call) || !path_has(file, (char *)plan->part)) return false;
    unsigned draw = plan->seed + __sync_fetch_and_add(&plan->asked, 1) * 2654435761u;
    if (rand_r(&draw) % 100 >= plan->percent) return false;
    __sync_fetch_and_add(&plan->failed, 1);
    return true;
}

static int refuse() {
    errno = plan->error;
    return -1;
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (plan && file >= 0 && file < MOST_FILES && !unsynced[file] && path_has(file, ".gz.open"))
        unsynced[file] = lseek(file, 0, SEEK_CUR) + 1;
    if (!fails(file, WRITES)) return syscall(SYS_write, file, bytes, count);
    return count > 4096 ? syscall(SYS_write, file, bytes, count / 2) : refuse(); /* a part may get through */
}

ssize_t pwrite(int file, const void *bytes, size_t count, off_t place) {
    return fails(file, WRITES) ? refuse() : syscall(SYS_pwrite64, file, bytes, count, place);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t place) { return pwrite(file, bytes, count, place); }

/* Linux reports a failed write-back once and drops the pages, so the next fsync succeeds without them. */
int fsync(int file) {
    off_t from = file >= 0 && file < MOST_FILES ? __sync_lock_test_and_set(&unsynced[file], 0) : 0;
    if (!fails(file, SYNCS)) return syscall(SYS_fsync, file);
    off_t size = from ? lseek(file, 0, SEEK_END) : 0;
    if (from && (ftruncate(file, from - 1) || ftruncate(file, size))) abort();
    return refuse();
}

int fdatasync(int file) { return fsync(file); }

int close(int file) {
    if (file >= 0 && file < MOST_FILES) unsynced[file] = 0;
    return syscall(SYS_close, file);
}
