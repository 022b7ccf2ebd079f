from functions.operating.starter import write_starter
from functions.pipeline.advance import wait_until_settled
from functions.submissions import status
from functions.submissions.sleep import sleep
from seatrial.callers import OPERATOR
from seatrial.submission.lifecycle import Status
from tests.support.pool import add_prepared, ask, scripted_site
from tests.support.pulumi.cli import pulumi


def test_pulumi_leaves_a_sleeper_asleep_and_only_our_own_deploy_starts_it(tmp_path):
    write_starter(tmp_path)
    with scripted_site(tmp_path, driver="pulumi") as site, site.platform() as platform:
        name = add_prepared(platform, "org/a").id
        wait_until_settled(platform, name)
        sleep(platform, OPERATOR, name)
        written = site.run("stack-config", name)
        for command in (["preview"], ["up", "--yes", "--skip-preview", "--refresh"]):
            pulumi(site.root, written["variables"], *command, "--expect-no-changes", "-s", written["stack"])
        assert (len(site.script.events("started")), site.script.process(name)) == (1, None)

        # The redeploy comes before any worker has seen the deactivation, so the service is still marked as asleep.
        for action in ("deactivate", "redeploy"):
            status.request(platform, OPERATOR, action, name, start=False)
        assert wait_until_settled(platform, name).status is Status.DEPLOYED
        assert ask(platform, name) == "org-a-v1 heard hello"
