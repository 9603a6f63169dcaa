"""Reaching the cluster that a stack names, from a program or a command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import requests
import yaml

from inferform.errors import InputError, UnavailableError
from inferform.findings import Place
from inferform.runtime.kube import Kube
from inferform.spec.cluster import ClusterSpec

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

_PLACE = Place(path="cluster")


def with_overrides(cluster: ClusterSpec | None) -> ClusterSpec:
    """The cluster as CI may have overridden it. A kubeconfig that CI passes brings its own context."""
    fix = "add `inferform:cluster: {context: NAME, namespace: NAME}`; `kubectl config get-contexts` lists the names"
    if cluster is None:
        raise InputError.of("cluster", "this stack does not say which cluster it deploys to", fix, _PLACE)
    if kubeconfig := os.environ.get("INFERFORM_KUBECONFIG"):
        cluster = cluster.model_copy(update={"kubeconfig": kubeconfig, "context": None})
    if context := os.environ.get("INFERFORM_KUBE_CONTEXT"):
        cluster = cluster.model_copy(update={"context": context})
    if cluster.context is None and cluster.kubeconfig is None:
        raise InputError.of(
            "cluster", "this stack names no kube context, and the current one is never used", fix, _PLACE
        )
    return cluster


def from_root(kubeconfig: str, root: Path) -> str:
    """A path is from the project's folder, which under `main` is not the program's working directory."""
    return str(root / Path(kubeconfig).expanduser()) if _is_path(kubeconfig) else kubeconfig


def _is_path(kubeconfig: str) -> bool:
    return "\n" not in kubeconfig.strip() and not kubeconfig.lstrip().startswith("{")


def connect(kubeconfig: str | None, context: str | None) -> "ApiClient":
    """`kubeconfig` is a path or a file's contents. Asks nothing of the cluster yet."""
    import kubernetes.config

    config: Any = kubernetes.config  # These functions have no annotations.

    try:
        if kubeconfig and not _is_path(kubeconfig):
            api = config.new_client_from_config_dict(yaml.safe_load(kubeconfig), context, persist_config=False)
        else:
            api = config.new_client_from_config(
                kubeconfig or os.environ.get("KUBECONFIG"), context, persist_config=False
            )
        return cast("ApiClient", api)
    except config.ConfigException as error:
        cause = f"it has no context {context}" if f"name {context} in" in str(error) else str(error)
    except (yaml.YAMLError, TypeError, OSError) as error:
        # The parser's message would quote the file, and so perhaps a key.
        cause = f"it cannot be read ({type(error).__name__})"
    fix = "check `kubectl config get-contexts`, or set INFERFORM_KUBE_CONTEXT or INFERFORM_KUBECONFIG"
    raise UnavailableError.of("cluster", f"the kubeconfig does not lead to a cluster: {cause}", fix, _PLACE)


def namespace_of(api: "ApiClient", namespace: str) -> Kube:
    """The gate's own client, with the kubeconfig's credentials. Asking for the token renews one that has expired."""
    settings, session = api.configuration, requests.Session()
    session.verify = settings.ssl_ca_cert or settings.verify_ssl
    session.cert = (settings.cert_file, settings.key_file) if settings.cert_file else None
    session.proxies = {"https": settings.proxy} if settings.proxy else {}

    def authorization() -> str | None:
        return next((found["value"] for found in settings.auth_settings().values()), None)

    return Kube(settings.host, namespace, authorization, session, retries=2)
