import sys

from bowstring.cli.main import main

sys.exit(main())
