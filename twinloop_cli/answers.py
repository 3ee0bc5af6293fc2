"""What every command has in common: `--json`, one answer on standard output, and an exit status."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any, NamedTuple, TypeVar

import typer

from twinloop_cli.arguments import Json
from twinloop_io.output import answer

_Command = TypeVar("_Command", bound=Callable[..., Any])


class Answer(NamedTuple):
    document: dict[str, Any]
    """For `--json`."""
    text: str
    status: int = 0


class Commands(typer.Typer):
    """A command returns its `Answer`. A parameter that is a dataclass stands for its fields."""

    def __init__(self, about: str) -> None:
        super().__init__(
            help=about, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
        )

    def command(self, name: str | None = None) -> Callable[[_Command], _Command]:  # type: ignore[override]
        def add(command: _Command) -> _Command:
            typer.Typer.command(self, name)(_flattened(command))
            return command

        return add


def _flattened(command: Callable[..., Answer | None]) -> Callable[..., None]:
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{each.name: given[each.name] for each in fields(group)})
        if found := command(**{name: given[name] for name in own}):
            answer(found.document, found.text, as_json=given["as_json"])
            raise typer.Exit(found.status)

    flat = {name: each for name, each in own.items() if name not in groups}
    for group in groups.values():
        flat |= signature(group).parameters
    flat["as_json"] = Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    named = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in flat.values()]
    run.__dict__["__signature__"] = Signature(named)
    run.__annotations__ = {each.name: each.annotation for each in named}
    return run
