"""Installed as pulumi-language-python-exec, in front of the real one, to make up for the host's age."""

import runpy
import signal
import sys
from pathlib import Path

# The engine interrupts this host's process group after a failed update, which would print a traceback.
signal.signal(signal.SIGINT, signal.SIG_DFL)
root = next(folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / "Pulumi.yaml").exists())
sys.argv[1:1] = ["--root_directory", str(root)]
runpy.run_path(f"{__file__}-upstream", run_name="__main__")
