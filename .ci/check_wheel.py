"""Fail unless the wheel holds exactly the package's modules and data files."""

import subprocess
import sys
from zipfile import ZipFile

MAPPED = ("deployments", "flows", "storage", "tasks")

tracked = subprocess.check_output(["git", "ls-files", "nextclose", *MAPPED], text=True).splitlines()
links = {f"nextclose/{folder}" for folder in MAPPED}
expected = {n if n.startswith("nextclose/") else f"nextclose/{n}" for n in tracked} - links
packed = {name for name in ZipFile(sys.argv[1]).namelist() if ".dist-info/" not in name}
if packed != expected:
    sys.exit(f"The wheel lacks {sorted(expected - packed)}, and adds {sorted(packed - expected)}.")
print(f"The wheel holds all {len(packed)} files.")
