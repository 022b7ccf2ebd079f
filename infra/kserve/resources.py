"""Declares Kubernetes objects, given as plain data, through Pulumi's Kubernetes provider."""

from typing import Any

import pulumi
import pulumi_kubernetes

from infra.engine.pulumi_cli import KUBERNETES_VERSION
from seatrial.config.settings import Cluster


def cluster_provider(cluster: Cluster, parent: pulumi.Resource) -> pulumi.ProviderResource:
    # The version that the functions' image holds, whichever SDK is installed.
    options = pulumi.ResourceOptions(parent=parent, version=KUBERNETES_VERSION)
    # An empty kubeconfig, or the SDK would write this machine's KUBECONFIG into a state that others use.
    return pulumi_kubernetes.Provider("cluster", kubeconfig="", context=cluster.context, opts=options)


def declare(name: str, body: dict[str, Any], options: pulumi.ResourceOptions) -> pulumi.Resource:
    if body["kind"] == "Secret":
        options = options.merge(pulumi.ResourceOptions(additional_secret_outputs=["data", "stringData"]))
    group = body["apiVersion"] if "/" in body["apiVersion"] else f"core/{body['apiVersion']}"
    return pulumi.CustomResource(f"kubernetes:{group}:{body['kind']}", name, body, options)
