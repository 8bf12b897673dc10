"""The dispatch engine: claims runs ahead of their time, and dispatches each when it is due."""
