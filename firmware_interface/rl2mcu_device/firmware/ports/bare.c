/* Start-up and memory for the chips that firmware.ld lays out. */
#include "port.h"

#define PAINT 0xA5A5A5A5u

extern uint32_t stack_start[], stack_end[], data_start[], data_end[], bss_end[], ram_end[];
extern const uint32_t data_load[];
extern const uint8_t free_flash_start[], flash_end[];

int main(void);

void start_c(void) {
    const uint32_t *from = data_load;
    uint32_t *to = data_start;
    while (to < data_end) *to++ = *from++;
    while (to < bss_end) *to++ = 0;
    /* The top of the stack is in use, by this function. */
    for (volatile uint32_t *word = stack_start; word < stack_start + BOARD_STACK_BYTES / 4 - 16; word++) *word = PAINT;
    main();
}

static uint32_t stack_used(void *context) {
    const uint32_t *word = stack_start;
    (void)context;
    while (word < stack_end && *word == PAINT) word++;
    return 4 * (uint32_t)(stack_end - word);
}

void share_memory(rl2mcu_config *config) {
    const uintptr_t ram = (uintptr_t)config->ram, room = (uintptr_t)ram_end - ram;
    uintptr_t start = (uintptr_t)free_flash_start, end = (uintptr_t)flash_end;
    if (config->erase) {
        config->ram_size = room;
    } else {
        if (config->ram_size < room / 4) config->ram_size = room / 16 * 4;
        start = ram + config->ram_size;
        end = ram + room;
    }
    config->slot_size = start < end ? (end - start) / 2 / PAGE_BYTES * PAGE_BYTES : 0;
    config->slots[0] = (const uint8_t *)start;
    config->slots[1] = (const uint8_t *)(start + config->slot_size);
    config->stack_used = stack_used;
#if RL2MCU_SIGNED
    for (unsigned side = 0; side < 2; side++)
        config->versions[side] = (const uint8_t *)(uintptr_t)(VERSIONS_START + side * VERSION_SECTOR_BYTES);
#endif
}
