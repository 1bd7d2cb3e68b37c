// Calls of the C library, and what else clang makes calls or aggregates of.
#define _GNU_SOURCE
#include <assert.h>
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MATH(T, F)                                                                                            \
  for (int i = 0; i < n; i++) {                                                                               \
    T x = xs[i], y = ys[i], whole, sine, cosine;                                                              \
    int exponent;                                                                                             \
    T fraction = F(frexp)(x, &exponent), rest = F(modf)(x, &whole), small = F(fmin)(F(fabs)(x), 1e9);         \
    F(sincos)(x, &sine, &cosine);                                                                             \
    T _Complex z = __builtin_complex(x, y), product = z * __builtin_complex(ys[n - 1 - i], xs[n - 1 - i]);    \
    T results[] = {                                                                                           \
        fraction, isfinite(x) ? exponent : 0, rest, whole, sine, cosine, __real__ product, __imag__ product,  \
        F(hypot)(x, y), F(ldexp)(x, powers[i]), F(fdim)(x, y), F(nextafter)(x, y), F(fmod)(x, y),             \
        F(exp10)(x), F(tan)(x), F(atan2)(x, y), F(pow)(x, y), F(rint)(x), F(lround)(small), F(lrint)(small),  \
        F(erf)(x), F(cabs)(z), F(carg)(z),  fpclassify(x), x * y + x, F(fma)(x, y, x)};                       \
    for (int k = 0; k < sizeof results / sizeof(T); k++) *out++ = isnan(results[k]) ? 12345 : results[k];     \
  }
#define FLOAT(name) name##f
#define DOUBLE(name) name

void floats(float *xs, float *ys, int *powers, float *out, int n) { MATH(float, FLOAT) }
void doubles(double *xs, double *ys, int *powers, double *out, int n) { MATH(double, DOUBLE) }

static int sign(int x) { return (x > 0) - (x < 0); }
static int place(char *found, char *start) { return found ? found - start : -1; }

void strings(char *a, char *b, char *copy, int *out, int n) {
  *out++ = strlen(a), *out++ = strnlen(a, n);
  *out++ = sign(memcmp(a, b, n)), *out++ = !memcmp(b, a, n);
  *out++ = sign(strcmp(a, b)), *out++ = sign(strncmp(a, b, n));
  *out++ = place(memchr(a, b[n], n), a), *out++ = place(strchr(a, b[n]), a);
  *out++ = stpcpy(copy, a) - copy, *out++ = abs(a[0] - 100);
  strcat(copy, b);
  strncpy(copy + 40, b, n);
  memmove(copy + 1, copy, n);
}

struct Pair { double real; int count; };
struct Wide { long items[5]; };

__attribute__((noinline)) static struct Pair step(struct Pair p, int i) {
  if (i & 1) return (struct Pair){p.real / 2, p.count};
  return (struct Pair){p.real + i, p.count + 1};
}
__attribute__((noinline)) long spoil(struct Wide w, int i) { w.items[i] += 100; return w.items[0] + w.items[1]; }

long structs(long *items, int n) {
  struct Pair p = {1, 0};
  struct Wide w;
  int *counts = calloc(n + 1, sizeof(int));
  assert(n < 20);
  memcpy(&w, items, sizeof w);
  for (int i = 0; i < n; i++) p = step(p, i), counts[p.count]++;
  long total = spoil(w, n & 1) + w.items[n & 1] + p.real * 8 + counts[n / 2];
  free(counts);
  return total;
}
