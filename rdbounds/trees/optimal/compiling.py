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


@numba.extending.intrinsic
def add_moments(
    typing: Any, out: Any, i: Any, first: Any, j: Any, second: Any, k: Any, sign: Any
) -> Any:
    """Set `out[i] = first[j] + sign * second[k]`, for contiguous arrays with four columns.

    Most of the search's time goes here, and numba would not use one vector instruction by itself.
    """
    signature = numba.void(out, numba.intp, first, numba.intp, second, numba.intp, numba.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4)

        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            start = builder.bitcast(array.data, vector.as_pointer())
            return builder.gep(start, [arguments[place + 1]])

        signs = ir.Constant(vector, None)
        for lane in range(4):
            signs = builder.insert_element(signs, arguments[6], ir.IntType(32)(lane))
        change = builder.fmul(signs, builder.load(address(4), align=8))
        total = builder.fadd(builder.load(address(2), align=8), change)
        builder.store(total, address(0), align=8)

    return signature, generate
