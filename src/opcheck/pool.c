#include "opcheck/pool.h"

#include "base/half.h"

#include <stdlib.h>
#include <string.h>

enum { POISON = 0xff, GUARD_BYTES = 1024 };

static void upload(struct device *d, void *to, const void *host, int64_t bytes)
{
    d->backend->upload(d, to, host, bytes);
    d->backend->wait(d);
}

static void *download(struct device *d, const void *from, int64_t bytes)
{
    void *host = memory_alloc(bytes, 1);
    d->backend->download(d, host, from, bytes);
    d->backend->wait(d);
    return host;
}

void device_write(struct device *d, void *to, struct numbers from, enum precision type)
{
    void *host = memory_alloc(from.count, (size_t)precision_bytes(type));
    for (int64_t i = 0; i < from.count; i++) {
        float x = (float)from.data[i];
        if (type == PRECISION_FP32)
            ((float *)host)[i] = x;
        else
            ((uint16_t *)host)[i] = type == PRECISION_BF16 ? bf16_narrow(x) : fp16_narrow(x);
    }
    upload(d, to, host, from.count * precision_bytes(type));
    free(host);
}

struct numbers device_read(struct device *d, const void *from, int64_t count, enum precision type)
{
    void *host = download(d, from, count * precision_bytes(type));
    const uint16_t *halves = host;
    struct numbers x = numbers_zeros(count);
    for (int64_t i = 0; i < count; i++)
        x.data[i] = type == PRECISION_FP32   ? ((float *)host)[i]
                    : type == PRECISION_BF16 ? bf16_widen(halves[i])
                                             : fp16_widen(halves[i]);
    free(host);
    return x;
}

void device_poison(struct device *d, void *memory, int64_t bytes)
{
    void *host = memset(memory_alloc(bytes, 1), POISON, (size_t)bytes);
    upload(d, memory, host, bytes);
    free(host);
}

void *pool_alloc(struct pool *p, int64_t bytes)
{
    char *memory = p->device->backend->alloc(p->device, bytes + GUARD_BYTES);
    require(memory && p->count < COUNT_OF(p->blocks));
    device_poison(p->device, memory, bytes + GUARD_BYTES);
    p->blocks[p->count++] = (struct pool_block){memory, bytes};
    return memory;
}

void *pool_upload(struct pool *p, const void *host, int64_t bytes)
{
    void *memory = pool_alloc(p, bytes);
    upload(p->device, memory, host, bytes);
    return memory;
}

bool pool_free(struct pool *p)
{
    bool intact = true;
    unsigned char untouched[GUARD_BYTES];
    memset(untouched, POISON, sizeof untouched);
    for (const struct pool_block *b = p->blocks; b < p->blocks + p->count; b++) {
        void *guard = download(p->device, b->memory + b->bytes, GUARD_BYTES);
        intact = intact && memcmp(guard, untouched, GUARD_BYTES) == 0;
        free(guard);
        p->device->backend->free(p->device, b->memory);
    }
    p->count = 0;
    return intact;
}
