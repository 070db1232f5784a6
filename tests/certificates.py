"""Keys and certificates for the tests of TLS."""

import subprocess


def certificate(folder, name, *options):
    key, pem = folder / f"{name}.key", folder / f"{name}.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    files = ["-subj", f"/CN={name}", "-keyout", key, "-out", pem]
    subprocess.run([*command.split(), *files, *options], check=True, capture_output=True)
    return pem, key
