"""Every command keeps its released arguments, flags and --json keys."""

import pytest
import typer

from .snapshots import get_nested_value, load_snapshot

EXPECTED = load_snapshot("commands")


def describe_parameters(command):
    """Return the positional arguments in order, then the flags, in the notation of commands.toml."""
    arguments, flags = [], []
    for parameter in command.params:
        suffix = "..." if parameter.multiple or parameter.nargs == -1 else ""
        if parameter.required:
            suffix += "!"
        if parameter.param_type_name == "argument":
            arguments.append(f"ARGUMENT{suffix}")
        else:
            value_marker = "" if parameter.is_flag else "="
            flags += [flag + value_marker + suffix for flag in parameter.opts + parameter.secondary_opts]
    return arguments + sorted(flags)


def test_commands_have_released_arguments_and_flags(apps):
    parameters = {
        f"{program} {name}": describe_parameters(command)
        for program, app in apps.items()
        for name, command in typer.main.get_command(app).commands.items()
    }
    assert parameters == EXPECTED["parameters"]


def test_json_snapshot_covers_every_command_with_json_flag():
    commands = {command for command, parameters in EXPECTED["parameters"].items() if "--json" in parameters}
    assert commands <= EXPECTED["json_keys"].keys()


@pytest.mark.parametrize("selector", EXPECTED["json_keys"])
def test_json_output_has_released_keys(run_command, selector):
    command, *keys = selector.split("/")
    assert set(get_nested_value(run_command(command), keys)) == set(EXPECTED["json_keys"][selector])
