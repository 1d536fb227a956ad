/* The active policy, flashed or streamed. Its RAM holds the host's observation, the action, then the arena.
 * On a locked device, the state of the host's episode follows. */

/* Unless the device is locked, the firmware and the host share one recurrent state, and neither
 * may go on from the other's steps. */
enum { RL_FIRMWARES_EPISODE, RL_HOSTS_EPISODE };

#if RL2MCU_STREAMS
#define RL_STREAMED(device) ((const rl_image *)(device)->image)
#define RL_OF_POLICY(device, if_streamed, if_flashed) \
    ((device)->image ? RL_STREAMED(device)->if_streamed : (device)->config->flashed->if_flashed)
#else
#define RL_OF_POLICY(device, if_streamed, if_flashed) ((device)->config->flashed->if_flashed)
#endif
#define RL_POLICY(device, member) RL_OF_POLICY(device, member, member)

static uint32_t *rl_action(const rl2mcu_device *device) {
    return device->config->ram + RL_POLICY(device, observation_size);
}

RL_SHARED uint8_t *rl_arena(const rl2mcu_device *device) {
    return (uint8_t *)(rl_action(device) + RL_POLICY(device, action_size));
}

RL_SHARED uint32_t rl_ram_used(const rl2mcu_device *device) {
    return 4 * (RL_POLICY(device, observation_size) + RL_POLICY(device, action_size)) +
           RL_OF_POLICY(device, arena_size, ram_size) + (RL2MCU_SIGNED ? 4 * RL_POLICY(device, state_size) : 0);
}

#if RL2MCU_SIGNED
static uint8_t *rl_hosts_state(const rl2mcu_device *device) {
    return rl_arena(device) + RL_OF_POLICY(device, arena_size, ram_size);
}

/* The state is the start of the arena, and the rest keeps nothing from step to step. */
static void rl_swap_states(const rl2mcu_device *device) {
    uint8_t *const ours = rl_arena(device), *const hosts = rl_hosts_state(device);
    for (uint32_t at = 4 * RL_POLICY(device, state_size); at--;) {
        const uint8_t byte = ours[at];
        ours[at] = hosts[at];
        hosts[at] = byte;
    }
}
#else
#define rl_swap_states(device) ((void)0)
#endif

RL_SHARED void rl_begin_episode(rl2mcu_device *device, uint8_t episode) {
#if RL2MCU_SIGNED
    if (episode == RL_HOSTS_EPISODE) {
        device->episode = episode;
        rl_zero(rl_hosts_state(device), 4 * RL_POLICY(device, state_size));
        return;
    }
#else
    device->episode = episode;
#endif
#if RL2MCU_STREAMS
    if (device->image) {
        rl_clear_state(rl_frame_of(RL_STREAMED(device)), rl_arena(device));
        return;
    }
#endif
    device->config->flashed->reset(rl_arena(device));
}

static int rl_step_active(const rl2mcu_device *device, uint8_t *arena, const float *observation, void *action) {
#if RL2MCU_STREAMS
    if (device->image) return rl_step_image(RL_STREAMED(device), arena, observation, action);
#endif
    return device->config->flashed->step(arena, observation, action);
}

static uint32_t rl_checksum(const rl2mcu_device *device) {
#if RL2MCU_STREAMS
    if (device->image) return rl_crc(0, rl_weights(RL_STREAMED(device)), RL_STREAMED(device)->weights_size);
#endif
    return device->config->flashed->checksum();
}

void rl2mcu_reset(rl2mcu_device *device) { rl_begin_episode(device, RL_FIRMWARES_EPISODE); }

int rl2mcu_step(rl2mcu_device *device, const float *observation, void *action) {
#if RL2MCU_STREAMS
    if (device->image && !rl_has_flashed_layout(device->config, RL_STREAMED(device))) return RL2MCU_OTHER_LAYOUT;
#endif
    if (!RL2MCU_SIGNED && device->episode != RL_FIRMWARES_EPISODE) rl2mcu_reset(device);
    return rl_step_active(device, rl_arena(device), observation, action);
}

const char *rl2mcu_policy_id(const rl2mcu_device *device) { return RL_OF_POLICY(device, policy_id, id); }
