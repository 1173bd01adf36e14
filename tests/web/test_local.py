"""`heatproof ui`."""

import signal

from tests.support import wait_for
from tests.support.api import send
from tests.web.kit import Visitor, hot, slow, start_ui, start_up


def test_only_the_holder_of_the_link_gets_in(cli):
    process, link = start_ui(cli)
    assert link.startswith("http://127.0.0.1:")
    owner, other = Visitor(link), Visitor(link)
    assert other.log_in(key="guessed").status == 401
    assert owner.log_in(key=link.partition("#key=")[2]).status == 200
    assert owner.names() == []
    other.cookie = owner.cookie  # A browser sends it to every port of the host.
    assert other.get("session") == {"mode": "local"}
    assert other.request("GET", "stacks").status == 401
    rebound = owner.origin.replace("127.0.0.1", "rebound.example")
    assert owner.request("GET", "stacks", Host=rebound[7:], Origin=rebound).status == 403
    assert send("GET", f"{owner.origin}/metrics").headers["location"] == "/ui/"
    process.send_signal(signal.SIGINT)
    process.wait()


def test_it_runs_the_engine_for_an_interrupted_stack(cli):
    visitor = Visitor(link := start_ui(cli)[1])
    visitor.log_in(key=link.partition("#key=")[2])
    up = start_up(
        cli, "s", hot({"a": slow(wait_secs=-1, action_wait_secs={"delete": 0}), "b": slow(["a"])})
    )
    wait_for(lambda: up.output.count("CREATE_IN_PROGRESS") > 1, "the first resource")
    up.kill()
    [listed] = visitor.get("stacks")["stacks"]
    id, stack = listed["id"], f"stacks/{listed['id']}"
    assert listed["interrupted"]
    assert visitor.request("GET", f"{stack}?seen={visitor.get(stack)['stamp']}").status == 204
    waiting = visitor.get(f"{stack}/resources")["resources"][1]
    assert (waiting["status"], waiting["after"]) == ("INIT_COMPLETE", ["a"])

    assert visitor.act(id, "resume").status == 202
    [takeover] = wait_for(lambda: visitor.get(stack)["stack"]["operation"]["takeovers"], "it")
    assert takeover["how"] == "died"
    assert visitor.act(id, "cancel").status == 202
    visitor.wait(id, "ROLLBACK_COMPLETE")
    cli.run("protect", "s")
    assert "protected" in visitor.act(id, "delete").json["error"]["message"]
    assert visitor.names() == ["s"]
