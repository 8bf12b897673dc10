"""What the commands that call a node share."""
