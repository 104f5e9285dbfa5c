#include "program/modern_runs.h"

#include <math.h>
#include <stdlib.h>

void make_modern_inputs(void)
{
    make_inputs();
    scratch_file("modern.json", "{\"model_type\": \"modernbert\", \"local_attention\": 8, " SIZES "}");
}

void assert_course(const char *run, const char *field, const char *wanted)
{
    struct series found = metric(run, "train", field);
    for (int i = 0; i < found.count; i++) {
        char *end = NULL;
        double value = strtod(wanted, &end);
        ck_assert_msg(end > wanted, "the run has more than %d steps", i);
        ck_assert_msg(fabs(found.values[i] - value) <= 1e-6 * value, "step %d has %s %g, not %g", i + 1, field,
                      found.values[i], value);
        wanted = end;
    }
    ck_assert_str_eq(wanted, "");
}

void make_two_corpora(void)
{
    make_modern_inputs();
    assert_status(0, "bertmill prepare text.txt --documents line --tokenizer corpus.h5 --holdout 0.2 --out short.h5");
}

void assert_exported(const char *checkpoint, const char *wanted)
{
    assert_status(0, "bertmill export %s --out model", checkpoint);
    assert_json_has(contents_of("model/config.json"), "%s", wanted);
}
