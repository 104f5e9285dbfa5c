/* What a terminal shows of a run, and what a log does. */
#include "program/program.h"

#define RUN PRETRAIN " --out run"
#define ON_TERMINAL(kind) "TERM=" kind " script -qec 'stty cols %d; %s' /dev/null"
#define ERASE "\r\033[K"

static const char *const launches[] = {RUN, "$mpirun -n 2 " RUN};

START_TEST(a_terminal_gets_a_bar_and_no_times)
{
    make_inputs();
    struct outcome o = shell(ON_TERMINAL("xterm"), 100, launches[_i]);
    ck_assert_int_eq(o.status, 0);
    assert_contains(o.out, "%  step 1/32  loss ");
    assert_contains(o.out, "[====================] 100%  step 32/32");
    assert_contains(o.out, "\nfinished after 32 steps");
    ck_assert_int_eq(count_occurrences(o.out, ERASE), count_occurrences(o.out, "%  step "));
}
END_TEST

START_TEST(the_bar_fits_a_narrow_terminal)
{
    make_inputs();
    assert_contains(shell(ON_TERMINAL("xterm"), 34, RUN).out, "\n[====================] 100%  step" ERASE);
}
END_TEST

START_TEST(a_dumb_terminal_gets_no_bar)
{
    make_inputs();
    struct outcome o = shell(ON_TERMINAL("dumb"), 100, RUN);
    assert_contains(o.out, "finished after 32 steps");
    ck_assert_ptr_null(strchr(o.out, '\033'));
}
END_TEST

START_TEST(a_log_gets_plain_lines_with_times)
{
    make_inputs();
    assert_status(0, "TERM=xterm %s 2>log", launches[_i]);
    assert_contains(contents_of("log"), " step 32/32  loss ");
    ck_assert_ptr_null(strpbrk(contents_of("log"), "\r\033"));
    ck_assert_str_eq(shell("grep -Ev '^[0-9]{4}(-[0-9]{2}){2} [0-9]{2}(:[0-9]{2}){2} ' log").out, "");
}
END_TEST

START_TEST(a_line_is_in_the_log_at_once)
{
    make_inputs();
    assert_status(137, RUN " --steps 1e6,1 --log-every 1h 2>log &\n"
                           "until grep -q ' step 1/' log; do kill -0 $! || exit; sleep 0.1; done\n"
                           "kill -KILL $!; wait $!");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("terminal");
    TCase *c = test_case(suite, "terminal");
    tcase_add_loop_test(c, a_terminal_gets_a_bar_and_no_times, 0, COUNT_OF(launches));
    tcase_add_test(c, the_bar_fits_a_narrow_terminal);
    tcase_add_test(c, a_dumb_terminal_gets_no_bar);
    tcase_add_loop_test(c, a_log_gets_plain_lines_with_times, 0, COUNT_OF(launches));
    tcase_add_test(c, a_line_is_in_the_log_at_once);
    return suite;
}
