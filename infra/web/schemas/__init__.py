"""The marshmallow schemas that validate requests and describe responses."""
