"""`run_pip.py PYTHON -I -m pip ARGUMENT...`: run the pip that this fork has imported."""

import sys

from pip._internal.cli.main import main

sys.exit(main(sys.argv[5:]))
