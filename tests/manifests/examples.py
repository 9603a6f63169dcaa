"""A service on real GPUs, planned from the catalog."""

import json

from inferform.manifests.objects import merge
from inferform.manifests.service import ServiceObjects
from inferform.plan.stack import plan_stack
from inferform.spec.stack import Stack

POOL = {"gpu": "H100", "gpusPerNode": 8, "maxNodes": 4, "labels": {"pool": "a"}, "taints": [{"key": "gpu"}]}
SERVICE = {"model": "meta-llama/Llama-3.1-8B-Instruct", "pool": "a", "hfToken": {"secure": "one"}}


def planned(pool=None, **service):
    declared = {"pools": {"a": merge(POOL, pool or {})}, "services": {"chat": merge(SERVICE, service)}}
    return plan_stack(Stack.model_validate({"cluster": {"namespace": "llm"}, **declared}), None)


def rendered(pool=None, **service):
    return ServiceObjects(planned(pool, **service).services["chat"])


def application(objects):
    return json.loads(objects.ray_service["spec"]["serveConfigV2"])["applications"][0]
