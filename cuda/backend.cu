/* The CUDA backend's table of functions, and the few that span all the ops. */
#include "entries.cuh"
#include "sweep.cuh"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(phase) (void)(phase)
#define nvtxRangePop() (void)0
#endif

static bool gpu_scratch_bytes(device *d, const op_limits *limits, int64_t *bytes, error *err)
{
    if (limits->rows > INT32_MAX / 2)
        return error_set(err, "a micro-batch of %lld tokens is too large for a GPU: lower the micro-batch",
                         (long long)limits->rows);
    if (!norm_check_limits(limits, err) || !attention_check_limits(gpu_of(d), limits, err))
        return false;
    const int64_t needs[] = {sweep_scratch_bytes(gpu_of(d), limits->cols),
                             embed_scratch_bytes(limits),
                             norm_scratch_bytes(gpu_of(d)),
                             attention_scratch_bytes(limits),
                             relative_scratch_bytes(gpu_of(d), limits),
                             loss_scratch_bytes(limits)};
    *bytes = 0;
    for (int64_t need : needs)
        *bytes = max64(*bytes, round_up(need, BUFFER_ALIGNMENT));
    return true;
}

static bool gpu_check_kernels(device *d, const op_limits *limits, const linear_shape *gemms, int64_t count, error *err)
{
    attention_note_kernel(gpu_of(d), limits);
    for (int64_t i = 0; i < count; i++)
        if (!linear_check(gpu_of(d), gemms[i], err))
            return false;
    return true;
}

/* Phases are NVTX ranges, which Nsight shows. Without a profiler they cost only a pointer test. */
static void gpu_mark_phase(device *, const char *phase)
{
    static bool is_in_phase;
    if (is_in_phase)
        nvtxRangePop();
    if (phase)
        nvtxRangePushA(phase);
    is_in_phase = phase != nullptr;
}

static void gpu_use_scratch(device *d, void *scratch, int64_t bytes)
{
    gpu_of(d)->scratch = static_cast<char *>(scratch);
    gpu_of(d)->scratch_bytes = bytes;
}

const backend *cuda_backend(void)
{
    static const backend table = {
        .name = "cuda",
        .open = gpu_open,
        .close = gpu_close,
        .alloc = gpu_alloc,
        .free = gpu_free,
        .available_bytes = gpu_available_bytes,
        .used_bytes = gpu_used_bytes,
        .alloc_host = gpu_alloc_host,
        .free_host = gpu_free_host,
        .upload = gpu_upload,
        .download = gpu_download,
        .zero = gpu_zero,
        .wait = gpu_wait,
        .mark_phase = gpu_mark_phase,
        .kernel_timer_start = gpu_kernel_timer_start,
        .kernel_timer_stop = gpu_kernel_timer_stop,
        .tuner = &gpu_gemm_tuner,
        .convert = gpu_convert,
        .scratch_bytes = gpu_scratch_bytes,
        .check_kernels = gpu_check_kernels,
        .use_scratch = gpu_use_scratch,
        .embed_forward = gpu_embed_forward,
        .embed_backward = gpu_embed_backward,
        .linear_forward = gpu_linear_forward,
        .linear_backward = gpu_linear_backward,
        .activation_forward = gpu_activation_forward,
        .activation_backward = gpu_activation_backward,
        .dropout_forward = gpu_dropout_forward,
        .dropout_backward = gpu_dropout_backward,
        .norm_forward = gpu_norm_forward,
        .norm_backward = gpu_norm_backward,
        .rotary_forward = gpu_rotary_forward,
        .rotary_backward = gpu_rotary_backward,
        .attention_forward = gpu_attention_forward,
        .attention_backward = gpu_attention_backward,
        .relative_attention_forward = gpu_relative_attention_forward,
        .relative_attention_backward = gpu_relative_attention_backward,
        .resample_forward = gpu_resample_forward,
        .resample_backward = gpu_resample_backward,
        .mean_forward = gpu_mean_forward,
        .mean_backward = gpu_mean_backward,
        .gather_forward = gpu_gather_forward,
        .gather_backward = gpu_gather_backward,
        .cross_entropy_forward = gpu_cross_entropy_forward,
        .cross_entropy_backward = gpu_cross_entropy_backward,
        .sample = gpu_sample,
        .task_loss_forward = gpu_task_loss_forward,
        .task_loss_backward = gpu_task_loss_backward,
        .ranking_forward = gpu_ranking_forward,
        .ranking_backward = gpu_ranking_backward,
        .update = gpu_update,
        .reduce_scatter = gpu_reduce_scatter,
        .all_gather = gpu_all_gather,
        .collectives_poll = gpu_collectives_poll,
        .collectives_await = gpu_collectives_await,
        .collectives_waited_s = gpu_collectives_waited_s,
    };
    return &table;
}
