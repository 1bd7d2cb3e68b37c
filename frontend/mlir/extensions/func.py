"""`func.call`, whose callee the verifier finds in a table: xDSL searches the module for each call."""

from xdsl.dialects import func
from xdsl.dialects.builtin import FlatSymbolRefAttrConstr
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, var_operand_def, var_result_def


@irdl_op_definition
class CallOp(IRDLOperation):
    name = "func.call"
    arguments = var_operand_def()
    callee = prop_def(FlatSymbolRefAttrConstr)
    outputs = var_result_def()
    assembly_format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $outputs)"

    @property
    def callee_name(self) -> str:
        return self.callee.root_reference.data


Func = Dialect("func", [func.FuncOp, func.ReturnOp, CallOp])
