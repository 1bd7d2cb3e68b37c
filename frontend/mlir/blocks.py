"""Block labels. xDSL's own parser fails on `^1`, and does not point at a label that is missing or defined twice."""

from xdsl.ir import Block
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind


class BlockParser(Parser):
    def _labelled(self, name: str) -> Block:
        if name not in self.blocks:
            self.blocks[name] = Block(), None
            if Block.is_valid_name(name) and not name.startswith("bb"):  # the printer numbers the others
                self.blocks[name][0].name_hint = name
        return self.blocks[name][0]

    def parse_optional_successor(self) -> Block | None:
        if (label := self._parse_optional_token(MLIRTokenKind.CARET_IDENT)) is None:
            return None
        if (name := label.text[1:]) not in self.blocks:
            self.forward_block_references[name].append(label.span)
        return self._labelled(name)

    def _parse_block(self) -> Block:
        label = self._parse_token(MLIRTokenKind.CARET_IDENT, " in block definition")
        block = self._labelled(name := label.text[1:])
        if self.blocks[name][1] is not None:
            self.raise_error(f"the block `{label.text}` is defined twice", label.span)
        self.blocks[name] = block, label.span
        self.forward_block_references.pop(name, None)
        self._parse_optional_block_arg_list(block)
        self.parse_punctuation(":")
        self._parse_block_body(block)
        return block

    def _parse_block_body(self, block: Block) -> None:
        super()._parse_block_body(block)
        if self._current_token.kind == MLIRTokenKind.R_BRACE:
            for first, *_ in self.forward_block_references.values():
                self.raise_error(f"this region has no block `{first.text}`", first)
