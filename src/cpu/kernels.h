/* The kernels of one instruction set: the build defines ISA, and KERNEL puts it in each name. */
#pragma once

#include "cpu/device.h"

#define KERNEL_IN(isa, name) cpu_##isa##_##name
#define KERNEL_OF(isa, name) KERNEL_IN(isa, name)
#define KERNEL(name) KERNEL_OF(ISA, name)

void KERNEL(embed_forward)(struct device *d, const struct embed_args *a);
void KERNEL(embed_backward)(struct device *d, const struct embed_args *a);
void KERNEL(linear_forward)(struct device *d, const struct linear_args *a);
void KERNEL(linear_backward)(struct device *d, const struct linear_args *a);
void KERNEL(activation_forward)(struct device *d, const struct activation_args *a);
void KERNEL(activation_backward)(struct device *d, const struct activation_args *a);
void KERNEL(dropout_forward)(struct device *d, const struct dropout_args *a);
void KERNEL(dropout_backward)(struct device *d, const struct dropout_args *a);
void KERNEL(norm_forward)(struct device *d, const struct norm_args *a);
void KERNEL(norm_backward)(struct device *d, const struct norm_args *a);
void KERNEL(rotary_forward)(struct device *d, const struct rotary_args *a);
void KERNEL(rotary_backward)(struct device *d, const struct rotary_args *a);
void KERNEL(attention_forward)(struct device *d, const struct attention_args *a);
void KERNEL(attention_backward)(struct device *d, const struct attention_args *a);
void KERNEL(relative_attention_forward)(struct device *d, const struct relative_attention_args *a);
void KERNEL(relative_attention_backward)(struct device *d, const struct relative_attention_args *a);
void KERNEL(resample_forward)(struct device *d, const struct resample_args *a);
void KERNEL(resample_backward)(struct device *d, const struct resample_args *a);
void KERNEL(mean_forward)(struct device *d, const struct mean_args *a);
void KERNEL(mean_backward)(struct device *d, const struct mean_args *a);
void KERNEL(gather_forward)(struct device *d, const struct gather_args *a);
void KERNEL(gather_backward)(struct device *d, const struct gather_args *a);
void KERNEL(cross_entropy_forward)(struct device *d, const struct cross_entropy_args *a);
void KERNEL(cross_entropy_backward)(struct device *d, const struct cross_entropy_args *a);
void KERNEL(sample)(struct device *d, const struct sample_args *a);
void KERNEL(task_loss_forward)(struct device *d, const struct task_loss_args *a);
void KERNEL(task_loss_backward)(struct device *d, const struct task_loss_args *a);
void KERNEL(ranking_forward)(struct device *d, const struct ranking_args *a);
void KERNEL(ranking_backward)(struct device *d, const struct ranking_args *a);
void KERNEL(update)(struct device *d, const struct update_args *a);

/* A part of the update. It works in place on this rank's matrices, which lie in `flat`. */
void KERNEL(orthogonalize)(struct device *d, const struct muon_args *a, float *flat);

/*
 * The scratch, in floats, that one thread needs for attention, and that all threads together need for relative
 * attention.
 */
int64_t KERNEL(attention_scratch_floats)(int64_t longest, int head_size);
int64_t KERNEL(relative_scratch_floats)(int threads, int64_t longest, struct relative_limits limits);
