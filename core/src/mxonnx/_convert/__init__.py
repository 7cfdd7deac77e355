"""Takes an MXNet graph through the converters."""
