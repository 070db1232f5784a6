from tests.s3_server import s3_location, s3_server  # noqa: F401
