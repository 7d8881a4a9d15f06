/* The sweeps of sweeps.py, whose portable forms state what they compute. _sweep64.c builds them for float64. */
#if defined(__GNUC__) && !defined(__clang__) /* these would move the sums below from registers to memory */
#pragma GCC optimize("no-loop-unroll-and-jam", "no-loop-interchange", "no-tree-loop-distribute-patterns")
#endif
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifndef REAL
#define REAL float
#define MODULE_NAME "_sweep"
#define MODULE_INIT PyInit__sweep
#endif
typedef REAL real;

#ifdef _MSC_VER
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* Columns are worked on in tiles of four vector registers' width, and rows in threes, whose twelve sums stay in
   registers. The rank is padded to a multiple of three with rows that are never updated. */
#define ROWS 3
#define WIDEST (int)(256 / sizeof(real))

typedef struct {
    real *factor, *off, *diagonal, *work; /* `off` is the padded Gram matrix without its diagonal */
    const real *start, *cross, *stack; /* `stack` has a Gram matrix for each column, or is NULL */
    size_t rank, padded, n, first, last;
    int sweeps, unit;
    real shrink;
} Job;

INLINE void pack(real *tile, const real *matrix, const Job *job, size_t first, int wide) {
    size_t width = job->last - first;
    if (width < (size_t)wide) memset(tile, 0, job->rank * wide * sizeof(real));
    memset(tile + job->rank * wide, 0, (job->padded - job->rank) * wide * sizeof(real));
    for (size_t j = 0; j < job->rank; j++)
        if (width < (size_t)wide) memcpy(tile + j * wide, matrix + j * job->n + first, width * sizeof(real));
        else memcpy(tile + j * wide, matrix + j * job->n + first, wide * sizeof(real));
}

INLINE void unpack(const real *tile, const Job *job, size_t first, int wide) {
    size_t width = job->last - first;
    for (size_t j = 0; j < job->rank; j++)
        if (width < (size_t)wide) memcpy(job->factor + j * job->n + first, tile + j * wide, width * sizeof(real));
        else memcpy(job->factor + j * job->n + first, tile + j * wide, wide * sizeof(real));
}

/* Three rows of cross - off . tile */
INLINE void gaps(real *out, const real *cross, const real *off, const real *tile, size_t padded, int wide) {
    real a[WIDEST], b[WIDEST], c[WIDEST];
    for (int i = 0; i < wide; i++) a[i] = cross[i], b[i] = cross[wide + i], c[i] = cross[2 * wide + i];
    for (size_t l = 0; l < padded; l++)
        for (int i = 0; i < wide; i++) {
            real value = tile[l * wide + i];
            a[i] -= off[l] * value, b[i] -= off[padded + l] * value, c[i] -= off[2 * padded + l] * value;
        }
    for (int i = 0; i < wide; i++) out[i] = a[i], out[wide + i] = b[i], out[2 * wide + i] = c[i];
}

/* Row r of the three becomes scale * max(0, gap), and the gaps of the rows after it learn of the change. */
INLINE void settle(real *restrict row, real *restrict gap, const real *off, size_t padded, int r, real scale,
                   int wide) {
    real next = r < 2 ? off[(r + 1) * padded] : 0, third = r < 1 ? off[2 * padded] : 0;
    for (int i = 0; i < wide; i++) {
        real value = scale * (gap[r * wide + i] < 0 ? 0 : gap[r * wide + i]), change = value - row[i];
        row[i] = value;
        if (r < 2) gap[(r + 1) * wide + i] -= next * change;
        if (r < 1) gap[2 * wide + i] -= third * change;
    }
}

/* Columns are independent, so each tile takes all its sweeps while it sits in the first-level cache. */
INLINE void by_tiles(const Job *job, int wide) {
    size_t padded = job->padded;
    real *tile = job->work, *target = tile + padded * wide, gap[ROWS * WIDEST];
    for (size_t first = job->first; first < job->last; first += wide) {
        pack(tile, job->start, job, first, wide);
        pack(target, job->cross, job, first, wide);
        for (int s = 0; s < job->sweeps; s++)
            for (size_t j = 0; j < padded; j += ROWS) {
                const real *off = job->off + j * padded, *d = job->diagonal + j;
                gaps(gap, target + j * wide, off, tile, padded, wide);
                if (d[0] > 0) settle(tile + j * wide, gap, off + j, padded, 0, 1 / d[0], wide);
                if (d[1] > 0) settle(tile + (j + 1) * wide, gap, off + j + 1, padded, 1, 1 / d[1], wide);
                if (d[2] > 0) settle(tile + (j + 2) * wide, gap, off + j + 2, padded, 2, 1 / d[2], wide);
            }
        unpack(tile, job, first, wide);
    }
}

INLINE void settle_whole(const Job *job, real *packed, real *gap, size_t tiles, size_t j, int r, int wide) {
    if (j + r >= job->rank || (!job->unit && !(job->diagonal[j + r] > 0))) return;
    real squares[WIDEST] = {0}, total = 0; /* summed alike at every width */
    for (size_t t = 0; t < tiles; t++) {
        real *sums = squares + t * wide % WIDEST;
        for (int i = 0; i < wide; i++) {
            real value = gap[(t * ROWS + r) * wide + i] < 0 ? 0 : gap[(t * ROWS + r) * wide + i];
            sums[i] += value * value;
        }
    }
    for (int i = 0; i < WIDEST; i++) total += squares[i];
    real norm = (real)sqrt(total), shrink = job->shrink;
    if (job->unit && !(norm > 1e-15f)) return;
    real scale = job->unit ? 1 / norm : norm > shrink ? (1 - shrink / norm) / job->diagonal[j + r] : 0;
    for (size_t t = 0; t < tiles; t++)
        settle(packed + (t * job->padded + j + r) * wide, gap + t * ROWS * wide, job->off + j * job->padded + j + r,
               job->padded, r, scale, wide);
}

/* A row's length couples its columns, so each row is finished before the next. */
INLINE void by_rows(const Job *job, int wide) {
    size_t tiles = (job->n + wide - 1) / wide, padded = job->padded, size = padded * wide;
    real *packed = job->work, *target = packed + tiles * size, *gap = target + tiles * size;
    for (size_t t = 0; t < tiles; t++) {
        pack(packed + t * size, job->start, job, t * wide, wide);
        pack(target + t * size, job->cross, job, t * wide, wide);
    }
    for (int s = 0; s < job->sweeps; s++)
        for (size_t j = 0; j < padded; j += ROWS) {
            for (size_t t = 0; t < tiles; t++)
                gaps(gap + t * ROWS * wide, target + t * size + j * wide, job->off + j * padded, packed + t * size,
                     padded, wide);
            settle_whole(job, packed, gap, tiles, j, 0, wide);
            settle_whole(job, packed, gap, tiles, j, 1, wide);
            settle_whole(job, packed, gap, tiles, j, 2, wide);
        }
    for (size_t t = 0; t < tiles; t++) unpack(packed + t * size, job, t * wide, wide);
}

/* Each column has its own Gram matrix. It keeps cross - gram . column up to date, and most entries stay at 0. */
INLINE void by_columns(const Job *job) {
    size_t rank = job->rank;
    real *restrict column = job->work, *restrict gap = job->work + rank;
    for (size_t c = job->first; c < job->last; c++) {
        const real *gram = job->stack + c * rank * rank;
        for (size_t j = 0; j < rank; j++) column[j] = job->start[j * job->n + c], gap[j] = job->cross[j * job->n + c];
        for (size_t j = 0; j < rank; j++)
            for (size_t l = 0; l < rank; l++) gap[l] -= column[j] * gram[j * rank + l];
        for (int s = 0; s < job->sweeps; s++)
            for (size_t j = 0; j < rank; j++) {
                real value = column[j] + gap[j] / (gram[j * rank + j] + 1e-20f);
                real change = (value < 0 ? 0 : value) - column[j];
                if (change == 0) continue;
                column[j] = value < 0 ? 0 : value;
                for (size_t l = 0; l < rank; l++) gap[l] -= change * gram[j * rank + l];
            }
        for (size_t j = 0; j < rank; j++) job->factor[j * job->n + c] = column[j];
    }
}

INLINE void either(const Job *job, int wide) {
    if (job->stack) by_columns(job);
    else if (job->unit || job->shrink > 0) by_rows(job, wide);
    else by_tiles(job, wide);
}

#if defined(__x86_64__) && defined(__GNUC__)
__attribute__((target("avx512f,fma"))) static void with_avx512(const Job *job) { either(job, WIDEST); }
__attribute__((target("avx2,fma"))) static void with_avx2(const Job *job) { either(job, WIDEST / 2); }
#endif

static void run(const Job *job) {
#if defined(__x86_64__) && defined(__GNUC__)
    if (__builtin_cpu_supports("avx512f")) with_avx512(job);
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) with_avx2(job);
    else
#endif
        either(job, WIDEST / 4);
}

static PyObject *sweep(PyObject *self, PyObject *args) {
    Py_buffer factor, start, gram, cross;
    Py_ssize_t rank, first, last;
    double shrink;
    Job job;
    if (!PyArg_ParseTuple(args, "w*y*y*y*idpnnn", &factor, &start, &gram, &cross, &job.sweeps, &shrink, &job.unit,
                          &rank, &first, &last))
        return NULL;
    job.shrink = (real)shrink;
    job.rank = rank, job.first = first, job.last = last, job.padded = (rank + ROWS - 1) / ROWS * ROWS;
    job.n = rank > 0 ? factor.len / sizeof(real) / rank : 0;
    int coupled = job.unit || job.shrink > 0;
    size_t tiled = (2 * job.padded + ROWS) * (coupled ? job.n + WIDEST : WIDEST);
    size_t gram_bytes = job.rank * job.rank * sizeof(real);
    int stacked = !coupled && job.n > 1 && (size_t)gram.len == job.n * gram_bytes;
    char *memory = NULL;
    if (rank < 1 || cross.len != factor.len || start.len != factor.len || first < 0 || job.last > job.n ||
        ((size_t)gram.len != gram_bytes && !stacked) || (coupled && (first || job.last != job.n)))
        PyErr_SetString(PyExc_ValueError, "the shapes of a sweep's arrays disagree");
    else if (!(memory = malloc((tiled + job.padded * (job.padded + 1)) * sizeof(real) + 64)))
        PyErr_NoMemory();
    else {
        job.factor = factor.buf, job.start = start.buf, job.cross = cross.buf, job.stack = stacked ? gram.buf : NULL;
        job.work = (real *)(memory + 64 - (size_t)memory % 64);
        job.diagonal = job.work + tiled, job.off = job.diagonal + job.padded;
        Py_BEGIN_ALLOW_THREADS
        memset(job.diagonal, 0, job.padded * (job.padded + 1) * sizeof(real));
        for (size_t j = 0; j < job.rank; j++) {
            real *row = memcpy(job.off + j * job.padded, (real *)gram.buf + j * job.rank, job.rank * sizeof(real));
            job.diagonal[j] = row[j] > 1e-20f ? row[j] : 0;
            row[j] = 0;
        }
        run(&job);
        Py_END_ALLOW_THREADS
    }
    free(memory);
    PyBuffer_Release(&factor);
    PyBuffer_Release(&start);
    PyBuffer_Release(&gram);
    PyBuffer_Release(&cross);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}

static PyMethodDef methods[] = {{"sweep", sweep, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, MODULE_NAME, NULL, 0, methods};

PyMODINIT_FUNC MODULE_INIT(void) { return PyModule_Create(&module); }
