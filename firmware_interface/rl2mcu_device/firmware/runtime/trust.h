/* What a locked device asks of an update. docs/signing.md gives the reasons.
 *
 * The highest version is in whichever of two sectors has the higher whole record, and a new one replaces the
 * other. So wherever power fails, the version is the old one or the new one. */

static int rl_can_verify(const rl2mcu_config *config) {
    return config->erase && config->program && config->verify && config->keys && config->key_count &&
           config->key_count <= RL2MCU_MOST_KEYS && config->versions[0] && config->versions[1];
}

static int rl_is_higher(const rl_version_record *a, const rl_version_record *b) {
    return a->version[1] != b->version[1] ? a->version[1] > b->version[1] : a->version[0] > b->version[0];
}

static uint32_t rl_version_check(const rl_version_record *record) {
    return rl_crc(0, record, offsetof(rl_version_record, check));
}

/* NULL until there is one. */
RL_SHARED const rl_version_record *rl_highest_version(const rl2mcu_config *config) {
    const rl_version_record *highest = NULL;
    for (unsigned side = 0; side < 2; side++) {
        const rl_version_record *record = (const rl_version_record *)(const void *)config->versions[side];
        if (record->magic != RL_VERSION_MAGIC || record->check != rl_version_check(record)) continue;
        if (!highest || rl_is_higher(record, highest)) highest = record;
    }
    return highest;
}

static rl_version_record *rl_update_version(rl2mcu_device *device) {
    return (rl_version_record *)(void *)device->update_version;
}

/* Before the change that it allows, so that no power cut leaves a change whose version could be used again. */
RL_SHARED uint8_t rl_raise_version(rl2mcu_device *device) {
    const rl2mcu_config *config = device->config;
    const rl_version_record *highest = rl_highest_version(config), *record = rl_update_version(device);
    if (highest && rl_same(highest, record, sizeof *record)) return RL_OK;
    const unsigned side = (const uint8_t *)highest == config->versions[0];
    const uint32_t offset = (uint32_t)((uintptr_t)config->versions[side] - (uintptr_t)config->slots[side]);
    if (!config->erase(config->context, side, offset) ||
        config->program(config->context, side, offset, device->update_version, sizeof *record))
        return RL_FLASH_FAILED;
    return rl_same(config->versions[side], record, sizeof *record) ? RL_OK : RL_FLASH_FAILED;
}

static int rl_is_for_this_chip(const rl2mcu_config *config, const rl_signed_header *header) {
    uint8_t id[RL2MCU_CHIP_ID_SIZE];
    if (!header->chip_id_size) return 1;
    return config->chip_id && config->chip_id(config->context, id) == header->chip_id_size &&
           rl_same(id, header->chip_id, header->chip_id_size);
}

static const rl_image *rl_header_in(const rl_signed_header *header) {
    return (const rl_image *)(const void *)header->image_header;
}

/* Check a signed header, and keep what will be needed of it. The caller has ended any update under way. */
RL_SHARED uint8_t rl_authorise(rl2mcu_device *device, const rl_signed_header *header, uint32_t size, uint32_t magic) {
    const rl2mcu_config *config = device->config;
    const uint8_t *key = NULL;
    if (size != sizeof *header || header->magic != magic) return RL_UNSIGNED;
    for (unsigned n = 0; n < config->key_count; n++)
        if (rl_same(config->keys + n * RL2MCU_KEY_SIZE, header->key_id, sizeof header->key_id))
            key = config->keys + n * RL2MCU_KEY_SIZE;
    if (!key) return RL_OTHER_KEY;
    if (config->verify(config->context, key, header->signature, (const uint8_t *)header, offsetof(rl_signed_header, signature)))
        return RL_BAD_SIGNATURE;
    if (!rl_is_for_this_chip(config, header)) return RL_OTHER_CHIP;

    rl_version_record *record = rl_update_version(device);
    record->magic = RL_VERSION_MAGIC;
    rl_copy(record->version, header->version, sizeof record->version);
    rl_copy(record->signature_start, header->signature, sizeof record->signature_start);
    record->check = rl_version_check(record);
    device->update_key = key;
    rl_copy(device->update_signature, header->image_signature, sizeof device->update_signature);

    const rl_version_record *highest = rl_highest_version(config);
    if (!highest || rl_is_higher(record, highest)) return RL_OK;
    /* The very header that raised the version may come again, if power failed before its image became active. */
    const int is_active = device->image && rl_same(device->image, header->image_header, sizeof(rl_image));
    return magic == RL_SIGNED_IMAGE_MAGIC && rl_same(record, highest, sizeof *record) && !is_active ? RL_OK : RL_OLD_VERSION;
}

static int rl_is_signed(const rl2mcu_device *device, const rl_image *image, uint32_t size) {
    const rl2mcu_config *config = device->config;
    return !config->verify(config->context, device->update_key, device->update_signature, (const uint8_t *)image, size);
}

void rl2mcu_reserve_versions(rl2mcu_config *config) {
    if (!config->sector_size || config->slot_size <= config->sector_size) return;
    config->slot_size -= config->sector_size;
    for (unsigned side = 0; side < 2; side++) config->versions[side] = config->slots[side] + config->slot_size;
}
