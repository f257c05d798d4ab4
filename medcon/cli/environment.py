"""The commands that prepare and inspect the machine."""

import sys

from medcon.cli.parsing import Commands, Options, add_command, positive


def add_commands(commands: Commands) -> None:
    add = add_command(commands, ui).add_argument
    add("--output", required=True, metavar="DIR", help="an output folder with trained models")
    add("--port", type=positive, default=5000, help="default: %(default)s")

    add = add_command(commands, setup).add_argument
    add("--horovod", action="store_true", help="build Horovod, for several workers (5 minutes)")
    add("--s3", action="store_true", help="install the client for s3:// paths")
    add("--procedure-gem", metavar="FILE", help="CMS's ICD-9 to ICD-10-PCS mapping, file or zip")

    add_command(commands, doctor)


def ui(options: Options) -> None:
    """serve MLflow's UI for an output folder, on this machine only"""
    from medcon.storage import locate
    from medcon.tracking.ui import serve

    serve(locate(options.output), options.port)


def setup(options: Options) -> None:
    """prepare this Python environment, once"""
    from medcon.environment.setup import set_up

    set_up(options.horovod, options.s3, options.procedure_gem)


def doctor(options: Options) -> None:
    """check Java, the jars, Horovod and the GPU, and say how to mend each"""
    from medcon.environment.doctor import State, examine

    findings = examine()
    for subject, finding in findings.items():
        print(f"{finding.state:<7} {subject:<14} {finding.text}")
    if any(finding.state is State.BROKEN for finding in findings.values()):
        sys.exit(1)
