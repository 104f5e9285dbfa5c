#include "task/correlation.h"

#include "task/confusion.h"

#include <math.h>

void rank_in_place(struct ranked *items, int64_t count)
{
    ranked_sort(items, count);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].key == items[first].key)
            end++;
        for (int64_t i = first; i < end; i++)
            items[i].key = (double)(first + end + 1) / 2;
    }
}

struct moments moments_of(const struct ranked *pairs, int64_t count)
{
    struct ranked mean = {0};
    for (int64_t i = 0; i < count; i++)
        mean = (struct ranked){mean.key + pairs[i].key, mean.value + pairs[i].value};
    struct moments m = {0};
    for (int64_t i = 0; i < count; i++) {
        double x = pairs[i].key - mean.key / (double)count, y = pairs[i].value - mean.value / (double)count;
        m = (struct moments){m.xx + x * x, m.yy + y * y, m.xy + x * y};
    }
    return m;
}

double correlation_of(struct moments m)
{
    return percent(m.xy, sqrt(m.xx * m.yy));
}

double rank_correlation(struct ranked *pairs, int64_t count)
{
    for (int side = 0; side < 2; side++) {
        rank_in_place(pairs, count);
        for (int64_t i = 0; i < count; i++)
            pairs[i] = (struct ranked){pairs[i].value, pairs[i].key};
    }
    return correlation_of(moments_of(pairs, count));
}
