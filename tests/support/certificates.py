"""A private certificate authority like easy-rsa's default, whose basicConstraints extension is not critical."""

import shutil
import ssl
import subprocess

from tests.support.reference import need


class PrivateCa:
    """Issues one server certificate, for 127.0.0.1 and no host name."""

    def __init__(self, directory):
        need(shutil.which("openssl"), "needs openssl")
        directory.mkdir(exist_ok=True)
        self.ca_file, self.certificate_file, self.key_file = (
            directory / name for name in ("ca.pem", "cert.pem", "key")
        )
        request = "openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        for arguments in (
            "-subj /CN=ca -keyout ca.key -out ca.pem -addext basicConstraints=CA:TRUE -addext keyUsage=keyCertSign",
            "-subj /CN=server -keyout key -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
        ):
            subprocess.run(f"{request} {arguments}".split(), cwd=directory, check=True, capture_output=True)
        self.key_file.chmod(0o644)  # servers run as another user

    def enable_tls(self, simulator):
        """Call it before `simulator` starts. Returns the simulator."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_file, self.key_file)
        simulator._server.socket = context.wrap_socket(simulator._server.socket, server_side=True)
        simulator.origin = simulator.origin.replace("http:", "https:")
        simulator.base_url = simulator.origin + simulator.base_path
        return simulator
