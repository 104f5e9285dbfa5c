#include "cpu/columns.h"
#include "cpu/kernels.h"

static struct device *open_device(const struct device_request *request, struct error *err)
{
    return cpu_open(&KERNEL(backend), INSTRUCTION_SET, request, err);
}

static bool scratch_bytes(struct device *d, const struct op_limits *limits, int64_t *bytes, struct error *err)
{
    (void)err;
    int64_t floats =
        max64(MAX_COLUMN_SUMS * limits->cols, KERNEL(attention_scratch_floats)(limits->longest, limits->head_size));
    int threads = cpu_of(d)->threads;
    floats =
        max64(floats, ceil_div(KERNEL(relative_scratch_floats)(threads, limits->longest, limits->relative), threads));
    *bytes = threads * round_up(floats * (int64_t)sizeof(float), BUFFER_ALIGNMENT);
    return true;
}

const struct backend KERNEL(backend) = {
    .name = "cpu",
    .open = open_device,
    .close = cpu_close,
    .alloc = cpu_alloc,
    .free = cpu_free,
    .available_bytes = cpu_available_bytes,
    .used_bytes = cpu_used_bytes,
    .alloc_host = cpu_alloc,
    .free_host = cpu_free,
    .upload = cpu_copy,
    .download = cpu_copy,
    .zero = cpu_zero,
    .wait = cpu_wait,
    .mark_phase = cpu_mark_phase,
    .convert = cpu_convert,
    .scratch_bytes = scratch_bytes,
    .check_kernels = cpu_check_kernels,
    .use_scratch = cpu_use_scratch,
    .embed_forward = KERNEL(embed_forward),
    .embed_backward = KERNEL(embed_backward),
    .linear_forward = KERNEL(linear_forward),
    .linear_backward = KERNEL(linear_backward),
    .activation_forward = KERNEL(activation_forward),
    .activation_backward = KERNEL(activation_backward),
    .dropout_forward = KERNEL(dropout_forward),
    .dropout_backward = KERNEL(dropout_backward),
    .norm_forward = KERNEL(norm_forward),
    .norm_backward = KERNEL(norm_backward),
    .rotary_forward = KERNEL(rotary_forward),
    .rotary_backward = KERNEL(rotary_backward),
    .attention_forward = KERNEL(attention_forward),
    .attention_backward = KERNEL(attention_backward),
    .relative_attention_forward = KERNEL(relative_attention_forward),
    .relative_attention_backward = KERNEL(relative_attention_backward),
    .resample_forward = KERNEL(resample_forward),
    .resample_backward = KERNEL(resample_backward),
    .mean_forward = KERNEL(mean_forward),
    .mean_backward = KERNEL(mean_backward),
    .gather_forward = KERNEL(gather_forward),
    .gather_backward = KERNEL(gather_backward),
    .cross_entropy_forward = KERNEL(cross_entropy_forward),
    .cross_entropy_backward = KERNEL(cross_entropy_backward),
    .sample = KERNEL(sample),
    .task_loss_forward = KERNEL(task_loss_forward),
    .task_loss_backward = KERNEL(task_loss_backward),
    .ranking_forward = KERNEL(ranking_forward),
    .ranking_backward = KERNEL(ranking_backward),
    .update = KERNEL(update),
    .reduce_scatter = cpu_reduce_scatter,
    .all_gather = cpu_all_gather,
    .collectives_poll = cpu_collectives_poll,
    .collectives_await = cpu_collectives_await,
    .collectives_waited_s = cpu_collectives_waited_s,
};
