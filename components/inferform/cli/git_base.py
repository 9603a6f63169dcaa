"""A stack's plan as of another commit."""

import os
import subprocess
import tempfile
from pathlib import Path

from inferform.cli.project import Project, load
from inferform.errors import UnavailableError
from inferform.plan.stack import StackPlan
from inferform.spec.stack import Stack


def plan_at(ref: str, project: Project, models_dir: Path | None) -> StackPlan:
    """Empty if the stack was not there yet. The work tree and the index are left alone."""
    root = project.pulumi.root.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "tree")

        def git(*arguments: str, folder: Path = root, given: str | None = None) -> str:
            environment = {**os.environ, "GIT_INDEX_FILE": str(Path(scratch, "index"))}
            done = subprocess.run(
                ["git", *arguments], cwd=folder, env=environment, input=given, capture_output=True, encoding="utf-8"
            )
            if done.returncode:
                fix = "name a commit that is here; in CI, fetch it first, as with `fetch-depth: 0`"
                raise UnavailableError.of("git", f"cannot read {ref}: {done.stderr.strip().splitlines()[-1]}", fix)
            return done.stdout

        top = Path(git("rev-parse", "--show-toplevel").strip()).resolve()
        git("read-tree", git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}").strip())
        # A stack can extend files outside its project, and a program import from there.
        inside = root.relative_to(top)
        names = git("ls-files", "-z", "--", f":(literal){inside}", "*.yaml", "*.yml", "*.py", folder=top)
        git("checkout-index", "-z", "--stdin", f"--prefix={copy}/", folder=top, given=names)
        stack_file = project.pulumi.stack_path(project.name).resolve()
        if not (copy / stack_file.relative_to(top)).exists():
            return StackPlan(Stack(), None)
        return load(project.name, models_dir, copy / inside).plan
