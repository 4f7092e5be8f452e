"""Runs a hand-written OpenCL kernel, through the system's loader."""

import ctypes
import ctypes.util
from array import array
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p, sizeof

from .measure import Failure

DEVICE_TYPE, DEVICE_NAME, TYPE_CPU, TYPE_ALL, WRITE_ONLY = 0x1000, 0x102B, 2, 0xFFFFFFFF, 2
BUILD_OPTIONS = b"-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt"
GROUP = 64
MOST_DEVICES = 64


class Program:
    """A source built for one device, numbered as `cmmc devices` does. What it holds is freed when the process ends."""

    def __init__(self, source: str, number: int) -> None:
        library = ctypes.util.find_library("OpenCL")
        if library is None:
            raise Failure("OpenCL is not installed")
        self._library = ctypes.CDLL(library)
        devices = self._devices()
        if not 0 <= number < len(devices):
            raise Failure(f"there is no OpenCL device {number}")
        device = devices[number]
        name, kind = ctypes.create_string_buffer(1024), c_uint64()
        self._call("clGetDeviceInfo", device, DEVICE_NAME, c_size_t(sizeof(name)), name, None)
        self._call("clGetDeviceInfo", device, DEVICE_TYPE, c_size_t(sizeof(kind)), byref(kind), None)
        self.device_name = name.value.decode().strip()
        self.on_cpu = bool(kind.value & TYPE_CPU)
        self._context = self._create("clCreateContext", None, 1, byref(device), None, None)
        self._queue = self._create("clCreateCommandQueue", self._context, device, c_uint64(0))
        text = c_char_p(source.encode())
        self._program = self._create("clCreateProgramWithSource", self._context, 1, byref(text), None)
        self._call("clBuildProgram", self._program, 1, byref(device), BUILD_OPTIONS, None, None)

    def launcher(self, name: str, count: int, size: int) -> Callable[[], "array[float]"]:
        """A function that runs `name(results, count, size)` on `count` work items, and reads their results."""
        results = array("f", [0]) * count
        length = c_size_t(count * results.itemsize)
        kernel = self._create("clCreateKernel", self._program, name.encode())
        buffer = self._create("clCreateBuffer", self._context, c_uint64(WRITE_ONLY), length, None)
        for index, value in enumerate((buffer, c_int32(count), c_int32(size))):
            self._call("clSetKernelArg", kernel, index, c_size_t(sizeof(value)), byref(value))
        items, group = c_size_t(-(-count // GROUP) * GROUP), c_size_t(GROUP)

        def launch() -> "array[float]":
            no_events = (0, None, None)
            self._call("clEnqueueNDRangeKernel", self._queue, kernel, 1, None, byref(items), byref(group), *no_events)
            address = c_void_p(results.buffer_info()[0])
            self._call("clEnqueueReadBuffer", self._queue, buffer, 1, c_size_t(0), length, address, *no_events)
            return results

        return launch

    def _devices(self) -> list[c_void_p]:
        platforms, count = (c_void_p * MOST_DEVICES)(), c_uint32()
        self._call("clGetPlatformIDs", MOST_DEVICES, platforms, byref(count))
        devices: list[c_void_p] = []
        for platform in map(c_void_p, platforms[: count.value]):
            found = (c_void_p * MOST_DEVICES)()
            if self._library.clGetDeviceIDs(platform, c_uint64(TYPE_ALL), MOST_DEVICES, found, byref(count)) == 0:
                devices += map(c_void_p, found[: count.value])
        return devices

    def _call(self, name: str, *arguments: object) -> None:
        if status := self._library[name](*arguments):
            raise Failure(f"{name} gives the OpenCL error {status}")

    def _create(self, name: str, *arguments: object) -> c_void_p:
        function, status = self._library[name], c_int32()
        function.restype = c_void_p
        handle = c_void_p(function(*arguments, byref(status)))
        if status.value:
            raise Failure(f"{name} gives the OpenCL error {status.value}")
        return handle
