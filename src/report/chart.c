#include "report/chart.h"

#include "base/log.h"
#include "report/html.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 560, HEIGHT = 270, LEFT = 62, RIGHT = 535, TOP = 16, BOTTOM = 230 };
enum { MAX_TICKS = 6, MAX_DOTS = 40, MAX_CORPORA_DRAWN = 6 };

/* On a logarithmic axis, the ends and the ticks are powers of ten, and these fields hold their exponents. */
struct axis {
    double low, high, tick;
    bool logarithmic;
    double from_pixel, to_pixel;
};

/* One line of a chart. */
struct series {
    const char *name;
    const struct curve *curve;
    const struct history *run; /* gives the range of steps, and the marks */
};

struct chart {
    struct buffer *page;
    struct axis x, y;
};

static double pixel(const struct axis *a, double value)
{
    double share = ((a->logarithmic ? log10(value) : value) - a->low) / (a->high - a->low);
    return a->from_pixel + share * (a->to_pixel - a->from_pixel);
}

static void widen_to_include(struct axis *a, double value)
{
    a->low = fmin(a->low, value);
    a->high = fmax(a->high, value);
}

/* Ticks are 1, 2 or 5 times a power of ten apart. */
static void choose_ticks(struct axis *a, double min_tick)
{
    if (a->high - a->low <= 1e-4 * fabs(a->high)) {
        double margin = fmax(min_tick, a->high == 0 ? 1 : 1e-3 * fabs(a->high));
        a->low -= a->low == 0 ? 0 : margin;
        a->high += margin;
    }
    double rough = fmax(min_tick, (a->high - a->low) / MAX_TICKS), unit = pow(10, floor(log10(rough)));
    a->tick = unit * (rough <= unit ? 1 : rough <= 2 * unit ? 2 : rough <= 5 * unit ? 5 : 10);
}

static void fit_y_axis(struct axis *y, enum quantity quantity)
{
    if (quantity == LEARNING_RATE || quantity == TOKENS_PER_S)
        widen_to_include(y, 0);
    y->logarithmic = y->low > 0 && y->high > 100 * y->low;
    if (y->logarithmic) {
        y->low = log10(y->low);
        y->high = log10(y->high);
    }
    choose_ticks(y, y->logarithmic ? 1 : 1e-30);
    y->low = y->tick * floor(y->low / y->tick);
    y->high = y->tick * ceil(y->high / y->tick);
}

/*
 * Fits the axes to the data. All the charts of a page get the same range of steps. False if there is nothing to draw.
 */
static bool fit_axes(struct chart *c, const struct series *lines, int count, enum quantity quantity)
{
    c->x = (struct axis){INFINITY, -INFINITY, .from_pixel = LEFT, .to_pixel = RIGHT};
    c->y = (struct axis){INFINITY, -INFINITY, .from_pixel = BOTTOM, .to_pixel = TOP};
    for (const struct series *line = lines; line < lines + count; line++) {
        const struct history *h = line->run;
        for (const struct period *s = h->stages.items; s < h->stages.items + h->stages.count; s++) {
            widen_to_include(&c->x, (double)s->first_step - 1);
            widen_to_include(&c->x, (double)s->last_step);
        }
        for (const struct bin *b = line->curve->bins; b < line->curve->bins + CURVE_BINS; b++) {
            if (b->count == 0)
                continue;
            widen_to_include(&c->x, b->step_sum / (double)b->count);
            widen_to_include(&c->y, b->min);
            widen_to_include(&c->y, b->max);
        }
    }
    if (c->y.low > c->y.high)
        return false;
    choose_ticks(&c->x, 1);
    fit_y_axis(&c->y, quantity);
    return true;
}

static struct formatted format_tick(double value)
{
    double size = fabs(value), unit = size >= 1e9 ? 1 : size >= 1e6 ? 1e6 : size >= 1e4 ? 1e3 : 1;
    struct formatted s;
    snprintf(s.text, sizeof s.text, "%.6g%s", value / unit, unit == 1e6 ? "M" : unit == 1e3 ? "k" : "");
    return s;
}

/* Returns the value at tick number `index`, or NaN if that is past the last tick. */
static double tick_at(const struct axis *a, int index)
{
    double place = a->tick * (ceil(a->low / a->tick - 1e-6) + index);
    return place > a->high + 1e-6 * a->tick ? NAN : a->logarithmic ? pow(10, place) : place;
}

static void draw_axes(const struct chart *c)
{
    for (int i = 0; !isnan(tick_at(&c->y, i)); i++) {
        double value = tick_at(&c->y, i), y = pixel(&c->y, value);
        buffer_printf(c->page, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y, RIGHT);
        buffer_printf(c->page, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n", LEFT - 6, y + 4,
                      format_tick(value).text);
    }
    for (int i = 0; !isnan(tick_at(&c->x, i)); i++) {
        double step = tick_at(&c->x, i), x = pixel(&c->x, step);
        buffer_printf(c->page, "<path class=\"grid\" d=\"M%.1f %dv5\"/>", x, BOTTOM);
        buffer_printf(c->page, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", x, BOTTOM + 18, format_tick(step).text);
    }
    buffer_printf(c->page, "<text x=\"%d\" y=\"%d\">step</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 4);
}

static double x_of(const struct chart *c, const struct bin *b)
{
    return pixel(&c->x, b->step_sum / (double)b->count);
}

static void draw_range(const struct chart *c, const struct curve *curve)
{
    buffer_printf(c->page, "<polygon class=\"range\" points=\"");
    for (int i = 0; i < 2 * CURVE_BINS; i++) {
        const struct bin *b = &curve->bins[i < CURVE_BINS ? i : 2 * CURVE_BINS - 1 - i];
        if (b->count)
            buffer_printf(c->page, "%.1f,%.1f ", x_of(c, b), pixel(&c->y, i < CURVE_BINS ? b->max : b->min));
    }
    buffer_printf(c->page, "\"/>\n");
}

static void draw_curve(const struct chart *c, const struct curve *curve)
{
    int points = 0;
    buffer_printf(c->page, "<polyline points=\"");
    for (const struct bin *b = curve->bins; b < curve->bins + CURVE_BINS; b++) {
        if (b->count)
            buffer_printf(c->page, "%.1f,%.1f ", x_of(c, b), pixel(&c->y, b->sum / (double)b->count));
        points += b->count > 0;
    }
    buffer_printf(c->page, "\"/>\n");
    for (const struct bin *b = curve->bins; points <= MAX_DOTS && b < curve->bins + CURVE_BINS; b++)
        if (b->count)
            buffer_printf(c->page,
                          "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\"><title>step %.0f: %.6g</title></circle>\n",
                          x_of(c, b), pixel(&c->y, b->sum / (double)b->count), b->step_sum / (double)b->count,
                          b->sum / (double)b->count);
}

/*
 * Draws a mark at the start of each period from `first` on. `shape` is SVG path data, relative to the point at height
 * `y`. Marks that would overlap are drawn once.
 */
static void draw_marks(const struct chart *c, const struct periods *list, int64_t first, const char *kind, int y,
                       const char *shape)
{
    double last_x = -INFINITY;
    for (int64_t i = first; i < list->count; i++) {
        double x = pixel(&c->x, (double)list->items[i].first_step);
        if (fabs(x - last_x) < 1)
            continue;
        buffer_printf(c->page, "<path class=\"%s\" d=\"M%.1f %d%s\"/>\n", kind, x, y, shape);
        last_x = x;
    }
}

static void draw_series(const struct chart *c, const struct series *line, int index)
{
    const struct history *h = line->run;
    _Static_assert(BOTTOM - TOP == 214, "the height of a stage's mark");
    buffer_printf(c->page, "<g color=\"%s\">", html_colour(index));
    html_element(c->page, "title", "%s", line->name);
    draw_marks(c, &h->stages, 1, "stage", TOP, "v214");
    draw_marks(c, &h->jobs, 1, "restart", TOP, "l4-8h-8z");
    draw_marks(c, &h->skips, 0, "skip", BOTTOM, "m-3-3l6 6m0-6l-6 6");
    if (line->curve->steps_per_bin > 1)
        draw_range(c, line->curve);
    draw_curve(c, line->curve);
    buffer_printf(c->page, "</g>\n");
}

static void draw_lines(struct buffer *page, const char *title, const struct series *lines, int count,
                       enum quantity quantity)
{
    struct chart c = {.page = page};
    if (!fit_axes(&c, lines, count, quantity)) {
        buffer_printf(page, "<p>No values were recorded.</p>");
        return;
    }
    buffer_printf(page, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n", WIDTH, HEIGHT, title);
    draw_axes(&c);
    for (int i = 0; i < count; i++)
        draw_series(&c, &lines[i], i);
    buffer_printf(page, "</svg>");
}

void chart_draw(struct buffer *page, const struct history *runs, int count, enum quantity quantity)
{
    static const char *const titles[QUANTITY_COUNT] = {
        [TRAINING_LOSS] = "Training loss", [HELD_OUT_LOSS] = "Held-out loss",    [LEARNING_RATE] = "Learning rate",
        [GRADIENT_NORM] = "Gradient norm", [TOKENS_PER_S] = "Tokens per second",
    };
    struct series *lines = memory_alloc(count, sizeof *lines);
    for (int i = 0; i < count; i++)
        lines[i] = (struct series){runs[i].name, &runs[i].curves[quantity], &runs[i]};
    buffer_printf(page, "<figure><figcaption>%s</figcaption>\n", titles[quantity]);
    draw_lines(page, titles[quantity], lines, count, quantity);
    buffer_printf(page, "</figure>\n");
    free(lines);
}

void chart_draw_corpora(struct buffer *page, const struct history *run)
{
    struct series lines[MAX_CORPORA_DRAWN];
    int count = 0;
    buffer_printf(page, "<figure>");
    html_element(page, "figcaption", "Held-out MLM loss by corpus, in %s", run->name);
    for (int64_t i = 0; i < run->corpus_count && count < MAX_CORPORA_DRAWN; i++) {
        if (run->corpora[i].held_out_loss.steps_per_bin == 0)
            continue;
        html_key(page, count, run->corpora[i].name);
        lines[count++] = (struct series){run->corpora[i].name, &run->corpora[i].held_out_loss, run};
    }
    draw_lines(page, "Held-out MLM loss by corpus", lines, count, HELD_OUT_LOSS);
    buffer_printf(page, "</figure>\n");
}
