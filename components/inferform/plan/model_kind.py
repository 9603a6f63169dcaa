"""What kind of requests a model takes."""

from inferform.plan.engine import EnginePlan


def model_kind(engine: EnginePlan) -> str:
    """One of embedding, reasoning, base and chat."""
    facts, arguments = engine.model.facts, engine.arguments
    pooling = "embed" in (arguments.get("task"), arguments.get("convert")) or arguments.get("runner") == "pooling"
    if pooling or facts.embedding or (facts.shape and facts.shape.kind == "embedding"):
        return "embedding"
    if facts.reasoning or arguments.get("reasoning_parser"):
        return "reasoning"
    return "base" if facts.chat_template is False and "chat_template" not in arguments else "chat"
