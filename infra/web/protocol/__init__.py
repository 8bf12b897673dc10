"""What all routes share: the route type, bodies, headers, errors and the OpenAPI document."""
