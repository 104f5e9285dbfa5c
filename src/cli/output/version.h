/* --version, on standard output. */
#pragma once

/* The first line is the release alone. The others name the libraries, and the processors that it is built for. */
void version_print(void);
