"""The dispatch engine: claims runs ahead of their time, and sends each when it is due."""
