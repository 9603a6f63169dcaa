"""Files, folders and standard input, as documents. One that cannot be read never hides the others."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from inferform.documents import MANIFESTS, Node, decode, load_documents, read_text
from inferform.errors import InferformError, InputError
from inferform.findings import Finding, Place

STDIN = "<stdin>"
_SUFFIXES = (".yaml", ".yml", ".json")
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_MAY_BE_A_MANIFEST = re.compile("apiVersion|import_path|model_loading_config")


@dataclass
class Files:
    documents: list[Node] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def duplicate_keys(self) -> list[Finding]:
        """Ask after reading the objects, so that those in embedded YAML count. Kubernetes keeps the last of them."""
        sources = {id(document.source): document.source for document in self.documents}
        return [
            replace(finding, severity="warning", message=f"{finding.message}; only the last is used")
            for source in sources.values()
            for finding in source.duplicates
        ]

    def load(self, text: str, name: str) -> None:
        try:
            self.documents += load_documents(text, name)
        except InputError as error:
            if name == STDIN or not re.search(r"\{\{|\{%", text) or error.findings[0].rule != "yaml":
                raise
            fix = "render it first, as in `helm template . | inferform check -`"
            self.findings.append(
                Finding("unchecked", "note", "this is a template, so it was not read", fix, Place(name))
            )

    def load_found(self, path: Path) -> None:
        """A file that was not asked for by name may be anything."""
        try:
            text = read_text(path, MANIFESTS)
        except InferformError as error:
            self.findings += [replace(finding, severity="warning") for finding in error.findings]
            return
        if _MAY_BE_A_MANIFEST.search(text):
            self.load(text, str(path))


def read_files(paths: Sequence[Path], skip_others: bool = False) -> Files:
    """`-` is standard input. Raises UnavailableError for a named file that cannot be opened."""
    files, seen = Files(), set()
    for named in paths:
        for path in _manifests_under(named) if str(named) != "-" and named.is_dir() else [named]:
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            try:
                if str(path) == "-":
                    files.load(decode(sys.stdin.buffer.read(MANIFESTS.max_bytes + 1), STDIN, MANIFESTS), STDIN)
                elif path is named and not (skip_others and path.is_file()):
                    files.load(read_text(path, MANIFESTS), str(path))
                else:
                    files.load_found(path)
            except InputError as error:
                files.findings += error.findings
    return files


def _manifests_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
        paths = (Path(parent, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
        yield from filter(Path.is_file, paths)
