#include "planner/machine.h"

#include "base/log.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The share of a data sheet's peak throughput or memory bandwidth that is assumed to be sustained. */
#define SUSTAINED_SHARE 0.7

/* The share of the links within a node that NCCL sustains: 335 GB/s of an H100's 450 (NVIDIA/nccl, issue 2169). */
#define LINK_SUSTAINED_SHARE 0.74

/* PCIe 5 has this peak bandwidth, so a faster link between GPUs is NVLink. */
#define MAX_PCIE_BANDWIDTH 64e9

/*
 * Attention's FLOP/s as a share of a large GEMM's at the same precision. The GPU's figure is that of FlashAttention-2
 * on an H100.
 */
#define GPU_ATTENTION_SHARE 0.27
#define CPU_ATTENTION_SHARE 0.45

/* The device memory that a CUDA context, NCCL and cuBLASLt take together. */
#define NOMINAL_LIBRARY_BYTES INT64_C(1500000000)

enum { GPU_MAX_HIDDEN = 4096, GPU_MAX_HEAD_SIZE = 128 };
enum { TURING = 75, AMPERE = 80, BLACKWELL = 100 };

/*
 * Attention uses mma.sync, which does not reach the new tensor-core paths of sm_10x. There FlashAttention-2 is only a
 * tenth faster than on an H100, in line with the number of multiprocessors, while a 16-bit GEMM is 2.3 times as fast.
 */
static double gpu_attention_share(const struct machine *m)
{
    bool has_faster_gemms = m->architecture / 10 == BLACKWELL / 10 && m->device.precision != PRECISION_FP32;
    return has_faster_gemms ? GPU_ATTENTION_SHARE / 2 : GPU_ATTENTION_SHARE;
}

/*
 * Like the CUDA backend, this reserves some memory for libraries. A figure from doctor already excludes that reserve.
 */
static int64_t available_bytes(struct device *d)
{
    const struct machine *m = (struct machine *)d;
    int64_t reserve = m->is_gpu && !m->is_measured ? min64(INT64_C(1) << 30, m->memory_bytes / 16) : 0;
    return max64(0, m->memory_bytes - m->library_bytes - reserve - m->held_bytes);
}

/*
 * Estimates relative attention's scratch memory, which holds a few tables indexed by distance. A GPU also holds two
 * scores for each pair of a query and a key, for one sequence or for several.
 */
static int64_t relative_bytes(const struct machine *m, const struct op_limits *limits)
{
    int64_t L = limits->longest, table = 2 * L * limits->relative.cols * (int64_t)sizeof(float);
    int64_t sequence = table + 2 * L * L * limits->relative.heads * precision_bytes(m->device.precision);
    return m->is_gpu ? 3 * table + max64(sequence, min64(limits->sequences * sequence, INT64_C(256) << 20)) : 4 * table;
}

/*
 * Applies the limits of the CUDA kernels. The size is only rough, as it is about a thousandth of a micro-batch's
 * memory.
 */
static bool scratch_bytes(struct device *d, const struct op_limits *limits, int64_t *bytes, struct error *err)
{
    const struct machine *m = (struct machine *)d;
    *bytes = m->is_gpu ? max64(INT64_C(32) << 20, 16 * limits->rows * limits->heads) : 1 << 20;
    *bytes = max64(*bytes, relative_bytes(m, limits));
    int hidden = (int)max64(limits->relative.cols, (int64_t)limits->heads * limits->head_size);
    if (m->is_gpu && hidden > GPU_MAX_HIDDEN)
        return error_set(err, "a hidden size of %d is too wide for the GPU: use at most %d", hidden, GPU_MAX_HIDDEN);
    int max_size = m->architecture == TURING ? GPU_MAX_HEAD_SIZE / 2 : GPU_MAX_HEAD_SIZE;
    return !m->is_gpu || limits->head_size <= max_size ||
           error_set(err, "heads of size %d are too large for this GPU: use more heads, for a size of at most %d",
                     limits->head_size, max_size);
}

static struct machine make_machine(bool is_gpu, enum precision precision, int64_t max_useful_tokens)
{
    static const struct backend stub = {"stub", .available_bytes = available_bytes, .scratch_bytes = scratch_bytes};
    struct device device = {.backend = &stub,
                            .precision = precision,
                            .row_multiple = is_gpu ? 128 : 1,
                            .max_useful_tokens = max_useful_tokens};
    return (struct machine){.device = device, .is_gpu = is_gpu, .nodes = 1, .node_size = 1};
}

/* Only the attention kernels for tensor cores store their dropout mask. */
static void set_architecture(struct machine *m, int architecture)
{
    m->architecture = architecture;
    if (m->is_gpu && architecture >= AMPERE && m->device.precision != PRECISION_FP32)
        m->device.max_mask_length = GPU_MAX_MASK_LENGTH;
}

bool machine_from_data_sheet(struct machine *m, int gpu, enum precision precision, double network_bits,
                             struct error *err)
{
    const struct data_sheet *s = data_sheet_at(gpu);
    bool has_bf16 = s->architecture >= AMPERE;
    if (precision == PRECISION_AUTO)
        precision = has_bf16 ? PRECISION_BF16 : PRECISION_FP16;
    if (precision == PRECISION_BF16 && !has_bf16)
        return error_set(err, "the %s has no bf16: use --precision fp16, or auto", s->name);
    *m = make_machine(true, precision, min64(65536, 512L * s->multiprocessors));
    set_architecture(m, s->architecture);
    m->memory_bytes = (int64_t)s->gibibytes << 30;
    m->library_bytes = NOMINAL_LIBRARY_BYTES;
    m->gemm_flops = SUSTAINED_SHARE * data_sheet_flops_per_s(s, precision);
    m->attention_flops = gpu_attention_share(m) * (has_bf16 ? m->gemm_flops : SUSTAINED_SHARE * 1e12 * s->fp32);
    m->memory_bandwidth = SUSTAINED_SHARE * 1e9 * s->memory;
    m->within_node_bandwidth = LINK_SUSTAINED_SHARE * 1e9 * s->link;
    m->has_nvlink = m->within_node_bandwidth > MAX_PCIE_BANDWIDTH;
    m->between_nodes_bandwidth = NETWORK_SUSTAINED_SHARE * network_bits / 8;
    snprintf(m->device.description, sizeof m->device.description, "%s with %d GiB", s->name, s->gibibytes);
    snprintf(m->source, sizeof m->source,
             "nominal, not measured: %.0f%% of the data sheet's, and %.0f%% of a network of %g Gb/s a node",
             100 * SUSTAINED_SHARE, 100 * NETWORK_SUSTAINED_SHARE, network_bits / 1e9);
    return true;
}

static enum precision precision_named(const char *name)
{
    enum precision p = PRECISION_FP16;
    while (p != PRECISION_AUTO && strcmp(name, precision_name(p)) != 0)
        p--;
    return p;
}

/*
 * Turns the bus bandwidth that doctor measured over all ranks into a node's network bandwidth. NCCL's rings use all
 * links at once, so there the two are the same. The CPU backend makes one hop within the node and then one between
 * nodes.
 */
static double node_bandwidth(const struct machine *m, double bus_bandwidth)
{
    double both_s = (1 - 1.0 / m->nodes / m->node_size) / bus_bandwidth;
    double between_s = both_s - (1 - 1.0 / m->node_size) / m->within_node_bandwidth;
    if (m->is_gpu || m->nodes == 1)
        return bus_bandwidth;
    return between_s > 0 ? (1 - 1.0 / m->nodes) / between_s : m->node_size * m->within_node_bandwidth;
}

bool machine_from_doctor(struct machine *m, const json_t *json, double network_bits, struct error *err)
{
    const char *kind = NULL, *precision = NULL, *description = NULL;
    json_t *ranks = NULL;
    json_int_t available = 0, used = 0, useful_tokens = 0;
    int nodes = 0;
    double gemm = 0, memory = 0, within = 0, between = 0;
    /* clang-format off */
    bool complete = json_unpack((json_t *)json, "{ss ss si so sI sI sI sF sF s?F s?F}",
        "device", &kind, "precision", &precision, "nodes", &nodes, "ranks", &ranks,
        "available_bytes", &available, "library_bytes", &used, "enough_pass_tokens", &useful_tokens,
        "gemm_flops_per_s", &gemm, "memory_bytes_per_s", &memory,
        "sums_within_node_bytes_per_s", &within, "sums_between_nodes_bytes_per_s", &between) == 0 &&
        json_unpack(json_array_get(ranks, 0), "{ss}", "device", &description) == 0;
    /* clang-format on */
    if (!complete || !precision_named(precision) || nodes < 1 || (size_t)nodes > json_array_size(ranks) ||
        nodes > MACHINE_MAX_NODES || gemm < 1 || memory < 1 || useful_tokens < 1 || min64(available, used) < 0 ||
        max64(available, used) > INT64_C(1) << 60)
        return error_set(err, "this is not the output of bertmill doctor --json, or its measurements failed");

    *m = make_machine(strcmp(kind, "cpu") != 0, precision_named(precision), useful_tokens);
    m->is_measured = true;
    m->nodes = nodes;
    m->node_size = (int)json_array_size(ranks) / nodes;
    m->library_bytes = used;
    m->memory_bytes = available + used;
    m->gemm_flops = gemm;
    const char *sm = strstr(description, "(sm_");
    set_architecture(m, sm ? (int)strtol(sm + strlen("(sm_"), NULL, 10) : AMPERE);
    /* Before sm_80, attention runs without the tensor cores, which make a GEMM eight times as fast. */
    bool lacks_tensor_cores = m->device.precision == PRECISION_FP16 && m->architecture < AMPERE;
    m->attention_flops =
        gemm * (m->is_gpu ? gpu_attention_share(m) / (lacks_tensor_cores ? 8 : 1) : CPU_ATTENTION_SHARE);
    m->memory_bandwidth = memory;
    m->within_node_bandwidth = within > 0 ? within : fmax(memory / 20, between);
    m->has_nvlink = m->is_gpu && m->within_node_bandwidth > MAX_PCIE_BANDWIDTH;
    m->between_nodes_bandwidth = between > 0 ? node_bandwidth(m, between) : NETWORK_SUSTAINED_SHARE * network_bits / 8;
    snprintf(m->device.description, sizeof m->device.description, "%s", description);
    snprintf(m->source, sizeof m->source, "measured by doctor%s",
             between > 0  ? ""
             : within > 0 ? ", but nominal between nodes"
                          : ", but nominal between ranks");
    return true;
}
