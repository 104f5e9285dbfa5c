/* One quantity of all the runs against their steps, as SVG. */
#pragma once

#include "base/memory.h"
#include "report/history.h"

/* What the marks in a chart mean, as HTML. */
#define CHART_KEY \
    "A dashed line is the start of a stage, &#9660; a restart and &#215; a skipped step. " \
    "Where steps share a point, the line is their mean and the shade their range."

void chart_draw(struct buffer *page, const struct history *runs, int count, enum quantity quantity);
