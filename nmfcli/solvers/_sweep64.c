/* The sweeps in float64. */
#define REAL double
#define MODULE_NAME "_sweep64"
#define MODULE_INIT PyInit__sweep64
#include "_sweep.c"
