/* The device side of the wire: it answers a host, and keeps streamed policies in two slots.
 *
 *     RL2MCU_FLASHED_POLICY(flashed, policy, POLICY);
 *     static uint32_t ram[RL2MCU_RAM_WORDS(policy, POLICY)];
 *     static const rl2mcu_config config = {.read = ..., .write = ..., .board = "mine",
 *                                          .flashed = &flashed, .ram = ram, .ram_size = sizeof ram};
 *     static rl2mcu_device device;
 *
 *     rl2mcu_start(&device, &config);
 *     for (;;) rl2mcu_poll(&device);
 *
 * There is no heap, libc or global state. Call these functions from one thread, never from an interrupt. */
#ifndef RL2MCU_H
#define RL2MCU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With 0, the slots, the dispatcher and its kernels are left out. Give every file the same value. */
#ifndef RL2MCU_STREAMS
#ifdef __AVR__
#define RL2MCU_STREAMS 0
#else
#define RL2MCU_STREAMS 1
#endif
#endif

/* With 1, the device is locked: it takes only images and rollbacks that a trusted key has signed. */
#ifndef RL2MCU_SIGNED
#define RL2MCU_SIGNED 0
#endif

/* With 1, a stream that was cut short carries on from where it stopped. */
#ifndef RL2MCU_RESUMES
#define RL2MCU_RESUMES RL2MCU_SIGNED
#endif

#if (RL2MCU_SIGNED && !RL2MCU_RESUMES) || (RL2MCU_RESUMES && !RL2MCU_STREAMS)
#error "RL2MCU_SIGNED needs RL2MCU_RESUMES, which needs RL2MCU_STREAMS."
#endif

/* The most data that one request carries. */
#define RL2MCU_PAYLOAD (RL2MCU_STREAMS ? 512 : 128)

/* Flash is programmed in whole, aligned units of this many bytes, each at most once between erases. */
#define RL2MCU_FLASH_UNIT 32

#define RL2MCU_CHIP_ID_SIZE 16
#define RL2MCU_KEY_SIZE 32
#define RL2MCU_MOST_KEYS 2

/* The policy that is compiled in. RL2MCU_FLASHED_POLICY fills it from policy.h. */
typedef struct {
    const char *id;
    uint32_t layout_digest, observation_size, action_size, action_is_float, state_size, ram_size;
    void (*reset)(void *state);
    int (*step)(void *state, const float *observation, void *action);
    uint32_t (*checksum)(void);
} rl2mcu_flashed;

#define RL2MCU_FLASHED_POLICY(variable, name, NAME)                                                     \
    static void variable##_reset(void *state) { name##_reset((name##_state *)state); }                  \
    static int variable##_step(void *state, const float *observation, void *action) {                   \
        return name##_step((name##_state *)state, observation, (name##_action *)action);                \
    }                                                                                                   \
    static const rl2mcu_flashed variable = {                                                            \
        NAME##_ID, NAME##_LAYOUT_DIGEST, NAME##_OBSERVATION_SIZE, NAME##_ACTION_SIZE,                   \
        NAME##_ACTION_IS_FLOAT, NAME##_STATE_SIZE, sizeof(name##_state),                                \
        variable##_reset, variable##_step, name##_checksum}

/* The least RAM that the flashed policy runs in. A streamed one may need more. */
#define RL2MCU_RAM_WORDS(name, NAME) \
    ((sizeof(name##_state) + 3) / 4 + NAME##_OBSERVATION_SIZE + NAME##_ACTION_SIZE + RL2MCU_SIGNED * NAME##_STATE_SIZE)

/* Only read, write, board, flashed and the RAM are required: leave the rest zero to do without. */
typedef struct {
    void *context; /* Handed to every callback. */

    int (*read)(void *context); /* The next byte from the host, or -1 at once if there is none. */
    void (*write)(void *context, const uint8_t *bytes, size_t size);

    const char *board;
    /* Write the chip's unique id, at most RL2MCU_CHIP_ID_SIZE bytes of it, and return how many. */
    size_t (*chip_id)(void *context, uint8_t *id);
    uint32_t (*stack_used)(void *context); /* The most bytes of stack in use so far. */

    uint32_t (*ticks)(void *context); /* Counts up, and wraps at 2^32. */
    const char *tick_unit;            /* What one is: "cycles", "instructions", "us" or "ns". */
    uint32_t ticks_per_second;

    const rl2mcu_flashed *flashed;
    /* Whichever policy is active keeps its state, scratch, observation and action here. */
    uint32_t *ram;
    uint32_t ram_size; /* In bytes. */

    /* Two word-aligned, memory-mapped areas of slot_size bytes. In flash, each starts a sector and shares
     * none with anything else. With no erase and program they are plain RAM, and a reset empties them. */
    const uint8_t *slots[2];
    uint32_t slot_size;
    /* Erase the sector that starts at this offset in slot 0 or 1. Return its size, or 0 on failure. */
    uint32_t (*erase)(void *context, unsigned slot, uint32_t offset);
    /* Program `size` bytes, which may cross sectors. Return 0 once they can be read through `slots`. */
    int (*program)(void *context, unsigned slot, uint32_t offset, const uint32_t *words, uint32_t size);

    /* Refuse a streamed policy whose layout digest is not the flashed policy's. */
    uint8_t pin_layout;
    /* Policies streamed under another stamp, or another flashed policy, are erased at the start. */
    uint32_t firmware_stamp;
    /* A power of two, at every multiple of which a sector of a slot starts. With it, a stream resumes after a reset. */
    uint32_t sector_size;

#if RL2MCU_SIGNED
    /* All of these are required, and so are `erase` and `program`. Without one, every update is refused. */
    const uint8_t *keys; /* Ed25519 public keys, end to end. */
    uint8_t key_count;
    /* Return 0 if the 64 bytes are the key's Ed25519 signature of the message, which may be in a slot.
     * rl2mcu_ed25519_verify will do, and so will your platform's own library. */
    int (*verify)(void *context, const uint8_t *key, const uint8_t *signature, const uint8_t *message, size_t size);
    /* Two sectors outside the slots, which keep the highest version. `erase` and `program` are asked for
     * versions[n] by its offset from slots[n]. rl2mcu_reserve_versions finds room for them. */
    const uint8_t *versions[2];
#endif
} rl2mcu_config;

#if RL2MCU_SIGNED
/* Take the last sector from each slot, to keep the version in. Call it once, with the slots and sector_size set. */
void rl2mcu_reserve_versions(rl2mcu_config *config);
#endif

/* In rl2mcu_ed25519.c, which is written only for a locked device. */
int rl2mcu_ed25519_verify(void *context, const uint8_t *key, const uint8_t *signature, const uint8_t *message, size_t size);

/* The caller owns this, and never looks inside. */
typedef struct {
    const rl2mcu_config *config;
    const void *image, *previous;
    uint32_t observed, answer[2];
    uint32_t update_size, update_written, update_erased;
    uint16_t received, sequence;
    uint8_t cobs_left, cobs_code, request, result, episode, spare, restarted;
    uint32_t frame[RL2MCU_PAYLOAD / 4 + 4];
#if RL2MCU_SIGNED
    const uint8_t *update_key;
    uint8_t update_signature[64];
    uint32_t update_version[RL2MCU_FLASH_UNIT / 4];
#endif
} rl2mcu_device;

/* Choose the newest whole policy, and reset it. `config` must outlive the device.
 * Returns 0, or non-zero if the flashed policy needs more RAM than it is given. */
int rl2mcu_start(rl2mcu_device *device, const rl2mcu_config *config);

enum { RL2MCU_IDLE, RL2MCU_ANSWERED, RL2MCU_RESTARTED };

/* Take the bytes that are waiting, and answer at most one request. RL2MCU_RESTARTED means that the
 * request changed the active policy or took its recurrent state: your next step begins an episode.
 * On a locked device, a host's steps have a state of their own, and take nothing from yours. */
int rl2mcu_poll(rl2mcu_device *device);

/* policy_reset and policy_step, for whichever policy is active. The arrays are those of policy.h, so a
 * streamed policy of another layout gives RL2MCU_OTHER_LAYOUT and no action. pin_layout rules that out. */
#define RL2MCU_OTHER_LAYOUT (-1)
void rl2mcu_reset(rl2mcu_device *device);
int rl2mcu_step(rl2mcu_device *device, const float *observation, void *action);

/* The active policy's sixteen hex digits, with no terminator. */
const char *rl2mcu_policy_id(const rl2mcu_device *device);

#ifdef __cplusplus
}
#endif
#endif
