"""The HTTP service through which runners deliver results, and people read evidence and upload files."""
