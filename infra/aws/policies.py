"""The IAM and bucket policies of one environment, as plain data."""

from collections.abc import Iterable
from typing import Any, Literal, assert_never

from infra import role_names
from infra.engine.state import PROJECT
from infra.kserve.inference_service import SERVICE_ACCOUNT
from seatrial.config.environment import Environment
from seatrial.errors import InvalidInput
from seatrial.store import Location

Policy = dict[str, Any]
Role = Literal["predictor", "functions", "github"]

MODAL = "oidc.modal.com"
GITHUB = "token.actions.githubusercontent.com"
_ISSUERS = {"modal": MODAL, "github": GITHUB}

_LIST = ["s3:ListBucket", "s3:ListBucketVersions", "s3:ListBucketMultipartUploads"]
_CHANGE = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:DeleteObjectVersion", "s3:AbortMultipartUpload"]


class Policies:
    def __init__(self, environment: Environment) -> None:
        settings = environment.settings
        self.stores = [environment.models, environment.rewards]
        if not (settings.aws and settings.storage.region and all(s.is_s3 for s in (*self.stores, environment.state))):
            raise InvalidInput(
                "The `aws` settings need storage.region, and s3:// URLs in storage.models_url, "
                "storage.rewards_url and state.backend_url."
            )
        self.aws, self.region = settings.aws, settings.storage.region
        self._environment = environment

    def grants(self) -> dict[Role, Policy]:
        """Each role's policy. A role that nobody could assume is left out."""
        grants: dict[Role, Policy] = {"predictor": self.predictor()}
        if self.aws.modal_workspace_id:
            grants["functions"] = self.functions()
        if self.aws.github_subject:
            grants["github"] = self.github()
        return grants

    def issuers_to_create(self) -> list[str]:
        """An account holds one OIDC provider for each issuer, so the settings say which are still missing."""
        setting = self.aws.create_identity_providers
        wanted = _ISSUERS if setting is True else setting or ()
        needed = {self.trusted(role)[0] for role in self.grants()}
        return [issuer for name, issuer in _ISSUERS.items() if name in wanted and issuer in needed]

    def role_arn(self, role: str) -> str:
        return role_names.role_arn(self.aws.account_id, self._environment.name, role)

    def provider_arn(self, issuer: str) -> str:
        return self._iam(f"oidc-provider/{issuer}")

    def role_name(self, role: str) -> str:
        return role_names.role_name(self._environment.name, role)

    def predictor(self) -> Policy:
        return _policy(*_reading(self.stores))

    def functions(self) -> Policy:
        """Of the state it may touch the submissions' stacks, and not the foundation's or another environment's."""
        state, stacks = self._environment.state, f"{PROJECT}/{self._environment.name}.*"
        in_state = [_objects(state, ".pulumi/meta.yaml"), *_stack_files(state, stacks)]
        return _policy(
            _allow(_LIST, map(_bucket, (*self.stores, state))),
            _allow(_CHANGE, [*map(_objects, self.stores), *in_state]),
            *_reading([Location.of(url) for url in self.aws.promotes_from]),
            _allow(["kms:Encrypt", "kms:Decrypt"], filter(None, [self.aws.kms_key_arn])),
            _allow(["eks:DescribeCluster"], [self._eks("cluster")]),
        )

    def github(self) -> Policy:
        """What the functions may do, and `pulumi up` on the foundation's buckets and namespace.

        It only reads roles and access entries. A role that could change one could make itself an administrator.
        """
        state, stack = self._environment.state, f"{PROJECT}/{self._environment.name}"
        roles = map(self.role_arn, ("predictor", "functions", "github"))
        entries = ["eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies"]
        buckets = map(_bucket, self.stores if self.aws.create_buckets else ())
        return _policy(
            *self.functions()["Statement"],
            _allow(_CHANGE, _stack_files(state, stack)),
            _allow(["s3:CreateBucket", "s3:Get*", "s3:ListTagsForResource", "s3:Put*", "s3:TagResource"], buckets),
            _allow(["iam:GetRole", "iam:GetRolePolicy", "iam:List*"], roles),
            _allow(["iam:GetOpenIDConnectProvider"], map(self.provider_arn, _ISSUERS.values())),
            _allow(entries, [self._eks("cluster"), self._eks("access-entry") + "/*"]),
        )

    def trusted(self, role: Role) -> tuple[str, list[str]]:
        """The issuer whose tokens may assume the role, and their subjects."""
        match role:
            case "functions":
                apps = [f"seatrial-{self._environment.name}-{kind}" for kind in ("functions", "gpu")]
                workspace = f"modal:workspace_id:{self.aws.modal_workspace_id}"
                return MODAL, [f"{workspace}:environment_name:*:app_name:{app}:*" for app in apps]
            case "github":
                return GITHUB, [str(self.aws.github_subject)]
            case "predictor":
                account = f"system:serviceaccount:{self._environment.settings.cluster.namespace}:{SERVICE_ACCOUNT}"
                return self.aws.eks_oidc_issuer.removeprefix("https://").rstrip("/"), [account]
            case _:
                assert_never(role)

    def trust(self, role: Role) -> Policy:
        issuer, subjects = self.trusted(role)
        condition: Policy = {"StringEquals": {f"{issuer}:aud": audience(issuer)}}
        condition.setdefault("StringLike" if issuer == MODAL else "StringEquals", {})[f"{issuer}:sub"] = subjects
        statement = {
            "Effect": "Allow",
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Principal": {"Federated": self.provider_arn(issuer)},
            "Condition": condition,
        }
        return {"Version": "2012-10-17", "Statement": [statement]}

    def _iam(self, name: str) -> str:
        return f"arn:aws:iam::{self.aws.account_id}:{name}"

    def _eks(self, kind: str) -> str:
        return f"arn:aws:eks:{self.region}:{self.aws.account_id}:{kind}/{self.aws.eks_cluster}"


def audience(issuer: str) -> str:
    return MODAL if issuer == MODAL else "sts.amazonaws.com"


def tls_only(bucket: str) -> Policy:
    everything = _allow(["s3:*"], [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"])
    plain = {"Bool": {"aws:SecureTransport": "false"}}
    return _policy(everything | {"Effect": "Deny", "Principal": "*", "Condition": plain})


def _stack_files(state: Location, stack: str) -> list[str]:
    files = [f"stacks/{stack}.{ending}" for ending in ("json*", "pulumi-tags*")]
    folders = [f"{kind}/{stack}/*" for kind in ("history", "backups", "locks/organization")]
    return [_objects(state, f".pulumi/{key}") for key in files + folders]


def _reading(stores: list[Location]) -> list[Policy]:
    return [_allow(["s3:ListBucket"], map(_bucket, stores)), _allow(["s3:GetObject"], map(_objects, stores))]


def _bucket(location: Location) -> str:
    return f"arn:aws:s3:::{location.bucket}"


def _objects(location: Location, pattern: str = "*") -> str:
    return f"{_bucket(location)}/{location.prefix}{pattern}"


def _allow(actions: list[str], resources: Iterable[str]) -> Policy:
    return {"Effect": "Allow", "Action": actions, "Resource": sorted(set(resources))}


def _policy(*statements: Policy) -> Policy:
    return {"Version": "2012-10-17", "Statement": [statement for statement in statements if statement["Resource"]]}
