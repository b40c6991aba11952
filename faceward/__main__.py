"""`python -m faceward`."""

import sys

from faceward.cli.main import main

sys.exit(main())
