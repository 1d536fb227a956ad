/* libFuzzer's entry to the verifier. The input is a key, a signature and a message, and only the seed is signed. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "rl2mcu_ed25519.c"

static const uint8_t seed[] = {
#include "seed.inc"
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 96) return 0;
    const int is_seed = size == sizeof seed && !memcmp(data, seed, size);
    assert(is_seed == !rl2mcu_ed25519_verify(NULL, data, data + 32, data + 96, size - 96));
    return 0;
}
