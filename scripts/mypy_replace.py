"""A mypy plugin that checks `value.replace(field=...)` against the value's fields, as mypy does for dataclasses."""

from collections.abc import Callable

from mypy.expandtype import expand_type_by_instance
from mypy.nodes import ARG_NAMED_OPT, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type

VALUE = "seatrial.values.Value"


class ReplacePlugin(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], CallableType] | None:
        return _signature if fullname.endswith(".replace") else None


def _signature(context: MethodSigContext) -> CallableType:
    owner = get_proper_type(context.type)
    if isinstance(owner, TypeVarType):
        owner = get_proper_type(owner.upper_bound)
    if not isinstance(owner, Instance) or not owner.type.has_base(VALUE):
        return context.default_signature
    fields: dict[str, Type] = {}
    for base in reversed(owner.type.mro):
        if base.has_base(VALUE):
            for name, symbol in base.names.items():
                field = symbol.node
                if isinstance(field, Var) and field.type and not field.is_classvar and not name.startswith("_"):
                    fields[name] = expand_type_by_instance(field.type, owner)
    return context.default_signature.copy_modified(
        arg_names=list(fields), arg_types=list(fields.values()), arg_kinds=[ARG_NAMED_OPT] * len(fields)
    )


def plugin(version: str) -> type[Plugin]:
    return ReplacePlugin
