"""A `device` for loomlog's launchers, on AMD's HIP Python. It has not been run on a GPU, only against a mock of `hip`.

As a script, it multiplies two matrices. Build for the `--target` of your GPU:

    loomlog build examples/kernels.c --graph matmul --offload --target gfx942 -o matmul.hsaco --launcher matmul.py
    python examples/hip/device.py matmul.hsaco matmul.py
"""

import ctypes
import runpy
import sys
from pathlib import Path

import numpy as np
from hip import hip

WORDS = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}


def checked(answer):
    """Each function of `hip` returns its status, and then its result, if it has one."""
    status, *results = answer
    if status != hip.hipError_t.hipSuccess:
        raise RuntimeError(f"HIP failed: {status}")
    return results[0] if results else None


def parameter(argument):
    """HIP Python takes pointers, and scalars of `ctypes`. That has no `float16`, so a scalar goes as its bits."""
    if isinstance(argument, np.generic):
        return WORDS[argument.nbytes].from_buffer_copy(argument.tobytes())
    return argument


class HipDevice:
    """Its pointers are what `hipMalloc` gives. They last until the end of its `with`."""

    def __init__(self, code_object):
        self._module = checked(hip.hipModuleLoadData(code_object))
        self._kernels, self._pointers = {}, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pointer in self._pointers:
            checked(hip.hipFree(pointer))
        checked(hip.hipModuleUnload(self._module))

    def allocate(self, size):
        self._pointers.append(checked(hip.hipMalloc(max(size, 1))))
        return self._pointers[-1]

    def launch(self, name, groups, block, arguments):
        """On the default stream, where each kernel and copy waits for the one before."""
        if name not in self._kernels:
            self._kernels[name] = checked(hip.hipModuleGetFunction(self._module, name.encode()))
        options = {"sharedMemBytes": 0, "stream": None, "kernelParams": None, "extra": tuple(map(parameter, arguments))}
        checked(hip.hipModuleLaunchKernel(self._kernels[name], *groups, *block, **options))

    def upload(self, array):
        pointer, array = self.allocate(array.nbytes), np.ascontiguousarray(array)
        checked(hip.hipMemcpy(pointer, array, array.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
        return pointer

    def download(self, pointer, shape, dtype):
        array = np.empty(shape, dtype)
        checked(hip.hipMemcpy(array, pointer, array.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
        return array


def main(code_object, launcher, n=100):
    launch = runpy.run_path(launcher)["launch"]
    a, b = np.random.default_rng(0).random((2, n, n), np.float32)
    with HipDevice(Path(code_object).read_bytes()) as device:
        c = device.allocate(a.nbytes)
        launch(device, np.int32(n), device.upload(a), device.upload(b), c)
        product = device.download(c, (n, n), np.float32)
    np.testing.assert_allclose(product, a @ b, rtol=1e-4)
    print("the product equals NumPy's")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
