"""Takes each call of the web layer to the cell that holds its tenant, and batches the calls."""
