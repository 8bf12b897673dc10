"""Administration of a cell: its name, migrations, status, vacuuming and repair."""
