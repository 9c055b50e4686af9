"""What every command does alike: how its help looks, and what a repeated flag means."""

import inspect
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand, TyperGroup

from zslbench.errors import InputError
from zslbench.support.terminal import width_of

WIDEST_HELP = 100
SMALLEST_SECTION = 3
PLACEHOLDERS = {Path: "PATH", int: "N", float: "NUMBER", str: "NAME"}


class CommandGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args:
            print(ctx.get_help())
            raise typer.Exit(2)
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """With no blank lines between the sections, all commands fit a screen of 24 lines."""
        options = [f"[{param.opts[0]}]" for param in self.params]
        _write_head(formatter, ctx, [*options, "COMMAND", "[--help]"])
        longest = max(map(len, self.commands))
        sections = defaultdict(list)
        for name, command in self.commands.items():
            job = getattr(command, "rich_help_panel", None) or "Commands"
            sections[job].append((name.ljust(longest), command.short_help or command.help))
        for job, rows in sections.items():
            formatter.write_heading(job)
            with formatter.indentation():
                formatter.write_dl(rows)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left alone, Typer would keep only the last value of a repeated flag.

        A flag takes a list if its placeholder shows a comma, as in A,B. Its values are joined.
        """
        options = [param for param in self.params if not _is_argument(param)]
        given = self._every_value(ctx, options, args)
        rest = super().parse_args(ctx, list(args))
        for option in options:
            values = list(dict.fromkeys(given.get(option.name, ())))
            placeholder = option.metavar or ""
            if placeholder.startswith("NAME="):
                _check_one_value_each(option.opts[0], values)
            elif len(values) > 1 and not option.multiple:
                if "," not in placeholder:
                    flag = "/".join([*option.opts, *option.secondary_opts])
                    raise _repeated(flag, *values[:2])
                ctx.params[option.name] = ",".join(values)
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

    def format_help(self, ctx: Any, formatter: Any) -> None:
        params: list[Any] = self.params
        arguments = [param for param in params if _is_argument(param)]
        options = [param for param in params if not _is_argument(param)]
        usage = [self._spelling(param) for param in (*arguments, *options) if param.required]
        usage += [self._spelling(param) for param in arguments if not param.required]
        _write_head(formatter, ctx, [*usage, "[OPTIONS]"])
        sections = {"Arguments": arguments, "Options": []}
        panels = [option.rich_help_panel for option in options]
        for option, panel in zip(options, panels, strict=True):
            heading = panel if panel and panels.count(panel) >= SMALLEST_SECTION else "Options"
            sections.setdefault(heading, []).append(option)
        for heading, members in sections.items():
            if members:
                with formatter.section(heading):
                    rows = [(self._spelling(param), _explanation(param)) for param in members]
                    formatter.write_dl(rows, col_max=22)

    def _spelling(self, param: Any) -> str:
        """Such as `--seeds 0,1`, `--force` or `PHOTOS`."""
        if _is_argument(param):
            name = param.metavar or param.name.upper()
            name += "..." if param.nargs == -1 else ""
            return name if param.required else f"[{name}]"
        flags = ", ".join([*param.opts, *param.secondary_opts])
        if param.is_flag:
            return flags
        assert self.callback is not None
        annotation = inspect.signature(self.callback).parameters[param.name].annotation
        return f"{flags} {param.metavar or _placeholder(annotation)}"


def _is_argument(param: Any) -> bool:
    return param.param_type_name == "argument"


def _write_head(formatter: Any, ctx: Any, usage: list[str]) -> None:
    formatter.width = min(width_of(sys.stdout), WIDEST_HELP)
    formatter.write_usage(ctx.command_path, " ".join(usage))
    formatter.write_text(ctx.command.help or "")


def _placeholder(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if get_args(annotation):  # Annotated, a list or `| None`
        return _placeholder(get_args(annotation)[0])
    return PLACEHOLDERS[annotation]


def _explanation(param: Any) -> str:
    text = param.help or ""
    if param.required or param.default is None or isinstance(param.default, bool):
        return text
    return f"{text} Default: {param.default}.".strip()


def _check_one_value_each(flag: str, assignments: list[str]) -> None:
    values: dict[str, str] = {}
    for assignment in assignments:
        name, _, value = (part.strip() for part in assignment.partition("="))
        if values.setdefault(name, value) != value:
            raise _repeated(f"{flag} {name}", values[name], value)


def _repeated(flag: str, first: str, second: str) -> InputError:
    return InputError(f"{flag} is given twice, as {first!r} and as {second!r}. Give it once.")
