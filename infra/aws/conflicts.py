"""AWS settings that contradict each other. The file still loads, and `pulumi up` and `doctor` refuse it."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qs, urlsplit

from seatrial import documents
from seatrial.config.environment import Environment
from seatrial.values import Value

_ISSUER_REGION = re.compile(r"https://oidc[.-]eks\.([a-z0-9-]+)\.")
_KEY_ARN = re.compile(r"arn:aws[\w-]*:kms:([a-z0-9-]+):\d{12}:key/[\w-]+")


class KmsProvider(Value):
    """A secrets provider of the form `awskms://KEY?region=REGION`."""

    setting: str
    key: str
    region: str | None


def kms_providers(environment: Environment) -> list[KmsProvider]:
    """Submissions' stacks use the one in the settings. `pulumi stack init` writes the foundation's own above them."""
    urls = {"state.secrets_provider": environment.settings.state.secrets_provider}
    if path := environment.file:
        document = documents.load_yaml(documents.tidy(documents.read_text(path)), str(path))
        urls["secretsprovider"] = document.get("secretsprovider") if isinstance(document, dict) else None
    providers = []
    for setting, url in urls.items():
        if str(url).startswith("awskms://"):
            key = str(url).removeprefix("awskms://").partition("?")[0].lstrip("/")
            named = parse_qs(urlsplit(str(url)).query).get("region")
            in_arn = key.split(":")[3:4] if key.startswith("arn:") else []
            region = next(iter(named or in_arn), environment.settings.storage.region)
            providers.append(KmsProvider(setting=setting, key=key, region=region))
    return providers


def aws_conflicts(environment: Environment) -> Iterator[str]:
    """Each names the keys and the fix."""
    aws, region = environment.settings.aws, environment.settings.storage.region
    if aws is None:
        return
    issuer = _ISSUER_REGION.match(aws.eks_oidc_issuer)
    if issuer and region and issuer[1] != region:
        yield (
            f"storage.region is {region}, and aws.eks_oidc_issuer puts the cluster in {issuer[1]}. "
            "Set storage.region to the cluster's region."
        )
    key = _KEY_ARN.fullmatch(aws.kms_key_arn or "")
    for provider in kms_providers(environment):
        if key is None:
            yield (
                f"{provider.setting} is awskms, and aws.kms_key_arn is not the ARN of a key, so no role may use it. "
                "Set it to arn:aws:kms:REGION:ACCOUNT:key/ID. An alias grants nothing in a policy."
            )
        elif provider.region != key[1]:
            yield (
                f"{provider.setting} looks for its key in {provider.region}, and aws.kms_key_arn is in {key[1]}. "
                "Correct the one that is wrong."
            )
