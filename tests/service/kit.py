"""Templates that take as long as a test needs, and a view of who holds what."""

from tests.engine.kit import hot, resource

QUICK = hot({"r": resource("TestResource")})
ENDLESS = hot({"r": resource("TestResource", action_wait_secs={"create": 3000})})


def holders(postgres, url):
    """The pid of the engine that holds each stack, and its lease's epoch."""
    query = "SELECT name, lease_holder, lease_epoch FROM stacks WHERE lease_holder IS NOT NULL"
    return {
        name: (int(holder.rpartition(".")[2].partition("-")[0]), epoch)
        for name, holder, epoch in postgres.run(url, query)
    }


def trusts_of(project):
    path = f"/OS-TRUST/trusts?trustor_user_id={project.user_id}"
    return project.api.get("identity", path)["trusts"]
