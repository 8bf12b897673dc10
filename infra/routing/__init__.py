"""Takes each request of the web layer to the cell that has its tenant, on that cell's threads."""
