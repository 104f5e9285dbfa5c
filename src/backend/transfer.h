/* Copies floats between the host and a matrix in a device's precision. Both functions wait for the device. */
#pragma once

#include "backend/backend.h"
#include "base/half.h"

/* In 16 bits, the floats are narrowed in place, so they do not survive the call. */
static inline void device_upload_floats(struct device *d, void *to, float *floats, int64_t count)
{
    for (int64_t i = 0; d->precision != PRECISION_FP32 && i < count; i++) {
        uint16_t half = d->precision == PRECISION_BF16 ? bf16_narrow(floats[i]) : fp16_narrow(floats[i]);
        memcpy((char *)floats + i * (int64_t)sizeof half, &half, sizeof half);
    }
    d->backend->upload(d, to, floats, count * precision_bytes(d->precision));
    d->backend->wait(d);
}

/* `precision` is that of the values on the device. */
static inline void device_download_floats(struct device *d, float *floats, const void *from, int64_t count,
                                          enum precision precision)
{
    d->backend->download(d, floats, from, count * precision_bytes(precision));
    d->backend->wait(d);
    for (int64_t i = count - 1; precision != PRECISION_FP32 && i >= 0; i--) {
        uint16_t half = 0;
        memcpy(&half, (const char *)floats + i * (int64_t)sizeof half, sizeof half);
        floats[i] = precision == PRECISION_BF16 ? bf16_widen(half) : fp16_widen(half);
    }
}
