"""The `nca-gym` command. Each subcommand is a function whose signature and docstring give its flags and help."""

import sys
from collections.abc import Sequence

import tyro

from nca_gym.cli.demo import demo
from nca_gym.cli.evaluate import evaluate
from nca_gym.cli.play import play
from nca_gym.cli.scene import scene
from nca_gym.cli.training import rl, train
from nca_gym.errors import InputError, MissingExtraError, one_of

COMMANDS = {"demo": demo, "train": train, "evaluate": evaluate, "rl": rl, "play": play, "scene": scene}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gives one line and status 1."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if not arguments[0].startswith("-"):
            one_of("command", arguments[0], COMMANDS)
        tyro.extras.subcommand_cli_from_dict(
            COMMANDS,  # type: ignore[arg-type]
            prog="nca-gym",
            description="Goal-guided neural cellular automata as Gymnasium environments.",
            args=arguments,
            config=(tyro.conf.FlagCreatePairsOff,),
        )
    except (InputError, MissingExtraError, OSError) as error:
        print(f"nca-gym: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        hint = "; add --resume to the same command to go on" if arguments[0] in ("train", "rl") else ""
        print(f"nca-gym: stopped{hint}", file=sys.stderr)
        return 130
    return 0
