#define SHARED __attribute__((shared))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256)))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup")
#define SYNC() (FENCE(__ATOMIC_RELEASE), __builtin_amdgcn_s_barrier(), FENCE(__ATOMIC_ACQUIRE))

KERNEL void transpose(float *in, float *out, int n) {
  SHARED float tile[64][4];
  int t = THREAD;
  for (int i = 0; i < n; i += 256) {
    tile[t / 4][t % 4] = in[i + t];
    SYNC();
    float column = tile[t % 64][t / 64];
    out[i + t] = column;
    SYNC();
  }
}
