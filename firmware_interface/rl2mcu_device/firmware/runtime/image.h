/* Check a streamed image, and run it. A call is an opcode, the place of its weights, and its arguments. */
#define RL_CALL_HEAD 2

static const rl_u32 *rl_calls(const rl_image *image) { return (const rl_u32 *)(const void *)(image + 1); }
static rl_rom rl_weights(const rl_image *image) { return (rl_rom)(image + 1) + image->calls_size; }
static const rl_frame *rl_frame_of(const rl_image *image) { return (const rl_frame *)(const void *)&image->observation; }

RL_SHARED int rl_same(const void *a, const void *b, size_t size) {
    while (size--)
        if (((const uint8_t *)a)[size] != ((const uint8_t *)b)[size]) return 0;
    return 1;
}

static uint32_t rl_vector_size(const rl_image *image) {
    return rl_product(4, rl_sum(image->observation_size, image->action_size));
}

RL_SHARED int rl_has_flashed_layout(const rl2mcu_config *config, const rl_image *image) {
    const rl2mcu_flashed *flashed = config->flashed;
    return image->layout_digest == flashed->layout_digest && image->observation_size == flashed->observation_size &&
           image->action_size == flashed->action_size && image->action_is_float == flashed->action_is_float;
}

/* All that can be told before anything is erased. */
RL_SHARED uint8_t rl_check_header(const rl2mcu_config *config, const rl_image *image) {
    if (image->magic != RL_IMAGE_MAGIC || image->version != RL_IMAGE_VERSION) return RL_OTHER_FORMAT;
    if (image->size < sizeof *image || image->size % RL2MCU_FLASH_UNIT) return RL_BAD_IMAGE;
    if (rl_sum(image->size, sizeof(rl_commit_record)) > config->slot_size) return RL_TOO_BIG_FOR_SLOT;
    uint32_t ram = rl_sum(image->arena_size, rl_vector_size(image));
    if (RL2MCU_SIGNED) ram = rl_sum(ram, rl_product(4, image->state_size));
    if (ram > config->ram_size) return RL_TOO_BIG_FOR_RAM;
    for (size_t i = 0; i < sizeof rl_linked; i++)
        if (image->kernels[i] & ~rl_linked[i]) return RL_MISSING_KERNEL;
    return config->pin_layout && !rl_has_flashed_layout(config, image) ? RL_LAYOUT_IS_PINNED : RL_OK;
}

static int rl_floats_lie_within(uint32_t place, uint32_t count, const rl_image *image) {
    return rl_lies_within(place, rl_product(4, count), image->arena_size);
}

static int rl_parts_are_safe(const rl_image *image) {
    const uint32_t program = rl_sum(image->calls_size, image->weights_size);
    const uint32_t vectors = rl_product(image->vector_count, rl_vector_size(image));
    return image->action_size && image->vector_count && image->calls_size % 4 == 0 &&
           rl_lies_within(program, vectors, image->size - sizeof *image) &&
           rl_product(12, image->action_size) <= image->weights_size &&
           rl_floats_lie_within(image->observation, image->observation_size, image) &&
           rl_floats_lie_within(image->action, image->action_size, image) &&
           rl_floats_lie_within(image->next_state, image->state_size, image);
}

static int rl_calls_are_safe(const rl_image *image) {
    const rl_u32 *call = rl_calls(image);
    for (uint32_t left = image->calls_size / 4; left;) {
        const uint32_t opcode = call[0];
        if (opcode >= 8 * sizeof rl_linked || !(image->kernels[opcode / 8] >> opcode % 8 & 1)) return 0;
        const unsigned row = rl_row_of_opcode[opcode];
        const uint32_t words = RL_CALL_HEAD + rl_argument_counts[row];
        if (words > left || !rl_call_is_safe(row, call[1], call + RL_CALL_HEAD, image)) return 0;
        call += words;
        left -= words;
    }
    return 1;
}

/* An image that passes cannot make a step touch anything but its own arena and weights. */
RL_SHARED RL_COLD uint8_t rl_check_image(const rl2mcu_config *config, const rl_image *image) {
    const uint8_t result = rl_check_header(config, image);
    const size_t from = offsetof(rl_image, policy_id);
    if (result) return result;
    if (rl_crc(0, (const uint8_t *)image + from, image->size - from) != image->digest) return RL_BAD_DIGEST;
    return rl_parts_are_safe(image) && rl_calls_are_safe(image) ? RL_OK : RL_BAD_IMAGE;
}

RL_SHARED int rl_step_image(const rl_image *image, uint8_t *arena, const float *observation, void *action) {
    const rl_frame *frame = rl_frame_of(image);
    const rl_rom weights = rl_weights(image);
    if (rl_take_observation(frame, observation, arena)) {
        const uintptr_t fpu_mode = rl_keep_subnormals();
        for (const rl_u32 *call = rl_calls(image); (rl_rom)call != weights;) {
            const unsigned row = rl_row_of_opcode[call[0]];
            rl_kernels[row](call + RL_CALL_HEAD, weights + call[1], arena);
            call += RL_CALL_HEAD + rl_argument_counts[row];
        }
        rl_restore_fpu_mode(fpu_mode);
        if (rl_give_action(frame, arena, action)) return 0;
    }
    rl_give_fallback(frame, weights, observation, action);
    return 1;
}

/* Run the built-in vectors in `ram`, laid out as it would be for the active policy. */
static int rl_repeats_its_vectors(const rl_image *image, uint32_t *ram) {
    const rl_f32 *observation = (const rl_f32 *)(const void *)(rl_weights(image) + image->weights_size);
    const rl_f32 *expected = observation + image->vector_count * image->observation_size;
    uint32_t *action = ram + image->observation_size;
    uint8_t *arena = (uint8_t *)(action + image->action_size);
    rl_clear_state(rl_frame_of(image), arena);
    for (uint32_t left = image->vector_count; left--;) {
        rl_step_image(image, arena, (const float *)observation, action);
        if (!rl_same(action, expected, 4 * image->action_size)) return 0;
        observation += image->observation_size;
        expected += image->action_size;
    }
    return 1;
}
