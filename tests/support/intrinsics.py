"""Every intrinsic of LLVM 22 with its function attributes, from the library that LLVM's own tools use."""

import ctypes
import re
import shutil
from ctypes import c_char_p, c_size_t, c_uint, c_void_p
from functools import cache

from support.needs import tool

_WHOLE_FUNCTION = 2**32 - 1


@cache
def intrinsic_attributes():
    """The C API gives them only for a valid signature, so three functions of the C++ one are called."""
    tool("opt-22", "--version")
    library = ctypes.CDLL(re.search(r"=> (\S*libLLVM\S*)", tool("ldd", shutil.which("opt-22")).decode())[1])

    def function(name, result, *parameters):
        return ctypes.CFUNCTYPE(result, *parameters)((name, library))

    attributes_of = function("_ZN4llvm9Intrinsic15getFnAttributesERNS_11LLVMContextEj", c_void_p, c_void_p, c_uint)
    bounds = [function(f"_ZNK4llvm12AttributeSet{end}Ev", c_void_p, c_void_p) for end in ("5begin", "3end")]
    name_of = function("LLVMIntrinsicGetName", c_char_p, c_uint, c_void_p)
    add_function = function("LLVMAddFunction", c_void_p, c_void_p, c_char_p, c_void_p)
    add_attribute = function("LLVMAddAttributeAtIndex", None, c_void_p, c_uint, c_void_p)
    context = function("LLVMContextCreate", c_void_p)()
    module = function("LLVMModuleCreateWithNameInContext", c_void_p, c_char_p, c_void_p)(b"", context)
    void = function("LLVMVoidTypeInContext", c_void_p, c_void_p)(context)
    type = function("LLVMFunctionType", c_void_p, c_void_p, c_void_p, c_uint, c_uint)(void, None, 0, 0)
    last = b"llvm.xcore.zext"  # they are sorted by target and name
    for number in range(1, function("LLVMLookupIntrinsicID", c_uint, c_char_p, c_size_t)(last, len(last)) + 1):
        declared = add_function(module, b"like." + name_of(number, ctypes.byref(c_size_t())), type)
        attributes = c_void_p(attributes_of(context, number))
        for address in range(*(bound(ctypes.byref(attributes)) or 0 for bound in bounds), ctypes.sizeof(c_void_p)):
            add_attribute(declared, _WHOLE_FUNCTION, c_void_p.from_address(address))
    printed = function("LLVMPrintModuleToString", c_char_p, c_void_p)(module).decode()
    found = re.findall(r"^(?:; Function Attrs: (.*)\n)?declare void @like\.([\w.]+)", printed, re.MULTILINE)
    return {name: set(re.findall(r"\w+(?:\(.*?\))?", attributes)) for attributes, name in found}
