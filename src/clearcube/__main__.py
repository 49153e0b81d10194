import sys

from clearcube.cli import main

sys.exit(main())
