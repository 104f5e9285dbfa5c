/* bench and plan: their figures hang together, and plan's are those of the run that it describes. */
#include "cuda_backend.h"
#include "program/runs.h"

#include "base/memory.h"
#include "planner/collectives.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *json_of(const char *command)
{
    struct outcome o = shell("%s --json", command);
    json_t *json = json_loads(o.out, 0, NULL);
    ck_assert_msg(o.status == 0 && json, "status %d: %s", o.status, tail(o.err));
    return json;
}

static const json_t *item(const json_t *json, const char *key, size_t index)
{
    return json_array_get(json_object_get(json, key), index);
}

/* ASan maps terabytes for itself, and has its own limits. */
#ifdef __SANITIZE_ADDRESS__
#define WITH_300_MB "ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=300:max_allocation_size_mb=300 "
#else
#define WITH_300_MB "ulimit -d 300000; "
#endif

/* Without this, bench would end early on a slow machine. */
#define ALL_OF_THE_STEPS " --duration 1h"

#define assert_near(x, wanted, share) ck_assert_double_eq_tol((x) / (wanted), 1, share)

START_TEST(bench_counts_tokens_and_flops_and_writes_nothing)
{
    json_t *json =
        json_of("mkdir empty; cd empty; ranks 2 bertmill bench --model bert-tiny --device cpu --objective mlm "
                "--seq-len 16,64 --batch 4 --steps 3" ALL_OF_THE_STEPS);
    assert_status(0, "rmdir empty");
    const json_t *stage = item(json, "stages", 1);
    ck_assert_double_eq(number_of(json, "tokens_per_s"), number_of(item(json, "stages", 0), "tokens_per_s"));
    ck_assert_double_eq(number_of(stage, "steps"), 3);
    assert_near(number_of(stage, "tokens_per_s") * number_of(stage, "step_s"), 4 * 64, 1e-9);

    /* By hand: 9 of 62 tokens are masked, and after the last attention only they and [CLS] go on. */
    const double H = 128, S = 64, needed = 10, masked = 9;
    double terms = S * 15 * H * H + needed * 9 * H * H + 2 * 2 * S * S * H + masked * H * (H + 30528);
    assert_near(1e12 * number_of(stage, "model_tflops") * number_of(stage, "step_s"), 4 * 6 * terms, 1e-9);
    assert_near(number_of(stage, "gemm_share") * number_of(stage, "gemm_tflops"), number_of(stage, "model_tflops"),
                1e-9);
    const json_t *linear = json_object_get(json_object_get(stage, "ops"), "linear");
    ck_assert(number_of(linear, "forward_s") > 0 && number_of(linear, "max_s") > number_of(linear, "backward_s"));
    ck_assert_double_gt(number_of(json, "peak_memory_bytes"), 16 * number_of(json, "parameters"));
    json_decref(json);
}
END_TEST

START_TEST(bench_cuts_a_recipes_batch_but_keeps_its_passes)
{
    scratch_file("large.ini", "model = bert-tiny\nseq-len = 8\nbatch = 3000\naccumulate = 1000\n");
    json_t *json = json_of("bertmill bench large.ini --device cpu --steps 1");
    ck_assert_double_eq(number_of(json, "micro_batch"), 3);
    ck_assert_double_eq(number_of(json, "batch"), 12);
    json_decref(json);
}
END_TEST

#define SMALL_BENCH " bench --model model.json --seq-len 16 --batch 4" ALL_OF_THE_STEPS " "

/* A learning rate of 1e30 makes the weights overflow within two steps. */
START_TEST(bench_fails_on_a_step_that_is_not_finite)
{
    static const char *const commands[] = {"bertmill" SMALL_BENCH "--device cpu",
                                           "ranks 2 bertmill" SMALL_BENCH "--device cpu --json"};
    make_inputs();
    struct outcome o = shell("%s --steps 5 --lr 1e30 --warmup 0", commands[_i]);
    ck_assert_msg(o.status == STATUS_DIVERGED, "status %d: %s", o.status, tail(o.err));
    assert_contains(o.err, "is not finite");
    ck_assert_msg(!strstr(o.out, "tokens/s") && !strstr(o.out, "tokens_per_s"), "it gives a speed: %s", tail(o.out));
}
END_TEST

START_TEST(bench_leaves_out_steps_that_overflow_and_fails_if_all_do)
{
    make_inputs();
    /* The 20th GEMM that can overflow comes after the warm-up step, which has fewer. */
    json_t *json = json_of("BERTMILL_EMULATOR_OVERFLOW=20 bertmill-emulated" SMALL_BENCH
                           "--precision fp16 --steps 4 --no-autotune");
    ck_assert_double_eq(number_of(json, "steps"), 3);
    json_decref(json);
    assert_fails(STATUS_DIVERGED, "no timed step is finite",
                 "BERTMILL_EMULATOR_OVERFLOW=1 BERTMILL_EMULATOR_OVERFLOWS=1000000 "
                 "bertmill-emulated" SMALL_BENCH "--precision fp16 --steps 2 --no-autotune");
}
END_TEST

static const json_t *kernel_named(const json_t *json, const char *start)
{
    const json_t *kernel = NULL;
    for (size_t i = 0; (kernel = item(json, "kernels", i)); i++)
        if (strncmp(json_string_value(json_object_get(kernel, "name")), start, strlen(start)) == 0)
            break;
    ck_assert_msg(kernel, "no kernel's name starts with %s", start);
    return kernel;
}

START_TEST(bench_times_each_kernel_of_a_step)
{
    make_inputs();
    json_t *json = json_of("bertmill-emulated" SMALL_BENCH "--steps 2 --optimizer lamb --accumulate 2");
    ck_assert_double_eq(number_of(kernel_named(json, "tensor_squares_kernel"), "launches"), 1);
    const char *name =
        json_string_value(json_object_get(kernel_named(json, "sweep_kernel<ActivationBackward"), "name"));
    ck_assert_msg(name[strlen(name) - 1] == '>', "%s does not end with its template arguments", name);
    /* Two layers in each of two micro-batches, whose rows are rounded up to 128. */
    const json_t *qkv = kernel_named(json, "GEMM NT 128 x 192 x 64 + bias");
    ck_assert_double_eq(number_of(qkv, "launches"), 4);
    assert_near(1e12 * number_of(qkv, "tflops") * number_of(qkv, "seconds"), 4 * 2.0 * 128 * 192 * 64, 1e-9);
    ck_assert_double_ge(number_of(item(json, "kernels", 0), "seconds"), number_of(qkv, "seconds"));
    json_decref(json);
}
END_TEST

static double planned_hours(const char *options)
{
    char *command = string_format("bertmill plan %s", options);
    json_t *json = json_of(command);
    double hours = number_of(json, "hours");
    json_decref(json);
    free(command);
    return hours;
}

/* The GH200 is an H100 with faster memory. The B200 has 2.3 times the rate, but not in attention. */
START_TEST(the_plan_knows_the_gh200_and_the_b200)
{
    double h100 = planned_hours("bert-large --gpu h100"), gh200 = planned_hours("bert-large --gpu gh200");
    ck_assert(planned_hours("bert-large --gpu h200") < gh200 && gh200 < h100);
    double gain = h100 / planned_hours("bert-large --gpu b200");
    ck_assert(gain > 1.8 && gain < 2.3);
    const double long_gain = planned_hours("--model modernbert-large --seq-len 8192 --gpu h100") /
                             planned_hours("--model modernbert-large --seq-len 8192 --gpu b200");
    ck_assert(long_gain > 1.1 && long_gain < 1.8);
}
END_TEST

/* The speeds are those that docs/performance.md gives for an H100. */
static const struct {
    const char *options;
    double tokens_per_s;
} measured[] = {
    {"--model bert-large --seq-len 128 --batch 2048 --optimizer lamb", 281e3},
    {"--model bert-large --seq-len 512 --batch 512 --optimizer lamb", 249e3},
    {"--model modernbert-large --seq-len 1024 --batch 256 --mask-rate 0.3", 210e3},
    {"--model modernbert-large --seq-len 8192 --batch 32 --mask-rate 0.3", 140e3},
};

START_TEST(the_plan_is_within_a_tenth_of_a_real_h100)
{
    char *options = string_format("%s --steps 1000 --gpu h100 --nodes 1 --gpus-per-node 1", measured[_i].options);
    assert_near(1000 * 262144 / (3600 * planned_hours(options)), measured[_i].tokens_per_s, 0.1);
    free(options);
}
END_TEST

START_TEST(the_plan_for_bert_large_needs_no_gpu_and_little_memory)
{
    json_t *json = json_of(WITH_300_MB "bertmill plan bert-large --nodes 6 --gpus-per-node 4 --gpu a100-40gb");
    ck_assert_double_eq(number_of(json, "parameters"), 336226108);
    assert_near(number_of(json, "checkpoint_bytes"), 12 * 336226108.0, 0.001);
    ck_assert_str_eq(json_string_value(json_object_get(json, "rates")), "nominal");
    assert_near(number_of(json, "gpu_hours"), 24 * number_of(json, "hours"), 1e-9);
    for (size_t i = 0; i < 2; i++) {
        const json_t *stage = item(json, "stages", i);
        ck_assert_double_lt(number_of(stage, "memory_bytes"), 40.0 * (1 << 30));
        ck_assert_double_ge(24 * number_of(stage, "micro_batch") * number_of(stage, "accumulation"),
                            number_of(stage, "batch"));
    }
    static const int nodes[] = {1, 2, 4, 6, 8, 16};
    for (size_t i = 1; i < COUNT_OF(nodes); i++) {
        const json_t *row = item(json, "scaling", i);
        ck_assert_double_eq(number_of(row, "nodes"), nodes[i]);
        ck_assert(number_of(row, "efficiency") < 1 &&
                  number_of(row, "hours") < number_of(item(json, "scaling", i - 1), "hours"));
    }
    json_decref(json);
}
END_TEST

/* The configs lack their closing brace, so that a test can add the vocabulary. */
#define LARGE_WIDTHS "\"hidden_size\": 1024, \"num_attention_heads\": 16, "
static const struct {
    const char *config, *options;
} large_models[] = {
    {"{\"model_type\": \"bert\", " LARGE_WIDTHS "\"num_hidden_layers\": 24, \"intermediate_size\": 4096",
     "--seq-len 128"},
    {"{\"model_type\": \"modernbert\", " LARGE_WIDTHS "\"num_hidden_layers\": 22, \"intermediate_size\": 2624",
     "--seq-len 1024 --mask-rate 0.3"},
};

START_TEST(a_vocabulary_of_256000_keeps_an_h100s_micro_batch_and_has_at_most_2_GB_of_logits)
{
    static const int vocabularies[] = {32000, 256000};
    double memory_bytes[2], parameters[2];
    for (int i = 0; i < 2; i++) {
        char *command = string_format("echo '%s, \"vocab_size\": %d}' >large.json; bertmill plan --model large.json %s "
                                      "--batch 4096 --gpu h100 --nodes 1 --gpus-per-node 1",
                                      large_models[_i].config, vocabularies[i], large_models[_i].options);
        json_t *json = json_of(command);
        const json_t *stage = item(json, "stages", 0);
        ck_assert_double_eq(number_of(stage, "micro_batch") * number_of(stage, "seq_len"), 65536);
        ck_assert(json_is_false(json_object_get(stage, "recompute")));
        ck_assert(number_of(stage, "logits_bytes") > 5e8 && number_of(stage, "logits_bytes") <= 2e9);
        memory_bytes[i] = number_of(stage, "memory_bytes");
        parameters[i] = number_of(json, "parameters");
        json_decref(json);
        free(command);
    }
    /* A parameter takes 18 bytes: two weights, the gradient and two moments. Only the logits may add to that. */
    ck_assert_double_le(memory_bytes[1] - memory_bytes[0], 18 * (parameters[1] - parameters[0]) + 2e9);
}
END_TEST

/* Returns a figure of the first stage in the plan for nodes of 8 GPUs. */
static double planned(const char *key, const char *options, int nodes)
{
    char *command = string_format("bertmill plan %s --nodes %d --gpus-per-node 8", options, nodes);
    json_t *json = json_of(command);
    double figure = number_of(item(json, "stages", 0), key);
    json_decref(json);
    free(command);
    return figure;
}

/* A rank then has far more samples than a micro-batch, and nothing may be sized as if all of them were of full length.
 */
START_TEST(accumulating_gradients_takes_hardly_more_memory)
{
    const char *const options[] = {"--model bert-large --seq-len 512 --gpu h100 --batch 1024",
                                   "--model bert-large --seq-len 512 --gpu h100 --batch 32768"};
    ck_assert_double_eq(planned("micro_batch", options[1], 1), 128);
    assert_near(planned("memory_bytes", options[1], 1), planned("memory_bytes", options[0], 1), 0.02);
}
END_TEST

#define LARGE "--model bert-large --objective mlm+nsp --optimizer lamb "

/* NVIDIA's sequences per second for BERT-large on DGX A100s. */
static const struct {
    const char *options;
    double on_1_node, on_8_nodes, on_32_nodes;
} published[] = {
    {LARGE "--gpu a100 --network-gbps 1600 --seq-len 128 --batch 65536", 4591, 35774, 138294},
    {LARGE "--gpu a100 --network-gbps 1600 --seq-len 512 --batch 32768", 1657, 13005, 49663},
};

START_TEST(the_plan_scales_within_10_percent_of_nvidias_published_runs)
{
    const char *options = published[_i].options;
    double scale = published[_i].on_1_node / planned("tokens_per_s", options, 1);
    assert_near(scale * planned("tokens_per_s", options, 8), published[_i].on_8_nodes, 0.1);
    assert_near(scale * planned("tokens_per_s", options, 32), published[_i].on_32_nodes, 0.1);
}
END_TEST

#define ON_H100S "--model bert-large --seq-len 128 --batch 8192 --micro-batch 8 --gpu h100 --network-gbps 3200 "

static double added_by_muon(const char *key, int nodes)
{
    return planned(key, ON_H100S "--optimizer muon", nodes) - planned(key, ON_H100S "--optimizer adamw", nodes);
}

/* BERT-large's matrices take 7.7 TFLOP, which is 8 ms at an H100's peak. The largest takes a hundredth of that. */
START_TEST(the_plan_shares_muons_work_among_the_ranks)
{
    double on_8_gpus_s = added_by_muon("step_s", 1), on_128_gpus_s = added_by_muon("step_s", 16);
    ck_assert(on_8_gpus_s > 8e-3 / 8 && on_8_gpus_s < 8e-3);
    ck_assert(on_128_gpus_s > 8e-3 / 100 && on_128_gpus_s < on_8_gpus_s);
    ck_assert_double_eq_tol(added_by_muon("memory_bytes", 1), 256 << 20, 1 << 20);
    ck_assert_double_eq_tol(added_by_muon("memory_bytes", 16), 50 << 20, 2 << 20);
}
END_TEST

static const struct {
    const char *options, *limit;
} limits[] = {
    {"bert-large --nodes 2 --gpus-per-node 8 --network-gbps 3200", "compute"},
    {"bert-large --nodes 32 --gpus-per-node 8 --network-gbps 25", "network bandwidth"},
    {"bert-large --nodes 128 --gpus-per-node 8 --network-gbps 3200 --bucket-mb 4", "network latency"},
    {"--model bert-tiny --seq-len 128 --batch 4096", "sampling"},
    {LARGE "--seq-len 128 --batch 1", "too few tokens per rank"},
};

START_TEST(the_plan_names_what_limits_a_layout)
{
    char *command = string_format("bertmill plan %s", limits[_i].options);
    json_t *json = json_of(command);
    ck_assert_str_eq(json_string_value(json_object_get(json, "limit")), limits[_i].limit);
    const json_t *row = NULL;
    for (size_t i = 0; (row = item(json, "scaling", i)) && number_of(row, "nodes") != number_of(json, "nodes"); i++)
        continue;
    ck_assert_str_eq(json_string_value(json_object_get(row, "limit")), limits[_i].limit);

    const json_t *stage = item(json, "stages", 0), *parts = json_object_get(stage, "step_parts_s");
    double sum_s = 0;
    for (int i = 0; i < COUNT_OF(limits); i++)
        sum_s += number_of(parts, limits[i].limit);
    assert_near(sum_s, number_of(stage, "step_s"), 1e-9);

    char line_end[64];
    snprintf(line_end, sizeof line_end, "%%  %s\n", limits[_i].limit);
    assert_contains(shell("%s", command).out, line_end);
    json_decref(json);
    free(command);
}
END_TEST

START_TEST(the_buckets_grow_with_the_ranks)
{
    const char *plan = "bertmill plan bert-large --gpus-per-node 8";
    assert_contains(shell("%s --nodes 16", plan).out, "sent as fp32, in buckets of 32 MiB");
    assert_contains(shell("%s --nodes 128 --grad-comm bf16", plan).out, "sent as bf16, in buckets of 256 MiB");
    assert_contains(shell("%s --nodes 128 --bucket-mb 64", plan).out, "in buckets of 64 MiB");
}
END_TEST

#define ON_A_SLOW_NETWORK LARGE "--seq-len 128 --batch 65536 --network-gbps 100 --bucket-mb "

START_TEST(buckets_hide_communication_but_not_that_of_the_embeddings)
{
    /* The word embeddings have 9.3% of BERT-large's parameters. */
    double exposed = planned("comm_wait_s", ON_A_SLOW_NETWORK "32", 4) / planned("comm_s", ON_A_SLOW_NETWORK "32", 4);
    ck_assert_msg(exposed > 0.093 && exposed < 0.15, "%g of the communication is exposed", exposed);

    /* Without overlap, each of 4 nodes sends 6 bytes for 3 of every 4 parameters, at 92% of the network's speed. Within
     * a node, each rank sends them for 7 of every 8, at 74% of NVLink's. */
    double plain_s = planned("comm_wait_s", ON_A_SLOW_NETWORK "0", 4);
    assert_near(plain_s, planned("comm_s", ON_A_SLOW_NETWORK "0", 4), 1e-9);
    assert_near(plain_s, 6 * 336226108.0 * (0.75 / (0.92 * 100e9 / 8) + 0.875 / (0.74 * 450e9)), 0.02);
}
END_TEST

static struct machine h100_with_network(double gigabits)
{
    struct machine m;
    struct error err;
    assert_ok(machine_from_data_sheet(&m, 0, PRECISION_BF16, 1e9 * gigabits, &err), &err);
    return m;
}

/* The latencies are worked out by hand from NCCL's tuning model. */
START_TEST(a_collective_pays_for_a_ring_within_the_node_and_for_pat_between_nodes)
{
    struct machine m = h100_with_network(3200);
    struct world node = world_hypothetical(1, 8), dense = world_hypothetical(32, 8);
    double ll_s = collective_all_gather(&m, &node, 256, PRECISION_BF16).latency_s;
    double simple_s = collective_all_gather(&m, &node, 1 << 28, PRECISION_BF16).latency_s;
    double both_s = collective_all_gather(&m, &dense, 1 << 25, PRECISION_BF16).latency_s;
    assert_near(1e6 * ll_s, 6.6 + 7 * 0.6, 1e-9);
    assert_near(1e6 * simple_s, 8.4 + 7 * 3.4, 1e-9);
    assert_near(1e6 * both_s, (8.4 + 7 * 3.4) + (8 + 5 * 4.0 + 32 * 2.8), 1e-9);
    assert_near(1e6 * collective_small_all_reduce_s(&m, &dense, 8), 6.8 + 2 * (7 * 0.6 + 5 * 5.0), 1e-3);
}
END_TEST

START_TEST(bf16_gradients_halve_the_time_on_a_slow_network)
{
    struct machine m = h100_with_network(50);
    struct world w = world_hypothetical(32, 8);
    assert_near(collective_total_s(collective_reduce_scatter(&m, &w, 1 << 28, PRECISION_BF16)),
                collective_total_s(collective_reduce_scatter(&m, &w, 1 << 28, PRECISION_FP32)) / 2, 0.03);
}
END_TEST

/* Two ranks on CPUs, whose link moves 1 Gb/s in each direction. */
static const char slow_link[] =
    "{\"device\": \"cpu\", \"precision\": \"fp32\", \"nodes\": 1, \"ranks\": [{\"device\": \"a\"}, {}], "
    "\"available_bytes\": 8000000000, \"library_bytes\": 0, \"enough_pass_tokens\": 4096, "
    "\"gemm_flops_per_s\": 1e11, \"memory_bytes_per_s\": 1e10, \"sums_within_node_bytes_per_s\": 1.25e8}";

/* The passes last longer than the transfers, but the kernel sends only a socket buffer during each op. */
START_TEST(a_cpu_hides_only_a_part_of_a_slow_link)
{
    scratch_file("doctor.json", slow_link);
    json_t *json = json_of("bertmill plan --model bert-base --seq-len 128 --batch 16 --doctor doctor.json");
    const json_t *stage = item(json, "stages", 0);
    assert_near(number_of(stage, "comm_s"), 4 * number_of(json, "parameters") / 1.25e8, 0.01);
    double exposed = number_of(stage, "comm_wait_s") / number_of(stage, "comm_s");
    ck_assert_msg(exposed > 0.3 && exposed < 0.6, "%g of the communication is exposed", exposed);
    json_decref(json);
}
END_TEST

/* As doctor would describe an emulated GPU, but for the rates. */
static const char doctor[] =
    "{\"device\": \"cuda\", \"precision\": \"bf16\", \"nodes\": 1, \"ranks\": [{\"device\": \"emulated\"}], "
    "\"available_bytes\": 4000000000, \"library_bytes\": 33554432, \"enough_pass_tokens\": 1024, "
    "\"gemm_flops_per_s\": 1e11, \"memory_bytes_per_s\": 1e10}";

START_TEST(the_plan_has_the_runs_own_passes_tokens_and_epochs)
{
    const char *options = "small.ini --seq-len 96 --steps 2 --batch 50 --lr 1e-3 --warmup 1";
    make_inputs();
    scratch_file("doctor.json", doctor);
    char *command = string_format("bertmill plan %s --doctor doctor.json", options);
    json_t *json = json_of(command);
    const json_t *stage = item(json, "stages", 0);
    ck_assert_str_eq(json_string_value(json_object_get(json, "rates")), "measured");

    struct outcome run = shell("bertmill-emulated pretrain %s --eval-samples 0 --out run", options);
    char line[64];
    snprintf(line, sizeof line, "%13.0f%14.0f\n", number_of(stage, "micro_batch"), number_of(stage, "accumulation"));
    assert_contains(run.err, line);
    snprintf(line, sizeof line, "an epoch, %.3g epochs", number_of(stage, "epochs"));
    assert_contains(run.err, line);
    struct series tokens = metric("run", "train", "tokens");
    assert_near(number_of(stage, "tokens_per_step"), (tokens.values[0] + tokens.values[1]) / 2, 0.1);
    assert_near(number_of(json, "checkpoint_bytes"), strtod(shell("cat run/checkpoints/* | wc -c").out, NULL), 0.1);
    json_decref(json);
    free(command);
}
END_TEST

static const struct {
    const char *command, *says;
} refusals[] = {
    {"plan --gpu h1000", "h100"},
    {"plan --gpu v100 --precision bf16", "use --precision fp16"},
    {"plan bert-large --gpu t4 --micro-batch 512", "use --micro-batch auto"},
    {"plan --device cpu", "--doctor"},
    {"plan --doctor small.ini", "small.ini"},
    {"plan --doctor model.json", "not the output of bertmill doctor"},
    {"plan --doctor model.json --gpu t4", "give only one"},
    {"plan --doctor gpu.json --device cpu", "another device"},
    {"plan --doctor cpu.json --gpus-per-node 16", "with 1 x emulated on a node"},
    {"plan --doctor cpu.json --threads 8", "ranks and threads"},
    {"plan --doctor nodes.json", "not the output of bertmill doctor"},
    {"plan --model heads.json --gpu t4", "at most 64"},
    {"plan --model wide.json", "at most 4096"},
    {"plan --fork run:3", "recipe.ini"},
    {"plan --nodes 0", "--nodes"},
    {"bench --window 7", "--window 8"},
};

START_TEST(what_cannot_be_planned_or_timed_is_refused)
{
    make_inputs();
    scratch_file("gpu.json", doctor);
    assert_status(0, "sed 's/cuda/cpu/; s/bf16/fp32/' gpu.json >cpu.json\n"
                     "sed 's/\"nodes\": 1/&00000000/' gpu.json >nodes.json\n"
                     "sed 's/: 64/: 256/' model.json | sed 's/: 96/: 128/' >heads.json; sed 's/: 256/: 8192/' "
                     "heads.json >wide.json");
    struct outcome o = shell("bertmill %s", refusals[_i].command);
    ck_assert_msg(o.status == 2 && !*o.out, "status %d: %s", o.status, tail(o.err));
    assert_contains(o.err, refusals[_i].says);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("planning");
    TCase *c = test_case(suite, "planning");
    tcase_add_test(c, bench_counts_tokens_and_flops_and_writes_nothing);
    tcase_add_test(c, bench_cuts_a_recipes_batch_but_keeps_its_passes);
    tcase_add_test(c, the_plan_for_bert_large_needs_no_gpu_and_little_memory);
    tcase_add_loop_test(c, a_vocabulary_of_256000_keeps_an_h100s_micro_batch_and_has_at_most_2_GB_of_logits, 0,
                        COUNT_OF(large_models));
    tcase_add_test(c, accumulating_gradients_takes_hardly_more_memory);
    tcase_add_test(c, the_plan_knows_the_gh200_and_the_b200);
    tcase_add_loop_test(c, the_plan_is_within_a_tenth_of_a_real_h100, 0, COUNT_OF(measured));
    tcase_add_loop_test(c, the_plan_scales_within_10_percent_of_nvidias_published_runs, 0, COUNT_OF(published));
    tcase_add_loop_test(c, the_plan_names_what_limits_a_layout, 0, COUNT_OF(limits));
    tcase_add_test(c, the_plan_shares_muons_work_among_the_ranks);
    tcase_add_test(c, the_buckets_grow_with_the_ranks);
    tcase_add_test(c, buckets_hide_communication_but_not_that_of_the_embeddings);
    tcase_add_test(c, a_collective_pays_for_a_ring_within_the_node_and_for_pat_between_nodes);
    tcase_add_test(c, bf16_gradients_halve_the_time_on_a_slow_network);
    tcase_add_test(c, a_cpu_hides_only_a_part_of_a_slow_link);
    tcase_add_loop_test(c, bench_fails_on_a_step_that_is_not_finite, 0, 2);
    if (cuda_backend()) {
        tcase_add_test(c, the_plan_has_the_runs_own_passes_tokens_and_epochs);
        tcase_add_test(c, bench_leaves_out_steps_that_overflow_and_fails_if_all_do);
        tcase_add_test(c, bench_times_each_kernel_of_a_step);
    } else {
        test_skip("plan and bench against emulated runs", "this build has no CUDA toolkit");
    }
    tcase_add_loop_test(c, what_cannot_be_planned_or_timed_is_refused, 0, COUNT_OF(refusals));
    return suite;
}
