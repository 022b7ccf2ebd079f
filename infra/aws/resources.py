"""The foundation's AWS half: buckets, and the roles of predictors, functions and GitHub Actions."""

import json

import pulumi
import pulumi_aws as aws

from infra.aws.conflicts import aws_conflicts
from infra.aws.policies import Policies, audience, tls_only
from infra.kserve.access import functions_group
from seatrial.config.environment import Environment
from seatrial.errors import InvalidInput


def declare_aws(environment: Environment, parent: pulumi.Resource) -> dict[str, pulumi.Output[str]]:
    """Returns each role's ARN, by the names of `Policies.grants`."""
    policies = Policies(environment)
    settings = policies.aws
    if conflicts := list(aws_conflicts(environment)):
        raise InvalidInput(" ".join(conflicts))
    if settings.create_buckets and environment.settings.storage.endpoint_url:
        raise InvalidInput("Buckets at storage.endpoint_url cannot be made through AWS. Set aws.create_buckets: false.")
    provider = aws.Provider(
        "aws",
        region=policies.region,
        allowed_account_ids=[settings.account_id],
        default_tags={"tags": {"seatrial:environment": environment.name}},
        opts=pulumi.ResourceOptions(parent=parent),
    )
    options = pulumi.ResourceOptions(parent=parent, provider=provider)
    if settings.create_buckets:
        for name in sorted({store.bucket for store in policies.stores}):
            _bucket(name, options.merge(pulumi.ResourceOptions(protect=settings.protect)))
    # An account has one of each, and other environments rely on it.
    shared = options.merge(pulumi.ResourceOptions(retain_on_delete=True))
    issuers = [
        aws.iam.OpenIdConnectProvider(issuer, url=f"https://{issuer}", client_id_lists=[audience(issuer)], opts=shared)
        for issuer in policies.issuers_to_create()
    ]
    roles: dict[str, pulumi.Output[str]] = {}
    for name, policy in policies.grants().items():
        role = aws.iam.Role(
            name,
            name=policies.role_name(name),
            assume_role_policy=json.dumps(policies.trust(name)),
            opts=options.merge(pulumi.ResourceOptions(depends_on=issuers)),
        )
        aws.iam.RolePolicy(name, name="seatrial", role=role.name, policy=json.dumps(policy), opts=options)
        roles[name] = role.arn
    _cluster_entries(environment, settings.eks_cluster, roles, options)
    return roles


def _bucket(name: str, options: pulumi.ResourceOptions) -> None:
    bucket = aws.s3.Bucket(name, bucket=name, opts=options).bucket
    private = aws.s3.BucketPublicAccessBlock(
        name,
        bucket=bucket,
        block_public_acls=True,
        block_public_policy=True,
        ignore_public_acls=True,
        restrict_public_buckets=True,
        opts=options,
    )
    aws.s3.BucketServerSideEncryptionConfiguration(
        name,
        bucket=bucket,
        rules=[{"apply_server_side_encryption_by_default": {"sse_algorithm": "AES256"}}],
        opts=options,
    )
    aws.s3.BucketLifecycleConfiguration(
        name,
        bucket=bucket,
        rules=[
            {
                "id": "expire-incomplete-uploads",
                "status": "Enabled",
                "filter": {"prefix": ""},
                "abort_incomplete_multipart_upload": {"days_after_initiation": 1},
            }
        ],
        opts=options,
    )
    # S3 refuses a policy and a public access block that arrive at the same moment.
    after = options.merge(pulumi.ResourceOptions(depends_on=[private]))
    aws.s3.BucketPolicy(name, bucket=bucket, policy=json.dumps(tls_only(name)), opts=after)


def _cluster_entries(
    environment: Environment, cluster: str, roles: dict[str, pulumi.Output[str]], options: pulumi.ResourceOptions
) -> None:
    groups = [functions_group(environment.name)]
    entries = {
        name: aws.eks.AccessEntry(
            name, cluster_name=cluster, principal_arn=roles[name], kubernetes_groups=groups, opts=options
        )
        for name in ("functions", "github")
        if name in roles
    }
    if "github" not in entries:
        return
    aws.eks.AccessPolicyAssociation(
        "github",
        cluster_name=cluster,
        principal_arn=entries["github"].principal_arn,
        policy_arn="arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
        access_scope={"type": "namespace", "namespaces": [environment.settings.cluster.namespace]},
        opts=options,
    )
