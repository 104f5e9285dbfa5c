/* Whether a person is watching standard error. */
#pragma once

/* The width of the terminal that it goes to, directly or through mpirun. 0 if it goes elsewhere. */
int terminal_columns(void);
