/* The device side of the wire. rl2mcu.h says how to use it. */
#include "rl2mcu.h"

#if RL2MCU_STREAMS
#include "kernels.h"
#endif
#include "bytes.h"
#include "formats.h"
#include "frames.h"
#if RL2MCU_STREAMS
#include "bounds.h"
#include "image.h"
#endif
#include "active.h"
#if RL2MCU_SIGNED
#include "trust.h"
#endif
#if RL2MCU_STREAMS
#include "slots.h"
#endif
#if RL2MCU_RESUMES
#include "resume.h"
#else
#define rl_greet_further(config, greeting) 0
#define rl_describe_further(device, active) 0
#endif

RL_SHARED void rl_copy_text(char *to, const char *text, size_t room) {
    while (text && *text && room--) *to++ = *text++;
}

static size_t rl_greet(const rl2mcu_config *config, rl_greeting *greeting) {
    greeting->wire_version = RL_WIRE_VERSION;
    greeting->payload_size = RL2MCU_PAYLOAD;
    greeting->ram_size = config->ram_size;
    greeting->ticks_per_second = config->ticks_per_second;
    if (config->ticks) rl_copy_text(greeting->tick_unit, config->tick_unit, sizeof greeting->tick_unit);
    rl_copy_text(greeting->board, config->board, sizeof greeting->board);
    if (config->chip_id) greeting->chip_id_size = (uint8_t)config->chip_id(config->context, greeting->chip_id);
#if RL2MCU_STREAMS
    if (rl_has_slots(config)) {
        greeting->image_version = RL_IMAGE_VERSION;
        greeting->outlives_reset = config->erase != NULL;
        greeting->pin_layout = config->pin_layout;
        greeting->slot_size = config->slot_size;
        rl_copy(greeting->kernels, rl_linked, sizeof rl_linked);
    }
#endif
    return sizeof *greeting + rl_greet_further(config, (rl_greeting_end *)(void *)(greeting + 1));
}

static size_t rl_describe(const rl2mcu_device *device, rl_active *active) {
    const rl2mcu_config *config = device->config;
    const rl_image *previous = (const rl_image *)device->previous;
    rl_copy(active->policy_id, rl2mcu_policy_id(device), RL_ID_SIZE);
    if (device->image) rl_copy(active->previous_id, previous ? previous->policy_id : config->flashed->id, RL_ID_SIZE);
    rl_copy(active->flashed_id, config->flashed->id, RL_ID_SIZE);
    active->layout_digest = RL_POLICY(device, layout_digest);
    active->observation_size = RL_POLICY(device, observation_size);
    active->action_size = RL_POLICY(device, action_size);
    active->state_size = RL_POLICY(device, state_size);
    active->ram_used = rl_ram_used(device);
    if (config->stack_used) active->stack_used = config->stack_used(config->context);
    active->action_is_float = RL_POLICY(device, action_is_float) != 0;
    active->streamed = device->image != NULL;
    return sizeof *active + rl_describe_further(device, (rl_active_end *)(void *)(active + 1));
}

RL_SHARED size_t rl_give_action_from(const rl2mcu_device *device, uint32_t offset, void *to, size_t room) {
    const uint32_t left = 4 * RL_POLICY(device, action_size) - offset;
    if (left < room) room = (size_t)left;
    rl_copy(to, (const uint8_t *)rl_action(device) + offset, room);
    return room;
}

static uint32_t rl_ticks(const rl2mcu_config *config) { return config->ticks ? config->ticks(config->context) : 0; }

/* An observation that is larger than a frame comes in parts, and the last one takes the step. */
static uint8_t rl_observe(rl2mcu_device *device, const void *part, size_t size) {
    const rl2mcu_config *config = device->config;
    const uint32_t observed = device->observed, left = 4 * RL_POLICY(device, observation_size) - observed;
    device->observed = 0;
    if (size > left || (left && !size)) return RL_BAD_REQUEST;
    if (RL_POLICY(device, state_size) && device->episode != RL_HOSTS_EPISODE) return RL_NO_EPISODE;
    rl_copy((uint8_t *)config->ram + observed, part, size);
    if (size < left) {
        device->observed = observed + size;
    } else {
        uint32_t *action = rl_action(device);
        uint8_t *arena = rl_arena(device);
        rl_swap_states(device);
        const uint32_t before = rl_ticks(config);
        const int code = rl_step_active(device, arena, (const float *)(const void *)config->ram, action);
        device->answer[1] = rl_ticks(config) - before;
        device->answer[0] = (uint32_t)(int32_t)code;
        rl_swap_states(device);
    }
    return RL_OK;
}

/* This runs once for a request, however often it is repeated. */
static uint8_t rl_act(rl2mcu_device *device, uint8_t request, size_t size) {
    const void *data = RL_DATA(device);
    switch (request) {
    case RL_HELLO: device->observed = device->update_size = 0; return RL_OK;
    case RL_STATUS: return RL_OK;
    case RL_RESET:
        rl_begin_episode(device, RL_HOSTS_EPISODE);
        device->observed = 0;
        device->restarted = !RL2MCU_SIGNED && RL_POLICY(device, state_size);
        return RL_OK;
    case RL_STEP: return rl_observe(device, data, size);
    case RL_FETCH:
        rl_copy(device->answer, data, 4);
        return size == 4 && device->answer[0] < 4 * RL_POLICY(device, action_size) ? RL_OK : RL_BAD_REQUEST;
    case RL_CHECKSUM: device->answer[0] = rl_checksum(device); return RL_OK;
#if RL2MCU_STREAMS
    case RL_BEGIN: return rl_begin_update(device, data, size);
    case RL_WRITE: return rl_write_update(device, data, size);
    case RL_COMMIT: return rl_commit_update(device);
    case RL_ROLLBACK: return rl_roll_back(device, data, size);
#else
    case RL_BEGIN: case RL_WRITE: case RL_COMMIT: return RL_NO_SLOTS;
    case RL_ROLLBACK: return RL_NOTHING_BEFORE;
#endif
#if RL2MCU_RESUMES
    case RL_RESUME: return size < 4 ? RL_BAD_REQUEST : rl_resume_update(device, (const uint32_t *)data, size);
    case RL_SURVEY: rl_copy(device->answer, data, 8); return size == 8 ? RL_OK : RL_BAD_REQUEST;
#endif
    default: return RL_UNKNOWN_REQUEST;
    }
}

/* A repeat overwrites the first reply, so each is made afresh from what acting left behind. */
static size_t rl_make_reply(rl2mcu_device *device) {
    void *reply = RL_DATA(device);
    rl_outcome *outcome = (rl_outcome *)reply;
    rl_zero(reply, RL_REPLY_PAYLOAD);
    switch (device->request) {
    case RL_HELLO: return rl_greet(device->config, (rl_greeting *)reply);
    case RL_STATUS: return rl_describe(device, (rl_active *)reply);
    case RL_STEP:
        if (device->observed) return 0;
        outcome->code = (int32_t)device->answer[0];
        outcome->ticks = device->answer[1];
        return sizeof *outcome + rl_give_action_from(device, 0, outcome + 1, RL_REPLY_PAYLOAD - sizeof *outcome);
    case RL_FETCH: return rl_give_action_from(device, device->answer[0], reply, RL_REPLY_PAYLOAD);
    case RL_CHECKSUM: rl_copy(reply, device->answer, 4); return 4;
#if RL2MCU_RESUMES
    case RL_SURVEY: return rl_survey(device, (uint32_t *)reply);
#endif
    default: return 0;
    }
}

RL_COLD int rl2mcu_start(rl2mcu_device *device, const rl2mcu_config *config) {
    rl_zero(device, sizeof *device);
    device->config = config;
    if (rl_ram_used(device) > config->ram_size) return 1;
#if RL2MCU_STREAMS
    rl_open_slots(device);
#endif
    rl2mcu_reset(device);
    return 0;
}

RL_COLD int rl2mcu_poll(rl2mcu_device *device) {
    rl_head *head = RL_HEAD(device);
    int size;
    /* Noise outside a session gets no answer, and nor does a reply of ours that the line has echoed. */
    do size = rl_receive(device);
    while (size == RL_BAD_FRAME ? !device->request : size >= 0 && head->request & RL_REPLY_BIT);
    if (size == RL_NO_FRAME) return RL2MCU_IDLE;

    uint8_t result = RL_NO_SESSION;
    device->restarted = 0;
    if (size == RL_BAD_FRAME) {
        rl_zero(head, sizeof *head);
        result = RL_DAMAGED_FRAME;
    } else if (head->request == RL_HELLO || (device->request && head->sequence == (uint16_t)(device->sequence + 1))) {
        device->request = head->request;
        device->sequence = head->sequence;
        result = device->result = rl_act(device, head->request, (size_t)size);
    } else if (device->request && head->request == device->request && head->sequence == device->sequence) {
        result = device->result;
    }
    rl_send(device, result, result == RL_OK ? rl_make_reply(device) : 0);
    return device->restarted ? RL2MCU_RESTARTED : RL2MCU_ANSWERED;
}
