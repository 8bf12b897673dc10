"""What a name may be. Names stand in paths, topics and settings, and need no quoting in any."""

import re

# Of a tenant, a queue, a topic or a cell.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
JOB_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}")
