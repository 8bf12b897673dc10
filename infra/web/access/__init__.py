"""Authentication, authorization and admission of requests."""
