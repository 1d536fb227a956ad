/* The public keys that --trust named. Include this in one file. */
#ifndef RL2MCU_KEYS_H
#define RL2MCU_KEYS_H

#include "rl2mcu.h"

static const uint8_t rl2mcu_trusted_keys[] = {
    TRUSTED_KEY_BYTES};

/* `verify` is rl2mcu_ed25519_verify, or a function of your own that calls your platform's library. */
static inline void rl2mcu_trust(rl2mcu_config *config,
                                int (*verify)(void *, const uint8_t *, const uint8_t *, const uint8_t *, size_t)) {
    config->keys = rl2mcu_trusted_keys;
    config->key_count = sizeof rl2mcu_trusted_keys / RL2MCU_KEY_SIZE;
    config->verify = verify;
}

#endif
