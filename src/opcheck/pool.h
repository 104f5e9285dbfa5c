/* The way to and from a device's memory, for trials. */
#pragma once

#include "opcheck/numbers.h"

/* These wait for the device. `type` is that of the numbers on the device. */
void device_write(struct device *d, void *to, struct numbers from, enum precision type);
struct numbers device_read(struct device *d, const void *from, int64_t count, enum precision type);

/* Fills with bytes that are NaN in every floating-point type. */
void device_poison(struct device *d, void *memory, int64_t bytes);

/* Device memory that is freed together. Starts as {device}. */
struct pool {
    struct device *device;
    int count;
    struct pool_block {
        char *memory;
        int64_t bytes;
    } blocks[64];
};

/* Poisoned. */
void *pool_alloc(struct pool *p, int64_t bytes);
void *pool_upload(struct pool *p, const void *host, int64_t bytes);

/* False if anything was written just past a block. */
bool pool_free(struct pool *p);
