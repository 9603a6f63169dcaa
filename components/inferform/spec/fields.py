"""What the declared types say about a path into a declaration."""

from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from inferform.spec.base import Spec, Wired
from inferform.spec.places import Path
from inferform.spec.secret import Secret


@dataclass(frozen=True)
class Slot:
    owner: type[Spec] | None
    """The block that the path's last part is, or should be, a field of."""
    field: FieldInfo | None
    kinds: tuple[Any, ...]
    """The types that the value may have. None at all, if the path names no field."""

    @property
    def block(self) -> type[Spec] | None:
        return next((kind for kind in self.kinds if isinstance(kind, type) and issubclass(kind, Spec)), None)

    @property
    def takes_secret(self) -> bool:
        block = self.block
        if block and block.short_form and slot_at(block, block.short_form[:1]).takes_secret:
            return True
        return Wired in self.kinds or Secret in self.kinds


def fields_of(block: type[Spec]) -> dict[str, FieldInfo]:
    """By their names in stack files."""
    return {field.alias or name: field for name, field in block.model_fields.items()}


def kinds_of(annotation: Any) -> tuple[Any, ...]:
    if annotation == Wired:
        return (Wired,)
    if get_origin(annotation) is Annotated:
        return kinds_of(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return tuple(kind for member in get_args(annotation) if member is not NoneType for kind in kinds_of(member))
    return (annotation,)


def field_kinds(field: FieldInfo) -> tuple[Any, ...]:
    # Pydantic moves a field's own `Annotated` extras aside, which leaves `Wired` as `Any`.
    return (Wired,) if field.annotation is Any else kinds_of(field.annotation)


def slot_at(root: type[Spec], path: Path) -> Slot:
    slot = Slot(None, None, (root,))
    for part in path:
        collection = next((kind for kind in slot.kinds if get_origin(kind) in (dict, list, tuple)), None)
        if block := slot.block:
            field = block.model_fields.get(str(part)) or fields_of(block).get(str(part))
            slot = Slot(block, field, field_kinds(field) if field else ())
        elif collection:
            slot = Slot(None, None, kinds_of(get_args(collection)[get_origin(collection) is dict]))
        else:
            slot = Slot(None, None, tuple(kind for kind in slot.kinds if kind in (Wired, Any)))
    return slot
