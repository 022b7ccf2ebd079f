"""One environment, opened: what every operation is given."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from seatrial.config.environment import Environment
from seatrial.registry import Registry
from seatrial.registry.entry import Entry
from seatrial.registry.keys import Caller
from seatrial.registry.submissions import no_such
from seatrial.serving.spec import Endpoint

if TYPE_CHECKING:
    from functions.workers.worker import Worker
    from infra.services import Services
    from infra.spec import ServiceSpec


class Platform:
    """Parts load on first use, so that a command pays only for what it touches."""

    def __init__(self, environment: Environment) -> None:
        self.environment, self.settings = environment, environment.settings
        self.registry = Registry(environment.database_url, self.settings.webhook_urls)

    @cached_property
    def services(self) -> "Services":
        from infra.services import Services

        return Services(self.environment)

    @cached_property
    def worker(self) -> "Worker":
        from functions.workers.worker import worker_for

        return worker_for(self.environment)

    def visible(self, caller: Caller, submission_id: str) -> Entry:
        """Another developer's submission answers exactly as one that does not exist."""
        entry = self.registry.submissions.get(submission_id)
        if caller.admin or entry.developer == caller.name:
            return entry
        raise no_such(submission_id)

    def spec(self, entry: Entry, *, serving: bool) -> "ServiceSpec":
        from infra.spec import service_spec

        return service_spec(self.environment, entry.id, entry.service, entry.developer, *entry.model, serving=serving)

    def endpoint(self, entry: Entry) -> Endpoint:
        assert entry.url, "only a deployed model has an endpoint"
        return self.services.endpoint(entry.service, entry.url, entry.host)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.registry.close()
