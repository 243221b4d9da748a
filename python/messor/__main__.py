import sys

from messor.cli import main

sys.exit(main())
