"""One service reads a stack while another finishes deleting it."""

import asyncio

import pytest
from aiohttp.test_utils import RawTestServer

from heatproof.api.app import App
from heatproof.api.config import Config
from heatproof.api.service import Service
from heatproof.openstack.aiohttp_transport import AiohttpTransport
from heatproof.openstack.client import Client
from heatproof.openstack.config import read_settings
from heatproof.store.folder import open_store
from tests.engine.kit import hot


@pytest.fixture
def get_while_deleting(cloud, served, heat):
    """The delete ends between the reads of the stack's record and of its goal."""

    async def get(store, path):
        variables = cloud.environment(admin=True)
        settings = read_settings(None, variables)
        async with AiohttpTransport(settings.tls, variables) as transport:
            own = Client(transport, settings.login, settings.endpoints)
            parts = Config(), store, transport, settings, own, await own.connect()
            async with RawTestServer(App(Service(*parts), served.url)) as server:
                url = server.make_url(f"/v1/{heat.api.project_id}{path}")
                return await asyncio.to_thread(heat.expect, "GET", str(url))

    def run(path, doomed):
        with open_store(served.cli.home) as store:
            read_goal = store.goal

            def goal(stack_id, number):
                if number and doomed.endswith(stack_id):
                    heat.delete(doomed)
                return read_goal(stack_id, number)

            store.goal = goal
            return asyncio.run(get(store, path))

    return run


def test_it_is_shown_as_deleted(heat, get_while_deleting):
    path = heat.create(hot({}))
    assert get_while_deleting(path, path)["stack"]["stack_status"] == "DELETE_COMPLETE"


def test_a_detailed_list_has_the_others(heat, get_while_deleting):
    paths = [heat.create(hot({}), name=name) for name in "abc"]
    shown = get_while_deleting("/stacks/detail", paths[1])["stacks"]
    assert [each["stack_name"] for each in shown] == ["c", "a"]
