/* The firmware of every board: a port, the device library and one policy. */
#include "policy.h"
#include "port.h"
#include "stamp.h"
#if RL2MCU_SIGNED
#include "rl2mcu_keys.h"
#endif

#ifdef __AVR__
#include <avr/pgmspace.h>
#else
#define PROGMEM
#endif

/* A digest of all that this was built from. The host looks for it to tell one firmware from another. */
const uint32_t firmware_stamp[2] PROGMEM = {STAMP_LOW, STAMP_HIGH};

/* board.h defines FLASHED_POLICY and FLASHED_RAM_WORDS as rl2mcu.h's macros, given the policy's name. */
FLASHED_POLICY(rl_flashed);

/* firmware.ld makes this the last variable, so that a streamed policy can run on past its end. */
#if RL2MCU_STREAMS && !PORT_POSIX
__attribute__((section(".policy_ram")))
#endif
static uint32_t ram[FLASHED_RAM_WORDS];

#if PORT_POSIX
int main(int count, char **arguments) {
    port_argument = count > 1 ? arguments[1] : NULL;
#else
int main(void) {
#endif
    static rl2mcu_config config;
    static rl2mcu_device device;
    config.board = BOARD_NAME;
    config.tick_unit = "cycles";
    config.ticks_per_second = BOARD_CLOCK_HZ;
    config.flashed = &rl_flashed;
    config.ram = ram;
    config.ram_size = sizeof ram;
    config.firmware_stamp = STAMP_LOW;
#if RL2MCU_RESUMES
    config.sector_size = PAGE_BYTES;
#endif
#if RL2MCU_SIGNED
    rl2mcu_trust(&config, rl2mcu_ed25519_verify);
#endif
    port_start(&config);
    if (rl2mcu_start(&device, &config)) return 1;
    for (;;)
        if (rl2mcu_poll(&device) == RL2MCU_IDLE) port_wait();
}
