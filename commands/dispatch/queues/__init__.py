"""Claims queue runs for the workers whose lease requests wait at this process."""
