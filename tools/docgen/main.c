#include "docgen.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "man") == 0) {
        reference_print_man_page();
    } else if (argc == 2 && strcmp(argv[1], "markdown") == 0) {
        reference_print_markdown();
    } else if (argc == 4 && strcmp(argv[1], "bash") == 0) {
        reference_print_completion(argv[2], argv[3]);
    } else {
        fputs("usage: reference man | markdown | bash RECIPES MODELS\n", stderr);
        return STATUS_BAD_INPUT;
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? STATUS_FINISHED : STATUS_FAILED;
}
