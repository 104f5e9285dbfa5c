/*
 * The contract between the trainer and the hardware: one table of functions, which src/cpu/ and cuda/ each fill.
 *
 * One thread drives a device. Calls take effect in the order in which they were made, but may return before that: only
 * wait() makes results visible to the host. Errors are fatal unless a function takes a `struct error`.
 */
#pragma once

#include "backend/gemm_tuning.h"
#include "backend/ops.h"
#include "backend/ranking.h"
#include "backend/update.h"
#include "base/error.h"
#include "dist/world.h"

/* PRECISION_AUTO occurs only in requests. It asks for the fastest precision that every rank's device has. */
enum precision { PRECISION_AUTO, PRECISION_FP32, PRECISION_BF16, PRECISION_FP16 };

static inline const char *precision_name(enum precision p)
{
    return p == PRECISION_FP32 ? "fp32" : p == PRECISION_BF16 ? "bf16" : "fp16";
}

static inline int64_t precision_bytes(enum precision p)
{
    return p == PRECISION_FP32 ? 4 : 2;
}

struct device_request {
    const struct world *world; /* outlives the device */
    enum precision precision;
    int threads;
};

/* The first member of each backend's own state. */
struct device {
    const struct backend *backend;
    const struct world *world; /* the ranks that its collectives span */
    enum precision precision;
    int64_t row_multiple;      /* matrices have room for a multiple of this many rows: see ops.h */
    int64_t max_useful_tokens; /* a larger micro-batch is no faster per token */
    int64_t max_mask_length;   /* attention keeps its dropout mask for sequences up to this length; may be 0 */
    char description[256];     /* for the log; it names everything that affects rounding */
    char place[48];            /* which of its host's GPUs it is; empty for the CPU */
    char libraries[128];       /* the libraries' names and versions */
};

enum { MASK_TILE_SIDE = 32, GPU_MAX_MASK_LENGTH = 512 };

/* Whether a GPU's attention kernels for this head size can store their dropout mask. */
static inline bool attention_stores_mask(int64_t head_size)
{
    return head_size == 32 || head_size == 64;
}

/*
 * The size of attention's dropout mask, which has a bit for each score, in tiles of 32 x 32. A sequence of L rows needs
 * ceil(L / 32)^2 tiles. That is at most L (N + 1) / 32 + 1, where the longest sequence spans N tiles. As N is bounded,
 * the size is linear in the rows.
 */
static inline int64_t attention_mask_bytes(const struct device *d, int64_t rows, int64_t sequences, int64_t longest,
                                           int heads)
{
    int64_t side = ceil_div(min64(longest, d->max_mask_length), MASK_TILE_SIDE);
    int64_t tiles = side ? rows * (side + 1) / MASK_TILE_SIDE + sequences : 0;
    return tiles * heads * MASK_TILE_SIDE * MASK_TILE_SIDE / 8;
}

/* Upper bounds over all the ops that will run with one scratch area. */
struct op_limits {
    int64_t rows, sequences, longest;
    int64_t cols; /* of any matrix */
    int64_t embed_cols;
    int heads, head_size;
    struct relative_limits {
        int heads, head_size;
        int64_t cols;
    } relative; /* for relative attention; `heads` and `head_size` above are for ordinary attention */
};

/* The shape of a linear op's GEMM, with the most rows that it will have. */
struct linear_shape {
    int64_t rows, inputs, outputs;
    bool bias;
    enum gelu_place gelu;
};

static inline struct gemm_shape linear_gemm_shape(const struct device *d, struct linear_shape op, enum gemm_role role)
{
    struct gemm_shape shape = {role, EPILOGUE_NONE, round_up(op.rows, d->row_multiple), op.inputs, op.outputs};
    if (role == GEMM_OUTPUT && op.bias)
        shape.epilogue = EPILOGUE_BIAS;
    if (role == GEMM_OUTPUT && op.gelu == GELU_AFTER)
        shape.epilogue = EPILOGUE_GELU;
    if (role == GEMM_INPUT_GRADIENT && op.gelu == GELU_BEFORE)
        shape.epilogue = EPILOGUE_GELU_GRADIENT;
    return shape;
}

/* All the launches of one of a GPU's kernels, or of one shape of GEMM. */
struct kernel_time {
    char name[128];
    int64_t launches;
    double seconds;
    double flops; /* of a GEMM; 0 for bertmill's own kernels */
};

/* A ticket that stands for every collective that has been started. */
#define ALL_COLLECTIVES INT64_MAX

struct backend {
    const char *name;

    /* Collective. On failure, every rank gets NULL and the same error. */
    struct device *(*open)(const struct device_request *request, struct error *err);
    void (*close)(struct device *d);

    /*
     * Device memory is aligned to BUFFER_ALIGNMENT and not initialised. alloc returns NULL if there is no room, and
     * free accepts NULL.
     */
    void *(*alloc)(struct device *d, int64_t bytes);
    void (*free)(struct device *d, void *memory);
    int64_t (*available_bytes)(struct device *d);
    /* The memory that the process holds, libraries included: the current amount on a GPU, and the peak on the CPU. */
    int64_t (*used_bytes)(struct device *d);

    /* Like alloc and free, for the host memory that the device copies fastest (pinned memory, on a GPU). */
    void *(*alloc_host)(struct device *d, int64_t bytes);
    void (*free_host)(struct device *d, void *memory);

    /* The host side may be any memory, and must be left alone until wait(). */
    void (*upload)(struct device *d, void *to, const void *host, int64_t bytes);
    void (*download)(struct device *d, void *host, const void *from, int64_t bytes);
    void (*zero)(struct device *d, void *memory, int64_t bytes);
    void (*wait)(struct device *d);

    /* Tells a profiler that later calls belong to `phase`, which is a string literal, or NULL for no phase. */
    void (*mark_phase)(struct device *d, const char *phase);

    /*
     * Between these two calls, the device times each kernel that it runs. kernel_timer_stop waits, and returns a new
     * array of `count` totals. Both are NULL in a backend whose ops are not made of kernels.
     */
    void (*kernel_timer_start)(struct device *d);
    struct kernel_time *(*kernel_timer_stop)(struct device *d, int64_t *count);

    const struct gemm_tuner *tuner; /* NULL in a backend that has only one kernel for each GEMM */

    /* to[count] = from[count] in the device's precision. `count` is a multiple of WIDTH_MULTIPLE. */
    void (*convert)(struct device *d, void *to, const float *from, int64_t count);

    /* Sets *bytes to the size of the scratch area that the ops need. Fails if the kernels cannot take these limits. */
    bool (*scratch_bytes)(struct device *d, const struct op_limits *limits, int64_t *bytes, struct error *err);
    /* Called before a run. Fails if some GEMM has no kernel, and logs once each slower fallback that will be used. */
    bool (*check_kernels)(struct device *d, const struct op_limits *limits, const struct linear_shape *gemms,
                          int64_t count, struct error *err);
    /* Gives later ops a scratch area, which comes from alloc(). Its contents do not last from one op to the next. */
    void (*use_scratch)(struct device *d, void *scratch, int64_t bytes);

    void (*embed_forward)(struct device *d, const struct embed_args *a);
    void (*embed_backward)(struct device *d, const struct embed_args *a);
    void (*linear_forward)(struct device *d, const struct linear_args *a);
    void (*linear_backward)(struct device *d, const struct linear_args *a);
    void (*activation_forward)(struct device *d, const struct activation_args *a);
    void (*activation_backward)(struct device *d, const struct activation_args *a);
    void (*dropout_forward)(struct device *d, const struct dropout_args *a);
    void (*dropout_backward)(struct device *d, const struct dropout_args *a);
    void (*norm_forward)(struct device *d, const struct norm_args *a);
    void (*norm_backward)(struct device *d, const struct norm_args *a);
    void (*rotary_forward)(struct device *d, const struct rotary_args *a);
    void (*rotary_backward)(struct device *d, const struct rotary_args *a);
    void (*attention_forward)(struct device *d, const struct attention_args *a);
    void (*attention_backward)(struct device *d, const struct attention_args *a);
    void (*relative_attention_forward)(struct device *d, const struct relative_attention_args *a);
    void (*relative_attention_backward)(struct device *d, const struct relative_attention_args *a);
    void (*resample_forward)(struct device *d, const struct resample_args *a);
    void (*resample_backward)(struct device *d, const struct resample_args *a);
    void (*mean_forward)(struct device *d, const struct mean_args *a);
    void (*mean_backward)(struct device *d, const struct mean_args *a);
    void (*gather_forward)(struct device *d, const struct gather_args *a);
    void (*gather_backward)(struct device *d, const struct gather_args *a);
    void (*cross_entropy_forward)(struct device *d, const struct cross_entropy_args *a);
    void (*cross_entropy_backward)(struct device *d, const struct cross_entropy_args *a);
    void (*sample)(struct device *d, const struct sample_args *a);
    void (*task_loss_forward)(struct device *d, const struct task_loss_args *a);
    void (*task_loss_backward)(struct device *d, const struct task_loss_args *a);
    void (*ranking_forward)(struct device *d, const struct ranking_args *a);
    void (*ranking_backward)(struct device *d, const struct ranking_args *a);

    /*
     * Collective. The optimizer step on this rank's shard. No other collective may be under way. It
     * uses the scratch in its arguments, and not that of use_scratch.
     */
    void (*update)(struct device *d, const struct update_args *a);

    /*
     * These two are collective, and work in place on values[ranks, slice_length], where `slice_length` is a multiple of
     * WIDTH_MULTIPLE. Each runs after the calls made so far, overlaps with later ones, and returns a ticket, which on
     * several ranks is one higher than the last.
     *
     * The reduce-scatter leaves the sum over the ranks in this rank's slice (see dist/hops.h), and zeros in the others.
     * It adds in fp32, even if the values are `sent_as` bf16. The all-gather copies each rank's slice to every rank.
     * Its values are in fp32 or in the device's precision.
     */
    int64_t (*reduce_scatter)(struct device *d, float *values, int64_t slice_length, enum precision sent_as);
    int64_t (*all_gather)(struct device *d, void *values, int64_t slice_length, enum precision precision);
    /* Lets the collectives that have started advance. */
    void (*collectives_poll)(struct device *d);
    /*
     * Later calls see the results of all collectives up to that ticket. Once any rank has awaited a collective, every
     * other rank must await it too, before it next blocks on that rank.
     */
    void (*collectives_await)(struct device *d, int64_t ticket);
    /* Call after wait(). Returns how long collectives have held up other work since the last call. */
    double (*collectives_waited_s)(struct device *d);
};
