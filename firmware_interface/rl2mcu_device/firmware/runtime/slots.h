/* Two slots, each a commit record and then an image. A slot counts only while both are whole. The record is
 * the first thing erased and the last thing written, and the active slot is erased only to roll it back.
 * So wherever power fails, the next start finds the whole old policy or the whole new one. */

/* What was streamed before a device was locked does not count. */
#define RL_RECORD_MAGIC (RL2MCU_SIGNED ? RL_LOCKED_SLOT_MAGIC : RL_SLOT_MAGIC)

static const rl_commit_record *rl_record_in(const rl2mcu_config *config, unsigned slot) {
    return (const rl_commit_record *)(const void *)config->slots[slot];
}

static const rl_image *rl_image_in(const rl2mcu_config *config, unsigned slot) {
    return (const rl_image *)(const void *)(rl_record_in(config, slot) + 1);
}

static int rl_has_slots(const rl2mcu_config *config) {
#if RL2MCU_SIGNED
    if (!rl_can_verify(config)) return 0;
#endif
    return config->slot_size >= sizeof(rl_commit_record) + sizeof(rl_image);
}

RL_SHARED uint32_t rl_erase(const rl2mcu_config *config, unsigned slot, uint32_t offset) {
    if (config->erase) return config->erase(config->context, slot, offset);
    rl_zero((void *)(uintptr_t)(config->slots[slot] + offset), RL2MCU_FLASH_UNIT);
    return RL2MCU_FLASH_UNIT;
}

RL_SHARED uint8_t rl_program(const rl2mcu_config *config, unsigned slot, uint32_t offset, const void *data,
                             uint32_t size) {
    const uint8_t *stored = config->slots[slot] + offset;
    if (!config->program) rl_copy((void *)(uintptr_t)stored, data, size);
    else if (config->program(config->context, slot, offset, (const uint32_t *)data, size)) return RL_FLASH_FAILED;
    return rl_same(stored, data, size) ? RL_OK : RL_FLASH_FAILED;
}

/* The check starts from the image's digest, so a record vouches for that image alone. */
RL_SHARED void rl_make_record(const rl2mcu_config *config, unsigned slot, uint32_t generation,
                              rl_commit_record *record) {
    record->magic = RL_RECORD_MAGIC;
    record->generation = generation;
    record->firmware_stamp = config->firmware_stamp;
    rl_copy(record->flashed_id, config->flashed->id, RL_ID_SIZE);
    record->check = rl_crc(rl_image_in(config, slot)->digest, record, offsetof(rl_commit_record, check));
#if RL2MCU_SIGNED
    record->check = rl_crc(record->check, config->keys, (size_t)config->key_count * RL2MCU_KEY_SIZE);
#endif
}

/* A record that does not count is erased, or flashing an older firmware again could bring it back. */
RL_SHARED const rl_image *rl_whole_image(const rl2mcu_config *config, unsigned slot) {
    const rl_commit_record *record = rl_record_in(config, slot);
    rl_commit_record expected;
    if (record->magic != RL_RECORD_MAGIC) return NULL;
    rl_make_record(config, slot, record->generation, &expected);
    if (rl_same(record, &expected, sizeof expected) && !rl_check_image(config, rl_image_in(config, slot)))
        return rl_image_in(config, slot);
    rl_erase(config, slot, 0);
    return NULL;
}

/* With update_size alone at 0, an update is only paused. */
static void rl_end_update(rl2mcu_device *device) {
    device->update_size = 0;
    if (RL2MCU_RESUMES) device->update_written = 0;
}

RL_SHARED void rl_choose_policy(rl2mcu_device *device) {
    const rl2mcu_config *config = device->config;
    const rl_image *images[2] = {rl_whole_image(config, 0), rl_whole_image(config, 1)};
    const uint32_t lead = rl_record_in(config, 1)->generation - rl_record_in(config, 0)->generation;
    const unsigned newest = !images[0] || (images[1] && lead < 0x80000000u);
    device->image = images[newest];
    device->previous = images[!newest];
    device->spare = !newest;
    rl_end_update(device);
}

static void rl_open_slots(rl2mcu_device *device) {
    const rl2mcu_config *config = device->config;
    if (!rl_has_slots(config)) return;
    /* RAM often keeps its bytes through a reset, but not reliably, and never through a power cut. */
    for (unsigned slot = 0; slot < 2 && !config->erase; slot++) rl_erase(config, slot, 0);
    rl_choose_policy(device);
}

static void rl_change_policy(rl2mcu_device *device) {
    rl_choose_policy(device);
    if (RL2MCU_SIGNED) device->episode = RL_FIRMWARES_EPISODE;
    rl2mcu_reset(device);
    device->observed = 0;
    device->restarted = 1;
}

static uint8_t rl_begin_update(rl2mcu_device *device, const void *data, uint32_t size) {
    device->update_size = 0;
    if (!rl_has_slots(device->config)) return RL_NO_SLOTS;
#if RL2MCU_SIGNED
    const rl_image *header = rl_header_in((const rl_signed_header *)data);
    uint8_t result = rl_authorise(device, (const rl_signed_header *)data, size, RL_SIGNED_IMAGE_MAGIC);
    if (!result) result = rl_check_header(device->config, header);
#else
    const rl_image *header = (const rl_image *)data;
    const uint8_t result = size == sizeof *header ? rl_check_header(device->config, header) : RL_OTHER_FORMAT;
#endif
    if (result) return result;
    device->update_size = sizeof(rl_commit_record) + header->size;
    device->update_written = sizeof(rl_commit_record);
    device->update_erased = 0;
    return RL_OK;
}

/* Sectors are erased as they are reached, so no one request keeps the firmware waiting for a whole slot. */
static uint8_t rl_write_update(rl2mcu_device *device, const void *data, uint32_t size) {
    const uint32_t offset = device->update_written, update_size = device->update_size;
    if (!size || size % RL2MCU_FLASH_UNIT || !rl_lies_within(offset, size, update_size)) return RL_BAD_REQUEST;
    device->previous = NULL;
    rl_end_update(device);
    while (device->update_erased < offset + size) {
        const uint32_t erased = rl_erase(device->config, device->spare, device->update_erased);
        if (!erased) return RL_FLASH_FAILED;
        device->update_erased += erased;
    }
    if (rl_program(device->config, device->spare, offset, data, size)) return RL_FLASH_FAILED;
    device->update_written = offset + size;
    device->update_size = update_size;
    return RL_OK;
}

static uint8_t rl_commit_update(rl2mcu_device *device) {
    const rl2mcu_config *config = device->config;
    const unsigned slot = device->spare;
    if (!device->update_size || device->update_written != device->update_size) return RL_BAD_REQUEST;
    const rl_image *image = rl_image_in(config, slot);
    rl_commit_record *record = (rl_commit_record *)RL_DATA(device);
    uint8_t result = image->size == device->update_size - sizeof *record ? rl_check_image(config, image) : RL_BAD_IMAGE;
#if RL2MCU_SIGNED
    if (!result && !rl_is_signed(device, image, image->size)) result = RL_BAD_SIGNATURE;
#endif
    rl_end_update(device);
    if (result) return result;
    result = rl_repeats_its_vectors(image, config->ram) ? RL_OK : RL_WRONG_ACTION;
#if RL2MCU_SIGNED
    if (!result) result = rl_raise_version(device);
#endif
    if (!result) {
        rl_make_record(config, slot, device->image ? rl_record_in(config, !slot)->generation + 1 : 1, record);
        result = rl_program(config, slot, 0, record, sizeof *record);
    }
    /* Even if they failed, the vectors ran in the old policy's RAM. */
    rl_change_policy(device);
    return result;
}

static uint8_t rl_roll_back(rl2mcu_device *device, const void *data, uint32_t size) {
    const void *leaving = device->image;
    if (!leaving) return RL_NOTHING_BEFORE;
#if RL2MCU_SIGNED
    const rl_signed_header *command = (const rl_signed_header *)data;
    device->update_size = 0;
    uint8_t result = rl_authorise(device, command, size, RL_SIGNED_ROLLBACK_MAGIC);
    if (!result && !rl_same(rl_header_in(command)->policy_id, rl2mcu_policy_id(device), RL_ID_SIZE)) result = RL_OTHER_POLICY;
    if (!result) result = rl_raise_version(device);
    if (result) return result;
#else
    (void)data, (void)size;
#endif
    rl_erase(device->config, !device->spare, 0);
    rl_change_policy(device);
    return device->image == leaving ? RL_FLASH_FAILED : RL_OK;
}
