"""The functors that code calls by number, through `runtime/functors.py`."""

from loomlog.datalog.types import Types

BUILT_IN = {
    "match": (("symbol", "symbol"), "number"),
    "to_number": (("symbol",), "number"),
    "to_unsigned": (("symbol",), "unsigned"),
    "to_float": (("symbol",), "float"),
}


def hosted_names(types: Types) -> list[str]:
    return [*BUILT_IN, *types.functors]
