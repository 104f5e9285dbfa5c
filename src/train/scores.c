#include "train/scores.h"

#include <math.h>

struct scores scores_from_totals(const struct loss_totals totals[MAX_LOSSES], struct batch_counts counts)
{
    struct scores s = {.counts = counts};
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        double targets = (double)max64(counts.targets[loss], 1);
        s.losses[loss] = totals[loss].loss / targets;
        s.accuracies[loss] = 100 * totals[loss].correct / targets;
        s.loss += loss_weight(loss) * s.losses[loss];
    }
    if (counts.targets[LOSS_DISCRIMINATOR])
        s.replaced = ((double)counts.targets[LOSS_MLM] - totals[TALLY_DRAWS].correct) / (double)counts.tokens;
    return s;
}

struct scores scores_of_mixture(const struct scores of_corpora[], const struct mixture *m)
{
    struct scores s = {0};
    for (int i = 0; i < m->count; i++) {
        s.counts.samples += of_corpora[i].counts.samples;
        s.counts.tokens += of_corpora[i].counts.tokens;
    }
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        double total_weight = 0, corpora = 0;
        for (int i = 0; i < m->count; i++) {
            s.counts.targets[loss] += of_corpora[i].counts.targets[loss];
            total_weight += of_corpora[i].counts.targets[loss] ? m->sources[i].weight : 0;
            corpora += of_corpora[i].counts.targets[loss] > 0;
        }
        for (int i = 0; i < m->count; i++) {
            if (of_corpora[i].counts.targets[loss] == 0)
                continue;
            double share = total_weight > 0 ? m->sources[i].weight / total_weight : 1 / corpora;
            s.losses[loss] += share * of_corpora[i].losses[loss];
            s.accuracies[loss] += share * of_corpora[i].accuracies[loss];
            s.replaced += loss == LOSS_DISCRIMINATOR ? share * of_corpora[i].replaced : 0;
        }
        s.loss += loss_weight(loss) * s.losses[loss];
    }
    return s;
}

double scores_base_rate_loss(const struct scores *s)
{
    double p = s->replaced;
    return p == 0 ? 0 : -p * log(p) - (1 - p) * log1p(-p);
}
