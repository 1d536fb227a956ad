/* Carry on with a stream that stopped. While the device stays on, it knows how far that got. After a reset, the
 * host compares the spare slot's sectors with its image, and says where to start. */

static int rl_can_survey(const rl2mcu_config *config) {
    return config->erase && config->sector_size && !(config->sector_size & (config->sector_size - 1));
}

/* A slot whose record stands must never be written to without erasing that record first. */
static uint8_t rl_resume_update(rl2mcu_device *device, const uint32_t *data, uint32_t size) {
    const rl2mcu_config *config = device->config;
    const uint32_t offset = data[0], written = device->update_written, erased = device->update_erased;
    const uint8_t result = rl_begin_update(device, data + 1, size - 4);
    if (result) return result;
    const int is_at_a_sector = rl_can_survey(config) && !(offset & (config->sector_size - 1));
    if (offset <= sizeof(rl_commit_record) || offset > device->update_size || (offset != written && !is_at_a_sector) ||
        rl_record_in(config, device->spare)->magic == RL_RECORD_MAGIC) {
        device->update_size = 0;
        return RL_BAD_REQUEST;
    }
    device->update_written = offset;
    device->update_erased = offset == written ? erased : offset;
    return RL_OK;
}

/* The CRC-32 of each of the spare slot's sectors that lie whole between two offsets, as far as a reply holds. */
static size_t rl_survey(const rl2mcu_device *device, uint32_t *crcs) {
    const rl2mcu_config *config = device->config;
    const uint32_t sector = config->sector_size, end = device->answer[1];
    size_t count = 0;
    if (!rl_can_survey(config) || end > config->slot_size) return 0;
    for (uint32_t at = device->answer[0]; count < RL_REPLY_PAYLOAD / 4 && rl_lies_within(at, sector, end); at += sector)
        crcs[count++] = rl_crc(0, config->slots[device->spare] + at, sector);
    return 4 * count;
}

static size_t rl_greet_further(const rl2mcu_config *config, rl_greeting_end *greeting) {
    greeting->resumes = 1;
    if (rl_can_survey(config)) greeting->sector_size = config->sector_size;
#if RL2MCU_SIGNED
    greeting->locked = 1;
    greeting->key_count = rl_can_verify(config) ? config->key_count : 0;
    for (unsigned n = 0; n < greeting->key_count; n++)
        rl_copy(greeting->key_ids + n * RL_KEY_ID_SIZE, config->keys + n * RL2MCU_KEY_SIZE, RL_KEY_ID_SIZE);
#endif
    return sizeof *greeting;
}

static size_t rl_describe_further(const rl2mcu_device *device, rl_active_end *active) {
    if (device->update_written > sizeof(rl_commit_record)) {
        active->update_written = device->update_written;
        active->update_crc = rl_crc(0, rl_image_in(device->config, device->spare), device->update_written - sizeof(rl_commit_record));
    }
#if RL2MCU_SIGNED
    const rl_version_record *highest = rl_has_slots(device->config) ? rl_highest_version(device->config) : NULL;
    if (highest) rl_copy(active->version, highest->version, sizeof active->version);
#endif
    return sizeof *active;
}
