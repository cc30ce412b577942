import sys

from nca_gym.cli import main

sys.exit(main())
