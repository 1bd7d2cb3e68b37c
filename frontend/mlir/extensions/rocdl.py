"""`#rocdl.target`, which names the processor that a module is for."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DictionaryAttr, StringAttr
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

_DEFAULTS = {"triple": "amdgcn-amd-amdhsa", "chip": "gfx900", "features": "", "abi": "600"}  # MLIR prints none of them
_KEYS = (*_DEFAULTS, "O", "flags", "link")


@irdl_attr_definition
class TargetAttr(ParametrizedAttribute):
    name = "rocdl.target"
    stated: DictionaryAttr

    def text(self, key: str) -> str:
        value = self.stated.data.get(key)
        return value.data if isinstance(value, StringAttr) else _DEFAULTS[key]

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        stated: dict[str, Attribute] = {}

        def entry() -> None:
            start, key = parser.pos, parser.parse_identifier()
            if key in stated or key not in _KEYS:
                problem = f"has `{key}` twice" if key in stated else f"has no `{key}`, only {', '.join(_KEYS)}"
                parser.raise_error(f"`#{cls.name}` {problem}", start, start + len(key))
            parser.parse_punctuation("=")
            stated[key] = StringAttr(parser.parse_str_literal()) if key in _DEFAULTS else parser.parse_attribute()

        parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, entry)
        return [DictionaryAttr(stated)]

    def print_parameters(self, printer: Printer) -> None:
        def entry(key: str) -> None:
            printer.print_string(f"{key} = ")
            value = self.stated.data[key]
            printer.print_string(str(value).removesuffix(" : i64"))  # `O` takes no type

        if self.stated.data:
            with printer.in_angle_brackets():
                printer.print_list(self.stated.data, entry)
