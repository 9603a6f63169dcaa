"""Runs in the engine image. Gives each Serve config in its argument to the real Ray and the real vLLM."""

import json
import sys

from ray.serve.llm import LLMConfig
from ray.serve.schema import ServeDeploySchema
from vllm.entrypoints.launchers.cli_args import make_arg_parser
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser = make_arg_parser(FlexibleArgumentParser())
for serve_config in json.loads(sys.argv[1]):
    [application] = ServeDeploySchema(**serve_config).applications
    [given] = application.args["llm_configs"]
    engine = LLMConfig(**given).get_engine_config()
    flags = []
    for name, value in given["engine_kwargs"].items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            flags += [f"--{flag}", value if isinstance(value, str) else json.dumps(value)]
    parsed = parser.parse_args(flags)
    print("accepted", parsed.tensor_parallel_size * parsed.pipeline_parallel_size, len(engine.placement_bundles))
