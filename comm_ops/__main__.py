import sys

from comm_ops.cli.main import main

sys.exit(main())
