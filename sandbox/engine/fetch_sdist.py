"""fetch_sdist.py NAME VERSION SHA256 OUT: download an sdist from the index pip is configured with.

`pip download --no-binary` would install the sdist's build requirements and run its setup.py.
"""

import hashlib
import logging
import sys
from pathlib import Path

from pip._internal.commands import create_command

logging.disable(logging.WARNING)
name, version, sha256, out = sys.argv[1:]
command = create_command("download")
options, _ = command.parse_args([])
with command.main_context():
    session = command.get_default_session(options)
    candidates = command._build_package_finder(options, session).find_all_candidates(name)
    links = [c.link for c in candidates if c.link.filename == f"{name}-{version}.tar.gz"]
    if not links:
        sys.exit(f"the package index has no sdist of {name} {version}")
    response = session.get(links[0].url_without_fragment, headers={"Accept-Encoding": "identity"})
    response.raise_for_status()
if hashlib.sha256(response.content).hexdigest() != sha256:
    sys.exit(f"{links[0].filename}: wrong sha256")
Path(out).write_bytes(response.content)
