"""Every kind and record: the one source of the CRDs and of what is stored."""

GROUP = "evalops.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
