// Transposes n by n floats. Each workgroup takes a strip of 32 rows, one tile at a time. It races, and it is slow.
#include "bare_hip.h"

extern "C" __global__ __launch_bounds__(1024) void transpose(const float *in, float *out, unsigned n) {
  __shared__ float tile[32][32];
  unsigned x = threadIdx.x % 32, y = threadIdx.x / 32, top = blockIdx.x * 32;
  for (unsigned left = 0; left < n; left += 32) {
    tile[y][x] = in[(top + y) * n + left + x];
    out[(left + y) * n + top + x] = tile[x][y];
  }
}
