"""Prints, as JSON, the Kubernetes versions that the workflow tests: the newest release's, and the community's."""

import json
import tomllib
from pathlib import Path

policy = tomllib.loads((Path(__file__).parent.parent / "src/pykueue/deploy/support.toml").read_text())
current = [minor for minor, end in policy["endOfLife"].items() if end >= policy["checked"]]
print(json.dumps(list(dict.fromkeys([*policy["releases"][0]["kubernetes"], *current]))))
