/* Has the compiler check a function's arguments against its format, as it does printf's. */
#pragma once

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
