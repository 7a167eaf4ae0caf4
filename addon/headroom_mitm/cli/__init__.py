"""The `headroom` command. A subcommand is imported only when it is run, which keeps `--help` instant."""

from importlib import import_module

import click

# Each name with its module, and its line in the help.
COMMANDS = {
    "run": ("connect", "Run a command through the proxy: headroom run -- claude"),
    "serve": ("connect", "Run the proxy until it is stopped."),
    "env": ("connect", "Print the variables that send a shell through `serve`."),
    "doctor": ("doctor", "Check the set-up, and name the fix for each fault."),
    "stats": ("stats", "Show what was saved, net, from the provider's usage figures."),
    "estimate": ("estimate", "Work out what would have been saved on your own transcripts."),
    "demo": ("demo", "Show a before and after on a small sample."),
    "compress": ("compress", "Shorten a file, or standard input, as a tool result."),
    "show": ("show", "Print the original behind a marker."),
    "pause": ("pause", "Make no new edits, but keep replaying the earlier ones."),
    "resume": ("resume", "Make new edits again."),
    "purge": ("purge", "Delete originals and usage from the store."),
    "learn": ("learn", "Be gentler with results that the model keeps asking back."),
    "memory": ("memory", "Manage the notes that agents share in a project."),
}


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[cmd_name][0]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="headroom-mitm")
def main() -> None:
    """Shorten coding agents' tool output without disturbing the provider's prompt cache."""
