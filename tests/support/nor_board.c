/* The device library on this computer, over NOR flash whose power can be cut at any word or sector. */
#include <setjmp.h>
#include <string.h>

#include "policy.h"
#include "rl2mcu.h"
#if RL2MCU_SIGNED
#include "rl2mcu_keys.h"
#endif

enum { SECTOR = 256, MOST_FLASH = 1 << 20, MOST_RAM = 1 << 18 };

/* The test sets these before it switches the board on. */
uint32_t slot_size, ram_size, firmware_stamp, pin_layout, in_ram;
/* Power fails at operation number `cut_at`, counted from 1. With `torn`, some of its bits have changed. */
uint32_t operations, cut_at, torn, random_state = 1;
uint32_t verified, chip = 0xEEFF00C0;
uint32_t erases, broken_rules, restarts, stuck_at = UINT32_MAX;
uint32_t flash[MOST_FLASH / 4];
uint8_t output[4096];
char flashed_id[17];

RL2MCU_FLASHED_POLICY(compiled, policy, POLICY);
static rl2mcu_flashed flashed;
static uint32_t ram[MOST_RAM / 4];
static rl2mcu_config config;
static rl2mcu_device device;
static jmp_buf power_cut;
static const uint8_t *input, *input_end;
static int output_size, powered;

static uint32_t random_word(void) {
    random_state ^= random_state << 13;
    random_state ^= random_state >> 17;
    return random_state ^= random_state << 5;
}

/* Which bits a torn operation reaches: from hardly any, through whole words here and there, to nearly all. */
static uint32_t torn_bits(uint32_t kind) {
    switch (kind % 4) {
    case 0: return random_word();
    case 1: return random_word() % 16 ? 0 : 1u << random_word() % 32;
    case 2: return random_word() % 2 ? 0 : UINT32_MAX;
    default: return ~(1u << random_word() % 32);
    }
}

static uint32_t erase(void *context, unsigned slot, uint32_t offset) {
    uint32_t *sector = flash + (slot * slot_size + offset) / 4;
    (void)context;
    if (slot > 1 || offset % SECTOR || offset >= slot_size) return broken_rules++, 0;
    erases++;
    if (++operations == cut_at) {
        for (uint32_t i = 0, kind = random_word(); torn && i < SECTOR / 4; i++) sector[i] |= torn_bits(kind);
        longjmp(power_cut, 1);
    }
    memset(sector, 0xFF, SECTOR);
    return SECTOR;
}

static int program(void *context, unsigned slot, uint32_t offset, const uint32_t *words, uint32_t size) {
    uint32_t *stored = flash + (slot * slot_size + offset) / 4;
    (void)context;
    if (slot > 1 || (offset | size) % RL2MCU_FLASH_UNIT || offset + size > slot_size) return ++broken_rules;
    for (uint32_t i = 0; i < size / 4; i++) {
        broken_rules += stored[i] != UINT32_MAX;
        if (++operations == cut_at) {
            if (torn) stored[i] &= words[i] | ~torn_bits(random_word());
            longjmp(power_cut, 1);
        }
        if (offset + 4 * i != stuck_at) stored[i] &= words[i];
    }
    return 0;
}

static int read_byte(void *context) { return (void)context, input == input_end ? -1 : *input++; }

static void write_bytes(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    if (output_size + size > sizeof output) return;
    memcpy(output + output_size, bytes, size);
    output_size += (int)size;
}

static size_t chip_id(void *context, uint8_t *id) { return (void)context, memcpy(id, &chip, 4), 4; }
static uint32_t ticks(void *context) { return *(uint32_t *)context += 7; }

#if RL2MCU_SIGNED
/* It remembers the last two that held, since a power-cut test asks about the same ones thousands of times. */
static int verify(void *context, const uint8_t *key, const uint8_t *signature, const uint8_t *message, size_t size) {
    static struct { uint8_t key[32], signature[64], message[2048]; size_t size; } held[2], asked;
    verified++;
    if (size > sizeof asked.message) return rl2mcu_ed25519_verify(context, key, signature, message, size);
    memset(&asked, 0, sizeof asked);
    memcpy(asked.key, key, 32), memcpy(asked.signature, signature, 64), memcpy(asked.message, message, asked.size = size);
    if (memcmp(&asked, &held[size % 32 == 0], sizeof asked) && rl2mcu_ed25519_verify(context, key, signature, message, size)) return -1;
    return memcpy(&held[size % 32 == 0], &asked, sizeof asked), 0;
}
#endif

/* Give 1 if the board came up, and 0 if power failed first. */
int switch_on(void) {
    static uint32_t clock = UINT32_MAX - 10;
    flashed = compiled;
    flashed.id = flashed_id;
    config = (rl2mcu_config){
        .context = &clock, .read = read_byte, .write = write_bytes, .board = "nor", .chip_id = chip_id,
        .ticks = ticks, .tick_unit = "us", .ticks_per_second = 1000000,
        .flashed = &flashed, .ram = ram, .ram_size = ram_size,
        .slots = {(uint8_t *)flash, (uint8_t *)flash + slot_size}, .slot_size = slot_size,
        .erase = in_ram ? NULL : erase, .program = in_ram ? NULL : program,
        .pin_layout = (uint8_t)pin_layout, .firmware_stamp = firmware_stamp, .sector_size = SECTOR};
#if RL2MCU_SIGNED
    rl2mcu_trust(&config, verify);
    rl2mcu_reserve_versions(&config);
#endif
    memset(ram, 0xA5, ram_size);
    memset(&device, 0xA5, sizeof device);
    if (setjmp(power_cut)) return powered = 0;
    return powered = !rl2mcu_start(&device, &config);
}

/* Give how many bytes the board wrote to `output`, or -1 if it has no power. */
int feed(const uint8_t *bytes, int size) {
    input = bytes;
    input_end = bytes + size;
    output_size = 0;
    if (!powered) return -1;
    if (setjmp(power_cut)) return powered = 0, -1;
    for (int event; (event = rl2mcu_poll(&device)) != RL2MCU_IDLE;) restarts += event == RL2MCU_RESTARTED;
    return output_size;
}

int firmware_step(const float *observation, void *action) { return rl2mcu_step(&device, observation, action); }
