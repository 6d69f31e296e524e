"""How the search's inner loops are compiled.

Numba renews a cached function only when that function's own file changes. After editing a kernel
that another file calls, delete this folder's `__pycache__`.
"""

from typing import Any

from rdbounds._core import require

numba = require("numba", "lab")
ir = require("llvmlite.ir", "lab")

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def entry_point(function: Any) -> Any:
    """Compile a function that Python calls, and keep it on disk if there is anywhere to write."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def allocating_kernel(function: Any) -> Any:
    """Compile a function that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Any) -> Any:
    """The same for one that makes no array, and so need not count references to arrays."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: Any) -> Any:
    """The same for one that is called so often that copying its records would cost too much."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)


@numba.extending.intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Tell the processor that `array.flat[index]` of a contiguous array will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = numba.core.cgutils.get_or_insert_function(
            builder.module, kind, "llvm.prefetch.p0"
        )
        reading = number(0)
        nearest_cache = number(3)
        data_cache = number(1)
        builder.call(function, [address, reading, nearest_cache, data_cache])

    return numba.void(array, numba.intp), generate


@numba.extending.intrinsic
def add_to_bin(typing: Any, histogram: Any, number: Any, moments: Any) -> Any:
    """Add a tuple of four moments to `histogram[number]`, in a contiguous array.

    Much of the search's time goes here, and numba would not use one vector instruction by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4)
        change = ir.Constant(vector, None)
        for lane in range(4):
            moment = builder.extract_value(arguments[2], lane)
            change = builder.insert_element(change, moment, ir.IntType(32)(lane))
        array = context.make_array(histogram)(context, builder, arguments[0])
        address = builder.gep(builder.bitcast(array.data, vector.as_pointer()), [arguments[1]])
        builder.store(builder.fadd(builder.load(address, align=8), change), address, align=8)

    return numba.void(histogram, numba.intp, moments), generate
