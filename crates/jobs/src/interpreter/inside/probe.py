"""Says where this Python is and runs, if it can start a kernel of the language that is named."""

import json
import os
import shutil
import sys
from importlib.util import find_spec

programs = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
kernel = find_spec("ipykernel") if sys.argv[1] == "python" else shutil.which("deno", path=programs)
if not (kernel and find_spec("jupyter_client")):
    sys.exit(1)
print(json.dumps({"python": sys.executable, "cwd": os.getcwd()}))
