"""Works out the changes that make a tenant match a file."""
