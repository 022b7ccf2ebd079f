"""Picks the fastest kernel that this machine can run, and loads no other."""

import ctypes

from gpu.quantize.kernels import compiled_kernel
from gpu.quantize.kernels.contract import Kernel
from gpu.quantize.kernels.vectors import can_compile


def cpu_kernel() -> Kernel:
    if can_compile():
        return Kernel("the CPU", compiled_kernel.quantize, compiled_kernel.check_finite)
    from gpu.quantize.kernels import numpy_kernel

    device = "the CPU, with numpy, because this system forbids compiling at run time"
    return Kernel(device, numpy_kernel.quantize, numpy_kernel.check_finite)


def best_kernel() -> Kernel:
    kernel = cpu_kernel()
    if _has_cuda_driver():
        from gpu.quantize.kernels import torch_kernel

        if device := torch_kernel.cuda_device():
            return kernel._replace(device=device, quantize=torch_kernel.quantize)
    return kernel


def _has_cuda_driver() -> bool:
    # Asked of the driver, because loading torch takes as long as quantizing a small model.
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
