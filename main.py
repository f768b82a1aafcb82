"""The same as the installed `ganstack` command."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent / "code"))
    from ganstack.cli import main

    sys.exit(main())
