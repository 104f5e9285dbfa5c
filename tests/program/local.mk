# Tests of the program as users run it, alone and under mpirun.
check_LIBRARIES += %D%/libprogram.a
%C%_libprogram_a_SOURCES = %D%/program.c %D%/program.h %D%/runs.c %D%/runs.h %D%/tasks.c %D%/tasks.h \
    %D%/modern_runs.c %D%/modern_runs.h

PROGRAM_TESTS = %D%/agreement.test %D%/sharding.test %D%/resume.test %D%/folder.test %D%/refusals.test \
    %D%/stopping.test %D%/going_back.test %D%/cuda.test %D%/precisions.test %D%/doctor.test \
    %D%/scaling.test %D%/planning.test %D%/data.test %D%/from.test %D%/families.test %D%/finetune.test \
    %D%/dev_scores.test %D%/embedding.test \
    %D%/long.test %D%/electra.test %D%/funnel.test %D%/terminal.test %D%/report.test %D%/model_card.test \
    %D%/schedules.test %D%/forks.test %D%/stacking.test \
    %D%/reference.test %D%/compatibility.test %D%/resources.test %D%/autotune.test %D%/mixtures.test
PROGRAM_TESTS += %D%/packing.test %D%/merge.test
check_PROGRAMS += $(PROGRAM_TESTS)
TESTS += $(PROGRAM_TESTS)

check_PROGRAMS += tests/json-tool
tests_json_tool_SOURCES = %D%/json_tool.c
tests_json_tool_LDADD = $(JANSSON_LIBS)

# The tests' shell commands use these.
TEST_TOOLS = tests/json-tool$(EXEEXT) tests/faults/preload.so$(EXEEXT)
$(PROGRAM_TESTS:.test=.log): $(TEST_TOOLS)

%C%_agreement_test_SOURCES = %D%/agreement.c
%C%_agreement_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_resume_test_SOURCES = %D%/resume.c
%C%_resume_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_schedules_test_SOURCES = %D%/schedules.c
%C%_schedules_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_forks_test_SOURCES = %D%/forks.c
%C%_forks_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_stacking_test_SOURCES = %D%/stacking.c
%C%_stacking_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_folder_test_SOURCES = %D%/folder.c
%C%_folder_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_refusals_test_SOURCES = %D%/refusals.c
%C%_refusals_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_stopping_test_SOURCES = %D%/stopping.c
%C%_stopping_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_going_back_test_SOURCES = %D%/going_back.c
%C%_going_back_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_from_test_SOURCES = %D%/from.c
%C%_from_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_families_test_SOURCES = %D%/families.c
%C%_families_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_terminal_test_SOURCES = %D%/terminal.c
%C%_terminal_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_report_test_SOURCES = %D%/report.c
%C%_report_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_model_card_test_SOURCES = %D%/model_card.c
%C%_model_card_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_reference_test_SOURCES = %D%/reference.c
%C%_reference_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_mixtures_test_SOURCES = %D%/mixtures.c
%C%_mixtures_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_compatibility_test_SOURCES = %D%/compatibility.c
%C%_compatibility_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_cuda_test_SOURCES = %D%/cuda.c
%C%_cuda_test_LDADD = %D%/libprogram.a $(CUDA_BACKEND_LIBS) $(TEST_LIBS)
%C%_dev_scores_test_SOURCES = %D%/dev_scores.c
%C%_dev_scores_test_LDADD = $(%C%_finetune_test_LDADD)
%C%_embedding_test_SOURCES = %D%/embedding.c
%C%_embedding_test_LDADD = $(%C%_finetune_test_LDADD)
%C%_finetune_test_SOURCES = %D%/finetune.c
%C%_finetune_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_sharding_test_SOURCES = %D%/sharding.c
%C%_sharding_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_long_test_SOURCES = %D%/long.c
%C%_long_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_electra_test_SOURCES = %D%/electra.c
%C%_electra_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_funnel_test_SOURCES = %D%/funnel.c
%C%_funnel_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_precisions_test_SOURCES = %D%/precisions.c
%C%_precisions_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_doctor_test_SOURCES = %D%/doctor.c
%C%_doctor_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_scaling_test_SOURCES = %D%/scaling.c
%C%_scaling_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_planning_test_SOURCES = %D%/planning.c
%C%_planning_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_data_test_SOURCES = %D%/data.c
%C%_data_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_autotune_test_SOURCES = %D%/autotune.c
%C%_autotune_test_LDADD = $(%C%_cuda_test_LDADD)
EXTRA_DIST += tests/released

# The same command line, with cuda/ running on the emulator.
check_PROGRAMS += tests/bertmill-emulated
tests_bertmill_emulated_SOURCES = src/cli/main.c
tests_bertmill_emulated_LDADD = src/cli/libcli.a $(EMULATED_BACKEND_LIBS) $(CORE_LIBS)
EXTRA_tests_bertmill_emulated_DEPENDENCIES = $(EMULATED_BACKEND_DEPS) libbertmill.a
EXTRA_%C%_cuda_test_DEPENDENCIES = $(CUDA_BACKEND_DEPS)
%C%_merge_test_SOURCES = %D%/merge.c
%C%_merge_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
%C%_packing_test_SOURCES = %D%/packing.c
%C%_packing_test_LDADD = $(%C%_cuda_test_LDADD)
%C%_resources_test_SOURCES = %D%/resources.c
%C%_resources_test_LDADD = %D%/libprogram.a $(TEST_LIBS)
