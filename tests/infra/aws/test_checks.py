"""`doctor`'s checks of the account, against moto."""

import json

import boto3
import pytest
from moto import mock_aws

from infra.aws.checks import check_aws
from infra.aws.policies import GITHUB, Policies, audience
from seatrial.config.environment import load_environment
from seatrial.config.settings import State
from tests.support.tools import ROOT

ROLE = "arn:aws:iam::123456789012:role/cluster"


@pytest.fixture
def staging(monkeypatch):
    """The shipped stack, and an account in this process that has all that it names."""
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        eks, iam, kms = (boto3.client(name) for name in ("eks", "iam", "kms"))
        network = {"endpointPublicAccess": True, "publicAccessCidrs": ["0.0.0.0/0"]}
        cluster = eks.create_cluster(name="seatrial", roleArn=ROLE, resourcesVpcConfig=network)["cluster"]
        eks.create_cluster(name="private", roleArn=ROLE, resourcesVpcConfig={"endpointPublicAccess": False})
        key = kms.create_key()["KeyMetadata"]["Arn"]
        kms.create_alias(AliasName="alias/seatrial", TargetKeyId=key)
        shipped = load_environment("staging", root=ROOT)
        settings = shipped.settings.replace(
            aws=shipped.settings.aws.replace(eks_oidc_issuer=cluster["identity"]["oidc"]["issuer"], kms_key_arn=key),
            state=State(backend_url="s3://state", secrets_provider="awskms://alias/seatrial"),
        )
        policies = Policies(shipped.replace(settings=settings))
        for role in policies.grants():
            issuer, _ = policies.trusted(role)
            iam.create_open_id_connect_provider(Url=f"https://{issuer}", ClientIDList=[audience(issuer)])
            iam.create_role(
                RoleName=policies.role_name(role), AssumeRolePolicyDocument=json.dumps(policies.trust(role))
            )
        yield shipped.replace(settings=settings)


def failures(environment, **aws):
    settings = environment.settings.replace(aws=environment.settings.aws.replace(**aws))
    return {check.name: check.detail for check in check_aws(environment.replace(settings=settings)) if not check.ok}


def test_each_thing_that_the_stack_file_says_of_the_account_is_tried(staging):
    checks = check_aws(staging)
    passed = [check.name for check in checks if check.ok and not check.skipped]
    assert passed == ["aws account", "eks cluster", "identity providers", "roles", "kms key"]
    assert all(check.login.startswith("arn:aws:sts::123456789012:") for check in checks)

    assert list(failures(staging, account_id="9" * 12)) == ["aws account"]
    assert "ac-other" in failures(staging, modal_workspace_id="ac-other")["roles"]
    assert "which is https://" in failures(staging, eks_oidc_issuer="https://other.example.com")["eks cluster"]
    assert list(failures(staging, kms_key_arn=staging.settings.aws.kms_key_arn + "0")) == ["kms key"]

    private = boto3.client("eks").describe_cluster(name="private")["cluster"]["identity"]["oidc"]["issuer"]
    assert "Modal cannot reach" in failures(staging, eks_cluster="private", eks_oidc_issuer=private)["eks cluster"]

    boto3.client("iam").delete_open_id_connect_provider(OpenIDConnectProviderArn=Policies(staging).provider_arn(GITHUB))
    assert failures(staging) == {"identity providers": f"IAM has no OIDC provider for {GITHUB}."}
