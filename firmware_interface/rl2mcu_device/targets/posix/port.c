/* A process as a board. The wire is its standard input and output, and its two slots are the file that
 * its argument names. With no argument they are in memory. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "port.h"

/* Only as much of it as a policy touches is ever taken. */
#define SPARE_RAM_BYTES (64u << 20)

const char *port_argument;
static int file;

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static int is_ready(int descriptor, short event, int milliseconds) {
    struct pollfd line = {descriptor, event, 0};
    return poll(&line, 1, milliseconds) > 0;
}

static int line_read(void *context) {
    static uint8_t bytes[4096];
    static ssize_t received, taken;
    (void)context;
    if (taken >= received) {
        if (!is_ready(STDIN_FILENO, POLLIN, 0)) return -1;
        taken = 0;
        received = read(STDIN_FILENO, bytes, sizeof bytes);
        if (received < 0 && (errno == EAGAIN || errno == EINTR)) return -1;
        if (received <= 0) exit(0);
    }
    return bytes[taken++];
}

static void line_write(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    while (size) {
        const ssize_t sent = write(STDOUT_FILENO, bytes, size);
        if (sent >= 0) bytes += sent, size -= (size_t)sent;
        else if (errno == EAGAIN || errno == EINTR) is_ready(STDOUT_FILENO, POLLOUT, -1);
        else fail("the port");
    }
}

static uint32_t nanoseconds(void *context) {
    struct timespec now;
    (void)context;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000000u + (uint32_t)now.tv_nsec;
}

/* A slot begins with its commit record, which must reach the disk after all that it vouches for,
 * and after the version that allows it. */
static int program(void *context, unsigned slot, uint32_t offset, const uint32_t *words, uint32_t size) {
    (void)context;
    if (!offset && fsync(file)) return 1;
    if (pwrite(file, words, size, (off_t)slot * POSIX_SLOT_BYTES + offset) != (ssize_t)size) return 1;
    return !offset && fsync(file);
}

static uint32_t erase(void *context, unsigned slot, uint32_t offset) {
    static const uint32_t blank[PAGE_BYTES / 4];
    return program(context, slot, offset, blank, PAGE_BYTES) ? 0 : PAGE_BYTES;
}

/* A slot's first page is blank, or has an image after its commit record. A disk image can be as long. */
static int starts_as_slots_do(void) {
    static const uint8_t blank[PAGE_BYTES];
    uint8_t page[PAGE_BYTES];
    if (pread(file, page, sizeof page, 0) != (ssize_t)sizeof page) return 0;
    return !memcmp(page, blank, sizeof page) || !memcmp(page + 32, "RLIM", 4);
}

static const uint8_t *open_slots(const char *path) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if ((file = open(path, O_RDWR | O_CREAT, 0666)) < 0) fail(path);
    const off_t size = lseek(file, 0, SEEK_END);
    if ((size && (size != 2 * (off_t)POSIX_SLOT_BYTES || !starts_as_slots_do())) || fcntl(file, F_SETLK, &lock)) {
        fprintf(stderr, "%s is in use, or is not a file of slots. Name a new file, and it will be made.\n", path);
        exit(1);
    }
    if (ftruncate(file, 2 * (off_t)POSIX_SLOT_BYTES)) fail(path);
    const void *slots = mmap(NULL, 2 * POSIX_SLOT_BYTES, PROT_READ, MAP_SHARED, file, 0);
    if (slots == MAP_FAILED) fail(path);
    return slots;
}

void port_start(rl2mcu_config *config) {
    const char *path = port_argument;
    config->ram_size += SPARE_RAM_BYTES;
    config->ram = calloc(config->ram_size, 1);
    config->slots[0] = path ? open_slots(path) : calloc(2, POSIX_SLOT_BYTES);
    if (!config->ram || !config->slots[0]) fail("memory");
    config->slots[1] = config->slots[0] + POSIX_SLOT_BYTES;
    config->slot_size = POSIX_SLOT_BYTES;
    config->erase = path ? erase : NULL;
    config->program = path ? program : NULL;
#if RL2MCU_SIGNED
    rl2mcu_reserve_versions(config);
#endif
    config->read = line_read;
    config->write = line_write;
    config->ticks = nanoseconds;
    config->tick_unit = "ns";
    config->ticks_per_second = 1000000000;
}

void port_wait(void) { is_ready(STDIN_FILENO, POLLIN, -1); }
