"""`dense_resource`: dense attributes whose bytes stand apart, in the `{-# dialect_resources .. #-}` after the ops."""

import re
from binascii import a2b_hex
from collections.abc import Mapping
from math import prod
from typing import Any

from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from loomlog.diagnostics import counted
from loomlog.frontend.mlir.literals import Blob, DenseAttr, LiteralParser, element_size

_SECTION = re.compile(r'"(?>[^"\\\n]++|\\.)*+"?|//[^\n]*+|(\{-#)')  # it cannot start in a string or a comment
_ELIDED = "__elided__"
_HEADER = 4  # bytes, which give the alignment


def section_of(blobs: Mapping[str, Blob]) -> str:
    entries = ",\n".join(f'      {name}: "0x{(blob.header + blob).hex().upper()}"' for name, blob in blobs.items())
    return f"\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n" if blobs else ""


class ResourceParser(LiteralParser):
    """It reads ahead to the blobs when the first is named, and decodes only those that are."""

    start: int  # of the piece of the file that is being read
    _strings: dict[str, Span[Any]] | None = None
    _blobs: dict[str, Blob]

    def _parse_builtin_dense_resource_attr(self) -> Any:
        return self.parse_dense_resource(None)

    def parse_dense_resource(self, type: Any) -> DenseAttr:
        """What follows the keyword. That includes the type, unless it is given."""
        with self.in_angle_brackets():
            place, key = self._current_token.span, self.parse_identifier_or_str_literal()
        if type is None:
            self.parse_punctuation(":", " in dense_resource attribute")
            type = LiteralParser._parse_dense_literal_type(self)
        blob, wanted = self._blob(key, place), prod(type.get_shape()) * element_size(type)
        if len(blob) != wanted:
            problem = f"the resource `{key}` has {counted(len(blob), 'byte')}, but a '{type}' takes {wanted}"
            self.raise_error(problem, place)
        return DenseAttr.of_bytes(type, blob)

    def _blob(self, key: str, place: Span[Any]) -> Blob:
        if self._strings is None:
            self._strings, self._blobs = self._read_ahead(), {}
        if key not in self._strings:
            problem = "these elements were elided" if key == _ELIDED else f"this file has no resource `{key}`"
            self.raise_error(
                f"{problem}: print it again, with no `--mlir-elide-..` flag and with its `{{-# .. #-}}`", place
            )
        if key not in self._blobs:
            self._blobs[key] = self._decoded(key, place.text, self._strings[key])
        return self._blobs[key]

    def _decoded(self, key: str, name: str, string: Span[Any]) -> Blob:
        start, text = Span(string.start, string.start + 1, string.input), string.input.content
        try:
            data = a2b_hex(text[string.start + 3 : string.end - 1]) if text.startswith('"0x', string.start) else b""
        except ValueError:
            data = b""
        if len(data) < _HEADER or int.from_bytes(data[:_HEADER], "little").bit_count() > 1:
            form = "`0x` and pairs of hexadecimal digits, of which the first four are an alignment"
            self.raise_error(f"the resource `{key}` is damaged: expected {form}", start)
        blob = Blob(memoryview(data)[_HEADER:])
        blob.name, blob.header = name, data[:_HEADER]
        return blob

    def _read_ahead(self) -> dict[str, Span[Any]]:
        strings, back = dict[str, Span[Any]](), self.pos
        for found in _SECTION.finditer(self.lexer.input.content, self.start):
            if found[1]:
                self._resume_from(found.end())
                self._entries((), strings)
        self._resume_from(back)
        return strings

    def _entries(self, path: tuple[str, ...], strings: dict[str, Span[Any]]) -> None:
        """`key: value` or `key: { .. }`, with commas between, and then the closing bracket."""
        closing = MLIRTokenKind.R_BRACE if path else MLIRTokenKind.FILE_METADATA_END
        while not self._parse_optional_token(closing):
            place, key = self._current_token.span, self.parse_identifier_or_str_literal()
            self.parse_punctuation(":")
            if self.parse_optional_punctuation("{"):
                self._entries((*path, key), strings)
            else:
                value = self._consume_token().span
                if path == ("dialect_resources", "builtin") and strings.setdefault(key, value) is not value:
                    self.raise_error(f"the resource `{key}` is given twice", place)
            self.parse_optional_punctuation(",")
