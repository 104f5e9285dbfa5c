#pragma once

/* Seconds since some fixed moment. Never runs backwards. */
double clock_now_s(void);

/* Seconds since 1970, for records. It may jump. */
double clock_unix_s(void);
