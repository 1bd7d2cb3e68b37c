"""What a memory op promises about atomicity, order and volatility."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from loomlog.dialect.syntax import parse_choice

ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
GRANULARITIES = WHOLE_PAYLOAD, PER_LANE = ("whole_payload", "per_lane")
UPDATE_KINDS = (
    *("xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin"),
    *("uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"),
    *("fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum", "fmaximumnum", "fminimumnum"),
)
_SCOPE_KINDS = ("system", "single_thread", "target")
AMDGPU = "amdgpu"  # the one namespace of target scopes that is resolved; its keys are LLVM's names
_AMDGPU_SCOPES = ("singlethread", "wavefront", "workgroup", "cluster", "agent")
AMDGPU_KEYS = (*_AMDGPU_SCOPES, "one-as", *(f"{scope}-one-as" for scope in _AMDGPU_SCOPES))


class SyncScope(NamedTuple):
    kind: str
    names: tuple[str, ...] = ()  # a target's namespace and key

    @staticmethod
    def from_llvm(name: str) -> "SyncScope":
        neutral = {"": "system", "singlethread": "single_thread"}
        return SyncScope(neutral[name]) if name in neutral else SyncScope("target", (AMDGPU, name))

    @property
    def llvm_name(self) -> str:
        return self.names[-1] if self.names else "singlethread" if self.kind == "single_thread" else ""

    @property
    def is_resolved(self) -> bool:
        return not self.names or (self.names[0] == AMDGPU and self.names[1] in AMDGPU_KEYS)

    def __str__(self) -> str:
        return f"<{', '.join([self.kind, *(str(StringAttr(name)) for name in self.names)])}>"


@dataclass(frozen=True)
class Contract:
    """All five attributes say part of this. The default is a plain access."""

    ordering: str | None = None
    failure_ordering: str | None = None
    scope: SyncScope | None = None
    alignment: int | None = None
    granularity: str | None = None
    volatile: bool = False
    weak: bool = False
    kind: str | None = None

    @property
    def orderings(self) -> list[str]:
        return [ordering for ordering in (self.ordering, self.failure_ordering) if ordering]


def _parse_scope(parser: AttrParser) -> SyncScope:
    position, names = parser.pos, []
    with parser.in_angle_brackets():
        kind = _SCOPE_KINDS[parse_choice(parser, _SCOPE_KINDS)]
        while parser.parse_optional_punctuation(","):
            names.append(parser.parse_str_literal())
    if (len(names) != 2 or not all(names)) if kind == "target" else names:
        problem = "requires" if kind == "target" else "must not carry"
        message = f"'{kind}' synchronization scope {problem} a target namespace and key"
        parser.raise_error(f"failed to parse 'sync_scope': {message}", position)
    return SyncScope(kind, tuple(names))


class _Key(NamedTuple):
    field: str
    parse: Callable[[AttrParser], Any]
    required: bool = True


def _word(field: str, words: tuple[str, ...], required: bool = True) -> _Key:
    return _Key(field, lambda parser: words[parse_choice(parser, words)], required)


_ORDERING = _word("ordering", ORDERINGS)
_SCOPE = {"sync_scope": _Key("scope", _parse_scope)}
_PLACEMENT = {
    **_SCOPE,
    "source_alignment_bytes": _Key("alignment", lambda parser: parser.parse_integer(allow_boolean=False)),
    "vector_granularity": _word("granularity", GRANULARITIES, required=False),
}
_VOLATILE = _Key("volatile", AttrParser.parse_boolean, required=False)


class ContractAttr(Data[Contract]):
    KEYS: ClassVar[Mapping[str, _Key]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Contract:
        start, fields = parser.pos, dict[str, Any]()

        def entry() -> None:
            position, name = parser.pos, list(cls.KEYS)[parse_choice(parser, list(cls.KEYS))]
            if cls.KEYS[name].field in fields:
                parser.raise_error(f"'{name}' is given twice", position)
            parser.parse_punctuation("=")
            fields[cls.KEYS[name].field] = cls.KEYS[name].parse(parser)

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry)
        for name, key in cls.KEYS.items():
            if key.required and key.field not in fields:
                older = ": without it this is older syntax, so add `source_alignment_bytes = N`"
                parser.raise_error(f"missing required parameter '{name}'{older * (key.field == 'alignment')}", start)
        contract: Contract = replace(fields.pop("access", Contract()), **fields)
        if problem := cls.problem(contract):
            parser.raise_error(problem, start)
        return contract

    @classmethod
    def problem(cls, contract: Contract) -> str | None:
        if contract.alignment is not None and (contract.alignment < 1 or contract.alignment.bit_count() != 1):
            return "source alignment must be a nonzero power of two"
        return None

    @classmethod
    def text(cls, contract: Contract) -> str:
        values = {name: getattr(contract, key.field) for name, key in cls.KEYS.items()}
        shown = {name: value for name, value in values.items() if value or cls.KEYS[name].required}
        texts = {name: str(value).lower() if isinstance(value, bool) else value for name, value in shown.items()}
        return f"<{', '.join(f'{name} = {text}' for name, text in texts.items())}>"

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.text(self.data))


@irdl_attr_definition
class PlainAccessAttr(ContractAttr):
    name = "dataflow.plain_access"
    KEYS: ClassVar = {"is_volatile": _VOLATILE._replace(required=True)}


@irdl_attr_definition
class AtomicAccessAttr(ContractAttr):
    name = "dataflow.atomic_access"
    KEYS: ClassVar = {"ordering": _ORDERING, **_PLACEMENT, "is_volatile": _VOLATILE}


@irdl_attr_definition
class UpdateContractAttr(ContractAttr):
    name = "dataflow.rmw_contract"
    KEYS: ClassVar = {"kind": _word("kind", UPDATE_KINDS), "access": _Key("access", AtomicAccessAttr.parse_parameter)}

    @classmethod
    def text(cls, contract: Contract) -> str:
        return f"<kind = {contract.kind}, access = {AtomicAccessAttr.text(contract)}>"


@irdl_attr_definition
class ExchangeContractAttr(ContractAttr):
    name = "dataflow.cmpxchg_contract"
    KEYS: ClassVar = {
        "success_ordering": _ORDERING,
        "failure_ordering": _word("failure_ordering", ORDERINGS),
        **_PLACEMENT,
        "weak": _VOLATILE._replace(field="weak"),
        "is_volatile": _VOLATILE,
    }

    @classmethod
    def problem(cls, contract: Contract) -> str | None:
        if "unordered" in contract.orderings:
            return "compare-exchange orderings must not be 'unordered'"
        if contract.failure_ordering in ("release", "acq_rel"):
            return "compare-exchange failure ordering must not be 'release' or 'acq_rel'"
        return super().problem(contract)


@irdl_attr_definition
class FenceContractAttr(ContractAttr):
    name = "dataflow.fence_contract"
    KEYS: ClassVar = {"ordering": _ORDERING, **_SCOPE}

    @classmethod
    def problem(cls, contract: Contract) -> str | None:
        if contract.ordering in ("unordered", "monotonic"):
            return "fence ordering must be 'acquire', 'release', 'acq_rel', or 'seq_cst'"
        return None


@irdl_attr_definition
class SyncScopeAttr(Data[SyncScope]):
    name = "dataflow.sync_scope"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> SyncScope:
        return _parse_scope(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(str(self.data))
