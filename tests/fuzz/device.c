/* libFuzzer's entry to the device library. FUZZ_PARSER chooses frames, image or calls.
 * Every buffer is allocated at its exact size, so the address sanitiser sees one byte too many. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "rl2mcu.c"

enum { RAM_BYTES = 2048, SLOT_BYTES = 2048, SECTOR_BYTES = 256 };

static const uint8_t *input, *input_end;

static size_t left(void) { return (size_t)(input_end - input); }
static uint8_t take(void) { return left() ? *input++ : 0; }

static void *copy_of(const void *bytes, size_t size, size_t room) {
    void *copy = calloc(room, 1);
    memcpy(copy, bytes, size < room ? size : room);
    return copy;
}

static void *filled_from_input(size_t size) {
    uint8_t *bytes = calloc(size, 1);
    for (size_t i = 0; i < size && left(); i++) bytes[i] = input[i % left()];
    return bytes;
}

/* A fuzzer cannot guess a checksum, so all that guards the parser is made valid. */
static rl_image *sealed_image(const uint8_t *bytes, size_t size) {
    const size_t from = offsetof(rl_image, policy_id);
    const size_t room = size < sizeof(rl_image) ? 128 : size + -size % RL2MCU_FLASH_UNIT;
    rl_image *image = copy_of(bytes, size, room);
    image->magic = RL_IMAGE_MAGIC;
    image->version = RL_IMAGE_VERSION;
    image->size = (uint32_t)room;
    image->digest = rl_crc(0, (uint8_t *)image + from, room - from);
    return image;
}

static int is_safe(const rl_image *image) { return rl_parts_are_safe(image) && rl_calls_are_safe(image); }

static void shrink_while_safe(rl_image *image, uint32_t *size) {
    for (uint32_t step = 4096; step >= 4; step /= 2) {
        if (*size < step) continue;
        *size -= step;
        if (!is_safe(image)) *size += step;
    }
}

/* Run in the least arena and weights that the checks accept, with nothing after either. */
static void run_tightly(rl_image *image) {
    shrink_while_safe(image, &image->arena_size);
    shrink_while_safe(image, &image->weights_size);
    const size_t size = sizeof *image + image->calls_size + image->weights_size;
    rl_image *tight = copy_of(image, size, size);
    uint8_t *arena = filled_from_input(image->arena_size);
    float *observation = calloc(image->observation_size, 4), *action = calloc(image->action_size, 4);
    rl_step_image(tight, arena, observation, action);
    rl_give_fallback(rl_frame_of(tight), rl_weights(tight), observation, action);
    free(tight), free(arena), free(observation), free(action);
}

static void fuzz_image(void) {
    const rl2mcu_config config = {.slot_size = 2 * SLOT_BYTES, .ram_size = RAM_BYTES};
    rl_image *image = sealed_image(input, left());
    if (rl_check_image(&config, image) == RL_OK) {
        uint32_t *ram = calloc(image->arena_size + rl_vector_size(image), 1);
        rl_repeats_its_vectors(image, ram);
        free(ram);
        run_tightly(image);
    }
    free(image);
}

/* Mostly small, and sometimes where a product wraps round. */
static uint32_t take_argument(void) {
    const uint8_t byte = take();
    return byte < 128 ? byte % 4 + 1 : byte < 224 ? byte - 128 : (1u << (byte - 224)) + (uint32_t)(int8_t)take();
}

/* One call of any kernel, which the checks accept far more often than they do a mutated image. */
static void fuzz_call(void) {
    const uint32_t opcode = take();
    if (!(rl_linked[opcode / 8] >> opcode % 8 & 1)) return;
    const unsigned row = rl_row_of_opcode[opcode];
    const uint32_t calls_size = 4 * (RL_CALL_HEAD + rl_argument_counts[row]);
    uint32_t call[RL_CALL_HEAD + 255] = {opcode, 12};
    const unsigned spans = rl_next_term(&(rl_rule){.next = rl_rules + rl_rule_starts[row]});
    for (unsigned i = 0; i < rl_argument_counts[row]; i++)
        call[RL_CALL_HEAD + i] = i < spans ? 4u * take() : take_argument();
    const uint32_t size = sizeof(rl_image) + calls_size + SLOT_BYTES + 4;
    rl_image *image = filled_from_input(size);
    *image = (rl_image){.size = size, .arena_size = RAM_BYTES, .action_size = 1, .calls_size = calls_size,
                        .weights_size = SLOT_BYTES, .vector_count = 1};
    memcpy(image->kernels, rl_linked, sizeof rl_linked);
    memcpy(image + 1, call, calls_size);
    if (is_safe(image)) run_tightly(image);
    free(image);
}

static rl2mcu_config config;
static rl2mcu_device *device;
static const uint8_t *line, *line_end;

static int line_read(void *context) { return (void)context, line == line_end ? -1 : *line++; }

static void line_write(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    assert(size <= RL_REPLY_PAYLOAD + RL_FRAME_OVERHEAD + 3 && !bytes[0]);
    assert(memchr(bytes + 1, 0, size - 1) == bytes + size - 1);
}

/* A host that resumes answers for the sectors that it skips. */
static int has_resumed;

#if RL2MCU_SIGNED
/* A fuzzer cannot sign, so a signature holds if it begins with an odd byte. */
static const uint8_t key[RL2MCU_KEY_SIZE], *last_verified;

static int verify(void *context, const uint8_t *used, const uint8_t *signature, const uint8_t *message, size_t size) {
    (void)context, rl_crc(0, message, size);
    assert(used == key);
    last_verified = signature[0] & 1 ? message : NULL;
    return !last_verified;
}

static uint64_t highest_version(void) {
    const rl_version_record *record = rl_has_slots(&config) ? rl_highest_version(&config) : NULL;
    return record ? (uint64_t)record->version[1] << 32 | record->version[0] : 0;
}
#endif

static uint32_t erase(void *context, unsigned slot, uint32_t offset) {
    (void)context;
    assert(slot < 2 && offset % SECTOR_BYTES == 0);
    memset((uint8_t *)config.slots[slot] + offset, 0xFF, SECTOR_BYTES);
    return SECTOR_BYTES;
}

static int program(void *context, unsigned slot, uint32_t offset, const uint32_t *words, uint32_t size) {
    uint8_t *stored = (uint8_t *)config.slots[slot] + offset;
    (void)context;
    assert((offset | size) % RL2MCU_FLASH_UNIT == 0);
    assert(offset >= config.slot_size || rl_image_in(&config, slot) != device->image);
#if RL2MCU_SIGNED
    assert(offset || last_verified == (const uint8_t *)rl_image_in(&config, slot));
    assert(!offset || offset >= config.slot_size || rl_record_in(&config, slot)->magic != RL_RECORD_MAGIC);
#endif
    for (uint32_t i = 0; i < size; i++) assert(stored[i] == 0xFF || has_resumed);
    memcpy(stored, words, size);
    return 0;
}

static void flashed_reset(void *state) { memset(state, 0, 4); }
static uint32_t flashed_checksum(void) { return 0; }

static int flashed_step(void *state, const float *observation, void *action) {
    memcpy(action, observation, 4 * 40);
    return memcpy(state, observation + 199, 4) == NULL;
}

static void receive(const uint8_t *bytes, size_t size) {
    line = bytes;
    line_end = bytes + size;
    while (rl2mcu_poll(device) != RL2MCU_IDLE) has_resumed |= device->request == RL_RESUME && !device->result;
}

static void request(uint8_t kind, uint16_t sequence, const void *data, size_t size) {
    uint8_t plain[1024] = {kind, 0, (uint8_t)sequence, (uint8_t)(sequence >> 8)}, encoded[1040] = {0};
    memcpy(plain + 4, data, size);
    const uint32_t crc = rl_crc(0, plain, size + 4);
    memcpy(plain + 4 + size, &crc, 4);
    size_t code = 1, end = 2;
    for (size_t i = 0; i < size + 8; i++) {
        if (plain[i]) encoded[end++] = plain[i];
        if (plain[i] && end - code < 0xFF) continue;
        encoded[code] = (uint8_t)(end - code);
        code = end++;
    }
    encoded[code] = (uint8_t)(end - code);
    receive(encoded, end + 1);
}

static void stream(const uint8_t *bytes, size_t size, uint8_t detail) {
    rl_image *image = sealed_image(bytes, size);
#if RL2MCU_SIGNED
    rl_signed_header header = {RL_SIGNED_IMAGE_MAGIC, {detail / 4u}, .image_signature = {detail / 2u}, .signature = {detail}};
    memcpy(header.image_header, image, sizeof *image);
    request(RL_BEGIN, device->sequence + 1, &header, sizeof header);
#else
    (void)detail, request(RL_BEGIN, device->sequence + 1, image, sizeof *image);
#endif
    for (uint32_t at = 0, left = image->size; left; at += size, left -= size) {
        size = left < RL2MCU_PAYLOAD ? left : RL2MCU_PAYLOAD;
        request(RL_WRITE, device->sequence + 1, (uint8_t *)image + at, size);
    }
    request(RL_COMMIT, device->sequence + 1, image, 0);
    free(image);
}

/* The input is a list of events: a byte that says which, a byte and a size for it, then its data. */
static void fuzz_frames(void) {
    static const rl2mcu_flashed flashed = {
        "0123456789abcdef", 0, 200, 40, 1, 1, 4, flashed_reset, flashed_step, flashed_checksum};
    const uint8_t settings = take();
    const uint32_t ram_size = settings & 8 ? 4 * (200 + 40 + 1 + RL2MCU_SIGNED) : RAM_BYTES;
    config = (rl2mcu_config){
        .read = line_read, .write = line_write, .board = "a name that is longer than a greeting has room for",
        .flashed = &flashed, .ram = calloc(ram_size, 1), .ram_size = ram_size,
        .slots = {calloc(SLOT_BYTES, 1), calloc(SLOT_BYTES, 1)}, .slot_size = settings & 1 ? 0 : SLOT_BYTES,
        .erase = settings & 2 ? NULL : erase, .program = settings & 2 ? NULL : program, .pin_layout = settings & 4,
        .sector_size = SECTOR_BYTES};
    has_resumed = 0;
#if RL2MCU_SIGNED
    config.keys = key, config.key_count = 1, config.verify = verify;
    rl2mcu_reserve_versions(&config);
    uint64_t version = 0;
#endif
    device = malloc(sizeof *device);
    rl2mcu_start(device, &config);
    while (left()) {
        const uint8_t event = take(), detail = take();
        size_t size = take();
        size = (size | take() << 8) % 1000;
        if (size > left()) size = left();
        float observation[200] = {0}, action[40];
        switch (event % 8) {
        case 0: receive(input, size); break;
        case 1: request(detail, device->sequence + 1, input, size); break;
        case 2: request(detail, device->sequence, input, size); break;
        case 3: request(detail, event, input, size); break;
        case 4: stream(input, size, detail); break;
        case 5: rl2mcu_step(device, observation, action); break;
        case 6: memcpy((uint8_t *)config.slots[detail & 1] + detail, input, size); /* Fall through. */
        default: rl2mcu_start(device, &config);
        }
        input += size;
#if RL2MCU_SIGNED
        assert(highest_version() >= version);
        version = highest_version();
#endif
    }
    free(config.ram), free((void *)config.slots[0]), free((void *)config.slots[1]), free(device);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *parser;
    if (!parser) parser = getenv("FUZZ_PARSER");
    input = data;
    input_end = data + size;
    if (!strcmp(parser, "frames")) fuzz_frames();
    else if (!strcmp(parser, "image")) fuzz_image();
    else fuzz_call();
    return 0;
}
