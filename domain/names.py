"""The patterns of valid names. A name needs no quoting in a URL path, a topic or a setting."""

import re

# The name of a tenant, a queue, a throttle, a calendar, a topic or a cell.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
JOB_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}")

# Every system has a cell of this name. It keeps the list of which cell has each tenant.
MAIN_CELL = "main"
