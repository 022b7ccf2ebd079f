"""The few reads and deletes that we ask of the Kubernetes API ourselves. Pulumi does the writing."""

import os
import ssl
from functools import cached_property
from typing import Any

import httpx
import yaml

from infra.kserve.inference_service import API_VERSION
from seatrial.config.settings import Cluster
from seatrial.errors import Forbidden, SeatrialError, Unavailable

_GROUPS = {"inferenceservices": f"apis/{API_VERSION}", "deployments": "apis/apps/v1"}


class ClusterApi:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def path(self, resource: str, name: str = "") -> str:
        group = _GROUPS.get(resource, "api/v1")
        return f"/{group}/namespaces/{self._cluster.namespace}/{resource}/{name}".rstrip("/")

    def items(self, resource: str, selector: str) -> list[dict[str, Any]]:
        found = self.ask("GET", self.path(resource), labelSelector=selector)
        if found is None:
            raise SeatrialError(f"The cluster does not know {resource}. Install KServe; `seatrial doctor` checks it.")
        return list(found["items"])

    def ask(self, method: str, path: str, body: object = None, **query: str) -> dict[str, Any] | None:
        """None where there is no such thing. The server's words stay out of errors: they name users and hosts."""
        configuration = self._configuration
        headers = {auth["key"]: auth["value"] for auth in configuration.auth_settings().values() if auth["value"]}
        name = {"sni_hostname": configuration.tls_server_name} if configuration.tls_server_name else {}
        try:
            with httpx.Client(verify=self._tls, proxy=configuration.proxy or None, timeout=15) as client:
                url = configuration.host + path
                response = client.request(method, url, json=body, params=query, headers=headers, extensions=name)
        except httpx.TransportError as error:
            raise Unavailable(f"The cluster does not answer ({type(error).__name__}). Check that it is up.") from None
        status = response.status_code
        if response.is_success:
            return dict(response.json())
        if status == 404:
            return None
        if status == 401:
            del self._configuration  # so that the next call fetches a new token
            raise Unavailable("The cluster refused our credentials. Renew them, or check the kubeconfig.")
        if status == 403:
            raise Forbidden(f"The cluster forbids {method} {path}. `pulumi up` on the foundation grants what we need.")
        kind = Unavailable if status == 429 or status >= 500 else SeatrialError
        raise kind(f"The cluster answered {status} to {method} {path}. `seatrial doctor` checks it.")

    @cached_property
    def _configuration(self) -> Any:
        """The official client reads the kubeconfig, with its credential plugins."""
        import kubernetes

        config: Any = kubernetes.config
        configuration = kubernetes.client.Configuration()
        options = {"context": self._cluster.context, "client_configuration": configuration, "persist_config": False}
        try:
            if text := os.environ.get("SEATRIAL_KUBECONFIG"):
                config.load_kube_config_from_dict(yaml.safe_load(text), **options)
            else:
                config.load_kube_config(os.environ.get("KUBECONFIG") or "~/.kube/config", **options)
        except (config.ConfigException, yaml.YAMLError, OSError, TypeError, AttributeError):
            wanted = f"the context {self._cluster.context}" if self._cluster.context else "a current context"
            raise Unavailable(f"There is no kubeconfig with {wanted}. Set KUBECONFIG or SEATRIAL_KUBECONFIG.") from None
        return configuration

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        configuration = self._configuration
        context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # older clusters' authorities lack a key identifier
        if not configuration.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if configuration.cert_file:
            context.load_cert_chain(configuration.cert_file, configuration.key_file)
        return context
