"""nginx with no access log, kept inside a scratch directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from string import Template

from harness import build, process
from harness.request import HOST, Request

CONFIG = Template("""
daemon off;
worker_processes $workers;
pid nginx.pid;
events { worker_connections 1024; }
http {
    access_log off;
    keepalive_requests 1000000;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    $upstreams
    server {
        listen $address backlog=4096;
        location = /ready { return 200; }
        $directives
    }
}
""")


@contextmanager
def serve(directives: str, upstreams: str = "", workers: str = "1") -> Iterator[str]:
    """Runs one `server` block that holds `directives`, and gives its `host:port`."""
    port = process.free_port()
    address = f"{HOST}:{port}"
    with process.scratch_directory() as directory:
        config = directory / "nginx.conf"
        config.write_text(
            CONFIG.substitute(
                address=address, directives=directives, upstreams=upstreams, workers=workers
            )
        )
        command = [
            str(build.program("nginx")),
            "-e",
            "stderr",
            "-p",
            str(directory),
            "-c",
            str(config),
        ]
        with process.server(command, Request(port, "/ready")):
            yield address
