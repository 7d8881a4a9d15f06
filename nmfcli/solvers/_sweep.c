/* The float32 sweeps of sweeps.py, which states what they compute and holds their NumPy twins. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define PER_CPU __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define PER_CPU
#endif
#ifdef _MSC_VER
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* Columns are worked on in tiles: one row of a tile fills eight 256-bit registers. */
#define TILE 64

INLINE void pack(float *tile, const float *matrix, size_t rank, size_t n, size_t first) {
    size_t width = n - first < TILE ? n - first : TILE;
    if (width < TILE) memset(tile, 0, rank * TILE * sizeof(float));
    for (size_t j = 0; j < rank; j++) memcpy(tile + j * TILE, matrix + j * n + first, width * sizeof(float));
}

INLINE void unpack(float *matrix, const float *tile, size_t rank, size_t n, size_t first) {
    size_t width = n - first < TILE ? n - first : TILE;
    for (size_t j = 0; j < rank; j++) memcpy(matrix + j * n + first, tile + j * TILE, width * sizeof(float));
}

/* out = scale * max(0, cross - weights . tile) */
INLINE void step(float *out, const float *cross, const float *weights, const float *tile, size_t rank,
                 float scale) {
    float sum[TILE];
    for (int i = 0; i < TILE; i++) sum[i] = cross[i];
    for (size_t l = 0; l < rank; l++)
        for (int i = 0; i < TILE; i++) sum[i] -= weights[l] * tile[l * TILE + i];
    for (int i = 0; i < TILE; i++) out[i] = scale * (sum[i] < 0 ? 0 : sum[i]);
}

/* Columns are independent, so each tile takes all its sweeps while it sits in the first-level cache. */
PER_CPU static void by_tiles(float *factor, const float *off, const float *diagonal, const float *cross,
                             size_t rank, size_t n, int sweeps, float *work) {
    float *tile = work, *target = work + rank * TILE;
    for (size_t first = 0; first < n; first += TILE) {
        pack(tile, factor, rank, n, first);
        pack(target, cross, rank, n, first);
        for (int s = 0; s < sweeps; s++)
            for (size_t j = 0; j < rank; j++)
                if (diagonal[j] > 0)
                    step(tile + j * TILE, target + j * TILE, off + j * rank, tile, rank, 1 / diagonal[j]);
        unpack(factor, tile, rank, n, first);
    }
}

/* A row's length couples its columns, so each row is finished before the next. */
PER_CPU static void by_rows(float *factor, const float *off, const float *diagonal, const float *cross,
                            size_t rank, size_t n, int sweeps, float shrink, int unit, float *work) {
    size_t tiles = (n + TILE - 1) / TILE, size = rank * TILE;
    float *packed = work, *target = packed + tiles * size, *row = target + tiles * size;
    for (size_t t = 0; t < tiles; t++) {
        pack(packed + t * size, factor, rank, n, t * TILE);
        pack(target + t * size, cross, rank, n, t * TILE);
    }
    for (int s = 0; s < sweeps; s++)
        for (size_t j = 0; j < rank; j++) {
            if (!unit && !(diagonal[j] > 0)) continue;
            float squares[TILE] = {0};
            for (size_t t = 0; t < tiles; t++) {
                float *out = row + t * TILE;
                step(out, target + t * size + j * TILE, off + j * rank, packed + t * size, rank, 1);
                for (int i = 0; i < TILE; i++) squares[i] += out[i] * out[i];
            }
            float total = 0;
            for (int i = 0; i < TILE; i++) total += squares[i];
            float norm = sqrtf(total);
            if (unit && !(norm > 1e-15f)) continue;
            float scale = unit ? 1 / norm : norm > shrink ? (1 - shrink / norm) / diagonal[j] : 0;
            for (size_t t = 0; t < tiles; t++)
                for (int i = 0; i < TILE; i++) packed[t * size + j * TILE + i] = scale * row[t * TILE + i];
        }
    for (size_t t = 0; t < tiles; t++) unpack(factor, packed + t * size, rank, n, t * TILE);
}

static PyObject *sweep(PyObject *self, PyObject *args) {
    Py_buffer factor, off, diagonal, cross;
    int sweeps, unit;
    float shrink;
    if (!PyArg_ParseTuple(args, "w*y*y*y*ifp", &factor, &off, &diagonal, &cross, &sweeps, &shrink, &unit))
        return NULL;
    size_t rank = diagonal.len / sizeof(float), n = rank ? factor.len / sizeof(float) / rank : 0;
    int coupled = unit || shrink > 0;
    size_t floats = (2 * rank + 1) * TILE * (coupled ? (n + TILE - 1) / TILE : 1);
    char *memory = NULL;
    if (cross.len != factor.len || (size_t)off.len != rank * rank * sizeof(float))
        PyErr_SetString(PyExc_ValueError, "the shapes of a sweep's arrays disagree");
    else if (!(memory = malloc(floats * sizeof(float) + 64)))
        PyErr_NoMemory();
    else {
        float *work = (float *)(memory + 64 - (size_t)memory % 64);
        Py_BEGIN_ALLOW_THREADS
        if (coupled)
            by_rows(factor.buf, off.buf, diagonal.buf, cross.buf, rank, n, sweeps, shrink, unit, work);
        else
            by_tiles(factor.buf, off.buf, diagonal.buf, cross.buf, rank, n, sweeps, work);
        Py_END_ALLOW_THREADS
    }
    free(memory);
    PyBuffer_Release(&factor);
    PyBuffer_Release(&off);
    PyBuffer_Release(&diagonal);
    PyBuffer_Release(&cross);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}

static PyMethodDef methods[] = {{"sweep", sweep, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sweep", NULL, 0, methods};

PyMODINIT_FUNC PyInit__sweep(void) { return PyModule_Create(&module); }
