"""An environment's foundation stack: what all of its submissions share."""

from typing import assert_never

import pulumi

from seatrial.config.environment import Environment


class Foundation(pulumi.ComponentResource):
    def __init__(self, environment: Environment) -> None:
        super().__init__("seatrial:index:Foundation", environment.name)
        self.outputs: dict[str, pulumi.Input[str]] = {}
        roles: dict[str, pulumi.Output[str]] = {}
        # Each provider's SDK is imported only where it is used, since the `cloud` extra may be missing.
        if environment.settings.aws:
            from infra.aws.resources import declare_aws

            roles = declare_aws(environment, self)
            self.outputs |= {f"{name}_role_arn": arn for name, arn in roles.items()}
        match environment.settings.target:
            case "kserve":
                from infra.kserve.resources import declare_foundation

                self.outputs |= declare_foundation(environment, self, roles.get("predictor"))
            case "local":
                pass
            case other:
                assert_never(other)
        self.register_outputs(self.outputs)
