"""What all routes share: the route type, schema building blocks, bodies, headers and errors."""
