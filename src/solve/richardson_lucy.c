#include "solve/richardson_lucy.h"

#include "base/memory.h"

static bool allocate_field(const Iteration *iteration, void **values, const int64_t size[AXES], Error *error)
{
    *values = iteration->device->allocate(iteration->device, volume_of(size) * iteration->real_bytes, error);
    return *values;
}

bool iteration_allocate(Iteration *iteration, Error *error)
{
    const Blocks *blocks = iteration->blocks;
    FieldStep *fields = &iteration->fields;
    int64_t data[AXES], estimate[AXES], sensitivity[AXES];
    blocks_measure(blocks, data, estimate);
    for (int a = 0; a < AXES; a++)
        sensitivity[a] = sensitivity_length(blocks, a, estimate[a]);
    return allocate_field(iteration, &fields->data, data, error) &&
           allocate_field(iteration, &fields->ratio, data, error) &&
           (!blocks->has_weights || allocate_field(iteration, &fields->weights, data, error)) &&
           allocate_field(iteration, &fields->estimate, estimate, error) &&
           allocate_field(iteration, &fields->guess, estimate, error) &&
           allocate_field(iteration, &fields->per_sensitivity.values, sensitivity, error);
}

static FieldStep step_from(const Iteration *iteration, StepKind kind, void *values)
{
    const Block *block = &iteration->block;
    FieldStep step = iteration->fields;
    step.kind = kind;
    step.from.values = values;
    for (int a = 0; a < AXES; a++) {
        const bool is_adjoint = step_is_adjoint(kind);
        step.is_periodic[a] = block->is_periodic[a];
        step.first[a] = is_adjoint ? -iteration->blocks->axes[a].reach : 0;
        step.from.size[a] = (is_adjoint ? block->data : block->estimate)[a].size;
        step.size[a] = (is_adjoint ? block->estimate : block->data)[a].size;
    }
    return step;
}

static bool run_step(const Iteration *iteration, FieldStep step, Error *error)
{
    return iteration->device->run(iteration->device, &step, error);
}

static bool fill_with_ones(const Iteration *iteration, const Field *field, Error *error)
{
    const int64_t count = volume_of(field->size), at_once = min64(count, 32 * KIB),
                  bytes = iteration->real_bytes;
    void *ones = allocate(at_once, bytes, error);
    for (int64_t i = 0; ones && i < at_once; i++)
        sample_put(ones, real_sample_type(bytes), i, 1);
    bool filled = ones;
    for (int64_t done = 0; filled && done < count; done += at_once)
        filled = iteration->device->copy(iteration->device, (uint8_t *)field->values + done * bytes, ones,
                                         min64(at_once, count - done) * bytes, error);
    free(ones);
    return filled;
}

bool iteration_find_sensitivity(Iteration *iteration, Error *error)
{
    FieldStep *fields = &iteration->fields;
    FieldStep step =
        step_from(iteration, STEP_SENSITIVITY, fields->weights ? fields->weights : fields->guess);
    for (int a = 0; a < AXES; a++) {
        const int64_t length = sensitivity_length(iteration->blocks, a, step.size[a]);
        step.from.size[a] -= step.size[a] - length;
        step.size[a] = fields->per_sensitivity.size[a] = length;
    }
    step.per_sensitivity = fields->per_sensitivity;
    return (fields->weights || fill_with_ones(iteration, &step.from, error)) &&
           run_step(iteration, step, error);
}

bool iteration_step(const Iteration *iteration, int number, bool accelerates, Error *error)
{
    const FieldStep *fields = &iteration->fields;
    if (number == 1)
        return run_step(iteration, step_from(iteration, STEP_START, fields->ratio), error);
    FieldStep update = step_from(iteration, STEP_UPDATE, fields->ratio);
    update.momentum = accelerates ? (number - 1.0) / (number + 2) : 0;
    return run_step(iteration, step_from(iteration, STEP_RATIO, fields->guess), error) &&
           run_step(iteration, update, error);
}

bool iteration_model(const Iteration *iteration, Error *error)
{
    return run_step(iteration, step_from(iteration, STEP_MODEL, iteration->fields.estimate), error);
}
