"""Every route, with its policy rule."""

from heatproof.api import (
    adoption,
    changes,
    events,
    language,
    operations,
    previews,
    resources,
    snapshots,
    stack_lists,
    stacks,
    types,
    validation,
)
from heatproof.api import software_configs as configs
from heatproof.api import software_deployments as deployments
from heatproof.api.call import Call, Handler, Reply
from heatproof.api.cfn import actions, signalling
from heatproof.api.routing import Route

P = "/v1/{project}"
S = P + "/stacks/{name}/{id}"
R = S + "/resources/{resource}"
C, D = P + "/software_configs", P + "/software_deployments"


async def versions(call: Call) -> Reply:
    links = [{"rel": "self", "href": f"{call.base_url}/v1/"}]
    return Reply(300, {"versions": [{"id": "v1.0", "status": "CURRENT", "links": links}]})


def _redirect_to(*steps: str) -> Handler:
    async def redirect(call: Call, text: str) -> Reply:
        return await stacks.look_up(call, text, *steps)

    return redirect


_REDIRECTS = {
    "": "GET POST PUT PATCH DELETE",
    **dict.fromkeys(("resources", "events", "template", "actions"), "GET POST"),
    **dict.fromkeys(("environment", "files"), "GET"),
}

ROUTES = [
    Route("GET", "/", versions, None),
    Route("GET", "/versions", versions, None),
    Route("GET", "/healthz", operations.health, None),
    Route("GET", "/metrics", operations.metrics, None),
    Route("GET", P + "/services", operations.services, "service:index"),
    *(
        Route(
            method,
            f"{P}/stacks/{{text}}/{step}",
            _redirect_to(*filter(None, [step])),
            "stacks:lookup",
        )
        for step, methods in _REDIRECTS.items()
        for method in methods.split()
    ),
    # The CFN API
    Route("GET", "/v1", actions.answer, None),
    Route("POST", "/v1", actions.answer, None),
    *(
        Route(method, f"/v1/{route}/{arn}", handler, None)
        for method, route, handler in (
            ("POST", "signal", signalling.signal),
            ("PUT", "waitcondition", signalling.wait_condition),
        )
        for arn in ("{arn}", "{arn}/{name}/{id}/{resources}/{resource}")
    ),
    # Stacks
    Route("GET", P + "/stacks", stack_lists.index, "stacks:index"),
    Route("GET", P + "/stacks/detail", stack_lists.detail, "stacks:detail"),
    Route("POST", P + "/stacks", adoption.create, "stacks:create"),
    Route("GET", S, stacks.show, "stacks:show"),
    Route("PUT", S, changes.update, "stacks:update"),
    Route("PATCH", S, changes.patch, ""),
    Route("DELETE", S, changes.delete, "stacks:delete"),
    Route("POST", S + "/actions", changes.act, ""),
    Route("GET", S + "/template", stacks.template, "stacks:template"),
    Route("GET", S + "/environment", stacks.environment, "stacks:environment"),
    Route("GET", S + "/files", stacks.files, "stacks:files"),
    Route("GET", S + "/outputs", stacks.list_outputs, "stacks:list_outputs"),
    Route("GET", S + "/outputs/{key}", stacks.show_output, "stacks:show_output"),
    Route("POST", P + "/stacks/preview", previews.create, "stacks:preview"),
    Route("PUT", S + "/preview", previews.update, "stacks:preview_update"),
    Route("PATCH", S + "/preview", previews.update, "stacks:preview_update_patch"),
    Route("GET", S + "/export", adoption.export, "stacks:export"),
    Route("DELETE", S + "/abandon", adoption.abandon, "stacks:abandon"),
    # Snapshots
    Route("POST", S + "/snapshots", snapshots.create, "stacks:snapshot"),
    Route("GET", S + "/snapshots", snapshots.index, "stacks:list_snapshots"),
    Route("GET", S + "/snapshots/{snapshot}", snapshots.show, "stacks:show_snapshot"),
    Route("DELETE", S + "/snapshots/{snapshot}", snapshots.delete, "stacks:delete_snapshot"),
    Route(
        "POST", S + "/snapshots/{snapshot}/restore", snapshots.restore, "stacks:restore_snapshot"
    ),
    # The template language
    Route("POST", P + "/validate", validation.validate, "stacks:validate_template"),
    Route("GET", P + "/resource_types", types.index, "stacks:list_resource_types"),
    Route("GET", P + "/resource_types/{type}", types.show, "stacks:resource_schema"),
    Route("GET", P + "/resource_types/{type}/template", types.template, "stacks:generate_template"),
    Route("GET", P + "/template_versions", language.versions, "stacks:list_template_versions"),
    Route(
        "GET",
        P + "/template_versions/{version}/functions",
        language.functions,
        "stacks:list_template_functions",
    ),
    Route("GET", P + "/build_info", language.build_info, "build_info:build_info"),
    # Software configs and deployments
    Route("GET", C, configs.index, "software_configs:index"),
    Route("POST", C, configs.create, "software_configs:create"),
    Route("GET", C + "/{id}", configs.show, "software_configs:show"),
    Route("DELETE", C + "/{id}", configs.delete, "software_configs:delete"),
    Route("GET", D, deployments.index, "software_deployments:index"),
    Route("POST", D, deployments.create, "software_deployments:create"),
    Route("GET", D + "/{id}", deployments.show, "software_deployments:show"),
    Route("PUT", D + "/{id}", deployments.update, "software_deployments:update"),
    Route("DELETE", D + "/{id}", deployments.delete, "software_deployments:delete"),
    Route("GET", D + "/metadata/{server}", deployments.metadata, "software_deployments:metadata"),
    # Resources and events
    Route("GET", S + "/resources", resources.index, "resource:index"),
    Route("GET", R, resources.show, "resource:show"),
    Route("PATCH", R, resources.mark, "resource:mark_unhealthy"),
    Route("GET", R + "/metadata", resources.metadata, "resource:metadata"),
    Route("POST", R + "/signal", resources.signal, "resource:signal"),
    Route("GET", S + "/events", events.index, "events:index"),
    Route("GET", R + "/events", events.index, "events:index"),
    Route("GET", R + "/events/{event}", events.show, "events:show"),
]
