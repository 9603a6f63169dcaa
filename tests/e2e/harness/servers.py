"""Real servers that workloads depend on, as pods in a test's namespace."""

from tests.e2e.harness.namespace import Namespace

S3_KEYS = {"AWS_ACCESS_KEY_ID": "sandbox", "AWS_SECRET_ACCESS_KEY": "sandbox-secret"}


def start_redis(space: Namespace, password: str = "") -> str:
    """Valkey, as the Service `redis`. Returns host:port for pods."""
    command = ["valkey-server", "--protected-mode", "no", "--save", "", "--requirepass", password]
    return _start(space, "redis", 6379, command, {})


def start_s3(space: Namespace) -> str:
    """SeaweedFS, as the Service `s3`, with S3_KEYS as its one user. Returns the endpoint's URL for pods."""
    command = ["weed", "server", "-s3", "-dir=/tmp", "-ip=127.0.0.1", "-ip.bind=0.0.0.0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=512", "-volume.max=100", "-master.raftHashicorp"]
    return f"http://{_start(space, 's3', 8333, command, S3_KEYS)}"


def _start(space: Namespace, name: str, port: int, command: list[str], env: dict[str, str]) -> str:
    labels = {"sandbox/server": name}
    container = {
        "name": name,
        "image": space.sandbox.servers_image,
        "command": command,
        "env": [{"name": key, "value": value} for key, value in env.items()],
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1},
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    # SeaweedFS would read the variable S3_PORT, which Kubernetes sets for a Service named s3, as its own flag.
    pod = {"containers": [container], "enableServiceLinks": False, "terminationGracePeriodSeconds": 1}
    common = {"apiVersion": "v1", "metadata": {"name": name, "labels": labels}}
    space.apply(
        {**common, "kind": "Service", "spec": {"selector": labels, "ports": [{"port": port}]}},
        {**common, "kind": "Pod", "spec": pod},
    )
    space.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=180s", timeout=200)
    return f"{name}.{space.namespace}.svc.cluster.local:{port}"
