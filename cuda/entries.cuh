/* The functions of the backend's table, listed by file. backend/backend.h has their contracts. */
#pragma once

#include "device.cuh"

/* device.cu */
device *gpu_open(const device_request *request, error *err);
void gpu_close(device *d);
void gpu_wait(device *d);

/* memory.cu */
void *gpu_alloc(device *d, int64_t bytes);
void gpu_free(device *d, void *memory);
int64_t gpu_available_bytes(device *d);
int64_t gpu_used_bytes(device *d);
void *gpu_alloc_host(device *d, int64_t bytes);
void gpu_free_host(device *d, void *memory);
void gpu_upload(device *d, void *to, const void *host, int64_t bytes);
void gpu_download(device *d, void *host, const void *from, int64_t bytes);
void gpu_zero(device *d, void *memory, int64_t bytes);

void staging_open(Gpu *gpu);
void staging_close(Gpu *gpu);
/* Completes the small downloads. The stream must be idle. */
void staging_deliver(Gpu *gpu);

/* kernel_timer.cu */
void gpu_kernel_timer_start(device *d);
kernel_time *gpu_kernel_timer_stop(device *d, int64_t *count);

/* gemm_trial.cu */
extern const gemm_tuner gpu_gemm_tuner;

/* The ops, each in the file of its name. */
void gpu_embed_forward(device *d, const embed_args *a);
void gpu_embed_backward(device *d, const embed_args *a);
void gpu_linear_forward(device *d, const linear_args *a);
void gpu_linear_backward(device *d, const linear_args *a);
void gpu_activation_forward(device *d, const activation_args *a);
void gpu_activation_backward(device *d, const activation_args *a);
void gpu_dropout_forward(device *d, const dropout_args *a);
void gpu_dropout_backward(device *d, const dropout_args *a);
void gpu_norm_forward(device *d, const norm_args *a);
void gpu_norm_backward(device *d, const norm_args *a);
void gpu_rotary_forward(device *d, const rotary_args *a);
void gpu_rotary_backward(device *d, const rotary_args *a);
void gpu_attention_forward(device *d, const attention_args *a);
void gpu_attention_backward(device *d, const attention_args *a);
void gpu_relative_attention_forward(device *d, const relative_attention_args *a);
void gpu_relative_attention_backward(device *d, const relative_attention_args *a);
void gpu_resample_forward(device *d, const resample_args *a);
void gpu_resample_backward(device *d, const resample_args *a);
void gpu_mean_forward(device *d, const mean_args *a);
void gpu_mean_backward(device *d, const mean_args *a);
void gpu_gather_forward(device *d, const gather_args *a);
void gpu_gather_backward(device *d, const gather_args *a);
void gpu_cross_entropy_forward(device *d, const cross_entropy_args *a);
void gpu_cross_entropy_backward(device *d, const cross_entropy_args *a);
void gpu_sample(device *d, const sample_args *a);
void gpu_task_loss_forward(device *d, const task_loss_args *a);
void gpu_task_loss_backward(device *d, const task_loss_args *a);

/* ranking.cu */
void gpu_ranking_forward(device *d, const ranking_args *a);
void gpu_ranking_backward(device *d, const ranking_args *a);

/* cross_entropy.cu: add_to_totals adds the per-row losses that a kernel has left in the scratch area to the totals. */
struct RowLoss {
    float loss, correct;
};
void add_to_totals(const Gpu *gpu, loss_totals *totals, const RowLoss *losses, int64_t count);

/* The ops' checks of their limits, and the scratch area that each op needs. */
bool norm_check_limits(const op_limits *limits, error *err);
bool attention_check_limits(const Gpu *gpu, const op_limits *limits, error *err);
bool linear_check(Gpu *gpu, const linear_shape &p, error *err);
bool hopper_kernels_are_built(); /* for the current GPU */
bool relative_uses_tensor_cores(const Gpu *gpu, int head_size);
void attention_note_kernel(Gpu *gpu, const op_limits *limits);
int64_t embed_scratch_bytes(const op_limits *limits);
int64_t norm_scratch_bytes(const Gpu *gpu);
int64_t attention_scratch_bytes(const op_limits *limits);
int64_t relative_scratch_bytes(const Gpu *gpu, const op_limits *limits);
int64_t loss_scratch_bytes(const op_limits *limits);

/* muon.cu. A part of the update. It works in place on this rank's matrices, which lie in `flat`. */
void gpu_orthogonalize(device *d, const muon_args &a, float *flat);

/* update.cu */
void gpu_convert(device *d, void *to, const float *from, int64_t count);
void gpu_update(device *d, const update_args *a);

/* collectives.cu */
int64_t gpu_reduce_scatter(device *d, float *values, int64_t slice_length, precision sent_as);
int64_t gpu_all_gather(device *d, void *values, int64_t slice_length, precision precision);
void gpu_collectives_poll(device *d);
void gpu_collectives_await(device *d, int64_t ticket);
double gpu_collectives_waited_s(device *d);

/* Collective. Creates the NCCL communicator, and tests it with one all-reduce. NCCL must have been loaded. */
void gpu_collectives_open(Gpu *gpu);
void gpu_collectives_close(Gpu *gpu);
/* Records how long the collectives have held up the main stream, which must be idle. */
void gpu_collectives_note_waits(Gpu *gpu);
