"""The `headroom` command. A subcommand is imported only when it is run, which keeps `--help` instant."""

from importlib import import_module

import click

# Each command has a module of its own name. This is its line in the help.
COMMANDS = {
    "advise": "Find what your clients' own settings cost, and put it right.",
    "run": "Run a command through the proxy: headroom run -- claude",
    "install": "Start the proxy at login, and point Claude Code and Codex at it.",
    "uninstall": "Take back all that `install` did.",
    "status": "Show the proxies that are running, and what points at them.",
    "stop": "Stop the proxies.",
    "serve": "Run a proxy in the foreground.",
    "gateway": "Serve a team: one base URL, with each user's data kept apart.",
    "user": "Add, list and revoke the users of a gateway.",
    "env": "Print the variables that send a shell through a running proxy.",
    "addon": "Print the script for `mitmdump -s headroom_addon.py`.",
    "config": "Show each option's value, and where it was set.",
    "doctor": "Check the set-up, and name the fix for each fault.",
    "stats": "Show what was saved, net, from the provider's usage figures.",
    "estimate": "Work out what would have been saved on your own transcripts.",
    "audit": "Show all that the model saw in a changed form.",
    "trial": "Hold out some sessions, to see what Headroom changes.",
    "demo": "Show a before and after on a small sample.",
    "compress": "Shorten a file, or standard input, as a tool result.",
    "show": "Print the original behind a marker.",
    "pause": "Make no new edits, but keep replaying the earlier ones.",
    "resume": "Make new edits again.",
    "purge": "Delete originals, and what else you name, from the store.",
    "learn": "Be gentler with results that the model keeps asking back.",
    "memory": "Manage the notes that agents share in a project.",
}


class _LazyGroup(click.Group):
    """A group that lists its commands without importing them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="headroom-mitm")
def main() -> None:
    """Shorten coding agents' tool output without disturbing the provider's prompt cache."""
