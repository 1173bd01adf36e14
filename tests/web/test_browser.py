"""The pages, in Chromium."""

import json
import re
from urllib.parse import urlsplit

import pytest

from tests.support import wait_for
from tests.web.chromium import chromium, new_page
from tests.web.kit import grant, hot, slow, start_ui, start_up

pytestmark = pytest.mark.browser
TABS = ("Graph", "Resources", "Timeline", "Events", "Outputs", "Plan", "Drift", "History")
MARKUP = '<img src=x onerror="window.ran=1"><b>bold'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A script's error, a breach of the content policy or a request elsewhere fails the test."""
    page, faults = new_page(browser, reduced_motion="reduce"), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda r: urlsplit(r.url).hostname == "127.0.0.1" or faults.append(r.url))
    yield page
    page.close()
    assert not faults


def expect(subject):
    from playwright.sync_api import expect  # `make test` collects this file, and need not load it.

    return expect(subject)


def visit(page, cli, name):
    page.goto(start_ui(cli)[1])
    page.get_by_role("link", name=name, exact=True).click()
    assert "key=" not in page.url


def open_tab(page, name):
    tab = page.locator(".tabs").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    expect(page.locator(".loading")).to_have_count(0)
    return page.locator(".tab")


def box(page, path):
    return page.locator(f'.node[data-id="{path}"] > .face')


def press(page, role, name):
    """By keyboard alone."""
    target = page.get_by_role(role, name=name, exact=True).last
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("it => it === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {name}")


def test_a_user_logs_in_rolls_back_and_deletes_by_keyboard(page, served, project, heat):
    template = hot(
        {"a": slow(value={"get_param": "size"}), "b": slow(["a"])},
        parameters={"size": {"type": "string"}, "key": {"type": "string", "hidden": True}},
        outputs={name: {"value": {"get_param": name}} for name in ("size", "key")},
    )
    path = heat.create(template, "shop", parameters={"size": "small", "key": "sesame"})
    heat.update(path, template, parameters={"size": "large", "key": "sesame"})
    page.goto(f"{served.url}/ui")
    expect(page.get_by_label("User name")).to_be_focused()
    page.keyboard.type(project.name)
    page.keyboard.press("Tab")
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("Keystone refused")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(f"{project.password}\n")
    press(page, "link", "shop")
    box(page, "a").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_role("complementary", name="Resource b")).to_contain_text("test_string")
    assert page.evaluate("document.cookie") == ""

    press(page, "link", "Outputs")
    expect(page.locator(".tab")).to_contain_text("large")
    assert "sesame" not in page.content()
    press(page, "button", "Reveal key")
    expect(page.locator(".tab")).to_contain_text("sesame")

    press(page, "button", "Roll back…")
    expect(page.get_by_role("dialog")).to_contain_text("large→small")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert heat.outputs(path)["size"] == "large"
    press(page, "button", "Roll back…")
    expect(page.get_by_role("dialog")).to_contain_text("large→small")
    press(page, "button", "Roll back")
    expect(open_tab(page, "History")).to_contain_text("3 · UpdateCurrentBack to 1Complete")
    assert heat.outputs(path)["size"] == "small"

    press(page, "button", "Delete…")
    page.get_by_label("to confirm").fill("shoe")
    expect(page.get_by_role("button", name="Delete stack")).to_be_disabled()
    page.get_by_label("to confirm").fill("shop")
    page.keyboard.press("Enter")
    expect(page.locator(".heading")).to_contain_text("Delete complete")
    assert heat.get("/stacks") == []
    for tab in TABS:
        expect(open_tab(page, tab).get_by_role("alert")).to_have_count(0)
    press(page, "button", "Log out")
    page.reload()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_projects_are_chosen_and_another_site_cannot_act(page, served, project, heat, new_project):
    id, other = heat.create(hot({}), "ours").rpartition("/")[2], new_project(furnished=False)
    grant(other, project.user_id, "member")
    page.goto(f"{served.url}/ui/#/stacks/{id}")
    page.get_by_label("User name").fill(project.name)
    page.get_by_label("Password").fill(project.password)
    page.keyboard.press("Enter")
    page.get_by_role("button", name=other.name).click()
    expect(page.get_by_role("heading", name="No such stack")).to_be_visible()
    page.get_by_label("Project").select_option(label=project.name)
    expect(page.get_by_role("link", name="ours")).to_be_visible()

    # Another port of this host, so the browser does send the cookie.
    page.goto(project.environment["OS_AUTH_URL"])
    route = "/ui/api/stacks/{id}/actions/delete"
    options = {"method": "POST", "mode": "no-cors", "credentials": "include"}
    asked = [served.url + route.format(id=id), options | {"body": '{"operation": 1}'}]
    page.evaluate("asked => fetch(...asked).then(() => null, () => null)", asked)
    path = route.format(id=id)
    told = wait_for(lambda: [each for each in served.log if each.get("path") == path], "the log")
    assert [each["status"] for each in told] == [403]
    assert [each["stack_status"] for each in heat.get("/stacks")] == ["CREATE_COMPLETE"]


def test_markup_stays_text_on_every_page_of_a_failed_nested_stack(page, cli):
    inner = hot({"fine": slow(), MARKUP: slow(["fine"], fail=True, value=MARKUP)})
    (cli.directory / "inner.template").write_text(json.dumps(inner))
    sections = {
        "description": MARKUP,
        "parameters": {"p": {"type": "string", "default": MARKUP}},
        "outputs": {MARKUP: {"value": MARKUP, "description": MARKUP}},
    }
    start_up(cli, "s", hot({}, **sections)).wait()
    group = {"count": 1, "resource_def": {"type": "inner.template"}}
    failing = {"tier": {"type": "OS::Heat::ResourceGroup", "properties": group}}
    start_up(cli, "s", hot(failing, **sections)).wait(1)
    visit(page, cli, "s")
    expect(page.locator(".why")).to_contain_text(f"tier/0/{MARKUP}: Test Resource failed {MARKUP}")
    expect(page.locator(".why")).to_contain_text("inner.template:1")
    page.locator(".node.failed:not(.open) > .face").click()
    expect(page.locator(".inspector .value", has_text=MARKUP)).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    for name in TABS:
        tab = open_tab(page, name)
        if name != "Drift":
            expect(tab).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
    assert page.evaluate("window.ran") is None


def test_a_crash_is_marked_and_the_graph_is_live(page, cli):
    def template(wait_s):
        held = slow(["first"], action_wait_secs={"create": wait_s})
        chain = {"first": slow(wait_secs=1), "held": held, "last": slow(["held"], wait_secs=0.2)}
        return hot(chain | {"aside": slow()})

    up = start_up(cli, "s", template(-1))
    visit(page, cli, "s")
    expect(page.locator(".why")).to_contain_text("held waits for")
    expect(box(page, "last")).to_have_accessible_name(re.compile("Not started"))
    up.kill()
    expect(page.locator(".heading")).to_contain_text("Create interrupted")
    page.get_by_role("button", name="Resume…").click()
    page.get_by_role("button", name="Resume", exact=True).click()
    timeline = open_tab(page, "Timeline")
    expect(timeline).to_contain_text("The engine crashed")
    expect(timeline.locator(".axis .gap")).to_have_count(1)
    expect(timeline.locator(".lane.critical .path")).to_have_text(["first", "held"])
    expect(timeline.locator(".lane")).to_have_count(3)

    open_tab(page, "Graph")
    page.get_by_role("button", name="Cancel…").click()
    expect(page.get_by_role("dialog")).to_contain_text("all that it has made is deleted")
    page.get_by_role("button", name="Cancel and roll back").click()
    expect(page.locator(".heading")).to_contain_text("Rollback complete")
    expect(page.locator(".node")).to_have_count(0)
    assert cli.run("show", "s", "--json").json["resources"] == []


def test_a_thousand_resources_fold_into_a_few_boxes(page, cli):
    def none(*after):
        return {"type": "OS::Heat::None", "depends_on": list(after)}

    resources = {f"port_{n}": none() for n in range(250)}
    resources |= {f"server_{n}": none(f"port_{n}") for n in range(250)}
    members = {"count": 400, "resource_def": {"type": "OS::Heat::None"}}
    resources["pool"] = {"type": "OS::Heat::ResourceGroup", "properties": members}
    chain = hot({f"step_{n}": none(*[f"step_{n - 1}"][:n]) for n in range(98)})
    (cli.directory / "chain.template").write_text(json.dumps(chain))
    start_up(cli, "s", hot(resources | {"chain": {"type": "chain.template"}})).wait()
    visit(page, cli, "s")
    expect(page.locator(".summary")).to_contain_text("1,000 complete")
    expect(page.get_by_role("button", name="server_*, 250 × Heat None")).to_be_visible()  # noqa: RUF001
    for path in ("server_137", "pool/399", "chain/step_50"):
        open_tab(page, "Resources").get_by_role("searchbox").fill(path)
        page.get_by_role("link", name=path).click()
        expect(box(page, path)).to_be_in_viewport()
        assert page.locator(".node").count() < 60
        page.get_by_role("button", name="Fold all").click()
        expect(page.locator(".node")).to_have_count(4)


def test_drift_is_shown_and_the_theme_is_kept(page, cli, project):
    start_up(
        cli, "s", hot({"net": {"type": "OS::Neutron::Net", "properties": {"name": "ours"}}})
    ).wait()
    id = project.api.id_of("network", "/networks", "ours")
    project.api.put("network", f"/networks/{id}", {"network": {"name": MARKUP}})
    page.emulate_media(color_scheme="dark")
    visit(page, cli, "s")
    open_tab(page, "Drift").get_by_role("button", name="Check now").click()
    expect(page.locator("mark")).to_have_text(MARKUP)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.get_by_role("heading", name="s", exact=True)).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 248)")
