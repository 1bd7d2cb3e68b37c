// As much of HIP as the example needs, so that clang compiles it without ROCm. With hipcc, include hip_runtime.h.
struct Index { unsigned x, y; };

#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(size) __attribute__((amdgpu_flat_work_group_size(1, size)))
#define threadIdx (Index{__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y()})
#define blockIdx (Index{__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y()})
#define __syncthreads() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
                         __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
