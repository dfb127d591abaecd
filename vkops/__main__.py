"""`python -m vkops`."""

import sys

from vkops._cli import main

if __name__ == "__main__":
    sys.exit(main())
