"""Left alone, Typer would drop a repeated flag's first value, and show `<bool>` after a switch."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

from zslbench.errors import InputError


class CommandGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A flag takes a list if its placeholder shows a comma, as in A,B. Its parts are joined."""
        options = [param for param in self.params if param.param_type_name == "option"]
        given = self._every_value(ctx, options, args)
        rest = super().parse_args(ctx, list(args))
        for option in options:
            values = list(dict.fromkeys(given.get(option.name, ())))
            placeholder = option.metavar or ""
            if placeholder.startswith("NAME="):
                for assignment in values:
                    name, _, value = (part.strip() for part in assignment.partition("="))
                    _check_once(ctx, f"{option.opts[0]} {name}", value)
            elif values and "," in placeholder and not option.multiple:
                ctx.params[option.name] = ",".join(values)
            elif not option.multiple:
                for value in values:
                    _check_once(ctx, "/".join([*option.opts, *option.secondary_opts]), value)
        return rest

    def _every_value(self, ctx: Any, options: list[Any], args: list[str]) -> dict[Any, Any]:
        parser = self.make_parser(ctx)
        for option in options:
            collect = {"obj": option, "dest": option.name}
            if option.is_flag:
                for name in (*option.opts, *option.secondary_opts):
                    parser.add_option(opts=[name], action="append_const", const=name, **collect)
            else:
                parser.add_option(opts=option.opts, action="append", **collect)
        values, *_ = parser.parse_args(list(args))
        return values


def _with_bare_switches(params: list[Any]) -> list[Any]:
    for param in params:
        if getattr(param, "is_flag", False):
            param.metavar = ""
    return params


def _check_once(ctx: Any, flag: str, value: str) -> None:
    first = ctx.meta.setdefault(flag, value)
    if first != value:
        raise InputError(f"{flag} is given twice, as {first!r} and as {value!r}. Give it once.")
