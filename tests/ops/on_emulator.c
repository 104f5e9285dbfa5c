/* The CUDA backend's own sources, run on the CPU. */
#include "ops/suites.h"

#include <stdlib.h>

Suite *test_suite(void)
{
    /* These tests open hundreds of devices, and a real communicator takes half a second to destroy. */
    setenv("BERTMILL_EMULATOR_COMMUNICATORS", "0", 1);
    Suite *suite = suite_create("emulated");
    struct error err;
    if (!add_cuda_tests(suite, &err))
        test_skip("the CUDA backend under the emulator", err.message);
    return suite;
}
