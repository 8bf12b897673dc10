"""One tenant's mishaps, and what they cost the others."""
