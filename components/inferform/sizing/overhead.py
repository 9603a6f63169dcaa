"""What vLLM measures in its profile run, besides weights, and takes from the KV cache.

The run compiles the model, encodes the largest multimodal inputs, passes a full batch of tokens through the layers and
samples for a full batch of requests. These follow one another, so the peak is the largest of them.
"""

from dataclasses import dataclass

from inferform.catalog.gpus import Gpu
from inferform.catalog.shape import ModelShape
from inferform.sizing.settings import GIB, Settings
from inferform.sizing.weights import Stage

# Bytes for each logit. Sorting keeps float32 values and int64 indices twice over; the Triton and FlashInfer kernels
# keep three float32 copies; the second model runner profiles with no top-k or top-p at all.
_SORTING, _KERNEL, _PLAIN = 36, 12, 4
_PIXELS_PER_PATCH = 3 * 14 * 14


@dataclass(frozen=True, slots=True)
class Overhead:
    activations: float
    non_torch: float
    graphs: float
    doubt: float
    """How far the three together may be out, either way."""
    absent: float
    """A part that is counted, but that some installations do without."""


def overhead_of(shape: ModelShape, gpu: Gpu, settings: Settings, stage: Stage) -> Overhead:
    release = settings.release
    workspace = _expert_workspace(shape, gpu, settings) * ("E" in stage.mlps)
    encoding, encoded = _encoder(shape, settings)
    logits = settings.sequences * shape.vocab_size * (stage.last and not settings.pooling)
    # The Triton sampler also keeps a float32 row for each multiprocessor.
    rows = min(settings.sequences, gpu.multiprocessors or 128) / settings.sequences
    rate = _SORTING if release < (0, 17) else _PLAIN if _second_runner(shape, settings) else _KERNEL + 4 * rows
    hidden_states = (settings.batched_tokens + settings.sequences) * shape.hidden_size * settings.value_bytes
    sampling = logits * (rate + settings.value_bytes) + hidden_states
    # Before 0.11.1 the sampler is FlashInfer's where that is installed: in vLLM's own image, but not from pip. Which it
    # is cannot be known here, so the estimate lies between the two, and near the costlier.
    lighter = logits * (_SORTING - _KERNEL) * (release < (0, 11, 1))
    between = 0 if settings.v0 else min(lighter / 2, 0.5 * GIB)
    sampling -= between
    forward = _forward(shape, settings, stage)
    # From 0.13 the experts' workspace is allocated once and kept.
    running = workspace + max(forward, sampling) if release >= (0, 13) else max(forward + workspace, sampling)
    # On a cold start, which is every new pod's, Inductor times its kernels on a random copy of the embedding table.
    compiling = shape.vocab_size * shape.hidden_size * settings.value_bytes / settings.tensor
    compiling *= stage.first and not settings.eager and not settings.v0
    peak = max(running + encoded, encoding, compiling * (release >= (0, 20)))
    cublas = (32 if gpu.capability >= (9, 0) else 8) * 2**20
    non_torch, graphs = _non_torch(gpu, settings, stage), _graphs(gpu, settings, stage)
    # A compile cache on a volume skips Inductor's timing, and NVSwitch multicast is often off.
    absent = max(lighter - between, peak - max(running + encoded, encoding)) + 0.75 * max(0, non_torch - 0.5 * GIB)
    # Least is known of the encoders' inputs and of the buffers that recurrent layers' kernels take.
    unmodelled = max(0.1 * running, 0.4 * encoding, 2 * forward - running, forward * (shape.recurrent is not None))
    doubt = 0.55 * GIB + between + unmodelled + 0.15 * non_torch + 0.3 * workspace + 0.4 * graphs
    return Overhead(peak + cublas, non_torch, graphs, doubt, absent)


def _second_runner(shape: ModelShape, settings: Settings) -> bool:
    """Whether Model Runner V2 is the default: `use_v2_model_runner` in vllm/config/vllm.py."""
    release = settings.release
    early = {"qwen3": (0, 22), "llama": (0, 23), "mistral": (0, 23), "deepseek_v2": (0, 24), "qwen2_moe": (0, 24)}
    if release >= early.get(shape.model_type, (0, 29)) and (release >= (0, 24) or not settings.quantization):
        return True
    return release >= (0, 25) and not shape.experts and not shape.recurrent


def _forward(shape: ModelShape, settings: Settings, stage: Stage) -> float:
    """At the widest point of a layer: the MLP's projections and their product, beside four hidden-size tensors."""
    wide = shape.intermediate_size if "D" in stage.mlps else shape.experts.shared_size if shape.experts else 0
    received = 2 * (settings.pipeline > 1)  # The hidden states and the residual that pass between stages.
    values = (3 if shape.gated_mlp else 2) * wide / settings.tensor + (4 + received) * shape.hidden_size
    values *= settings.batched_tokens
    if shape.latent:
        # The run reserves room to expand a chunk of cached latents into keys and values.
        chunk = min(max(8 * settings.max_model_len, 4 * settings.sequences * settings.block_size), 64 * 1024)
        values = max(values, chunk * shape.heads / settings.tensor * (shape.latent.nope_dim + shape.latent.value_dim))
    return values * settings.value_bytes


def _expert_workspace(shape: ModelShape, gpu: Gpu, settings: Settings) -> float:
    """Two buffers with a row for each token and chosen expert. The fused MXFP4 kernels of Hopper and later use none."""
    mxfp4 = settings.quantization is not None and settings.quantization.format == "mxfp4"
    if not shape.experts or (mxfp4 and gpu.capability[0] in (9, 10)):
        return 0
    wide = shape.experts.intermediate_size / (1 if settings.expert_parallel else settings.tensor * settings.data)
    rows = settings.batched_tokens * settings.data * shape.experts.active
    return rows * (max(wide, shape.hidden_size) + max(2 * wide, shape.hidden_size)) * settings.value_bytes


def _encoder(shape: ModelShape, settings: Settings) -> tuple[float, float]:
    """The encoder's peak, and the inputs and embeddings that stay while the language model runs."""
    towers = [tower for tower in shape.towers if tower.modality in settings.modalities and settings.profile_towers]
    if not towers:
        return 0, 0
    tower = max(towers, key=lambda tower: tower.item_tokens * tower.patches_per_token)
    item = min(tower.item_tokens, settings.max_model_len) if settings.v0 else tower.item_tokens
    tokens = item * max(1, min(settings.batched_tokens // item, settings.sequences * (settings.max_model_len // item)))
    patches = tokens * tower.patches_per_token
    kept = patches * _PIXELS_PER_PATCH + tokens * shape.hidden_size
    layer = patches * (2 * tower.intermediate_size / settings.tensor + 4 * tower.hidden_size)
    return (layer + kept) * settings.value_bytes, kept * settings.value_bytes


def _non_torch(gpu: Gpu, settings: Settings, stage: Stage) -> float:
    """Kernels and communicators. These depend on the GPU and the release, not on the model, and are read from logs."""
    hopper = gpu.capability >= (9, 0)
    kernels = 0.25 if settings.release >= ((0, 18) if hopper else (0, 20)) else 0.13 if hopper else 0.09
    if not stage.last:
        kernels = 0.07
    if settings.tensor == 1:
        links = 0.0
    elif not gpu.nvlink:
        links = 0.15
    elif hopper:
        # NCCL's multicast buffers on NVSwitch, and from 0.11 the symmetric memory of vLLM's own all-reduce.
        links = (1.78 if settings.release >= (0, 11) else 1.2) + 0.025 * min(settings.tensor, 8)
    else:
        links = (0.09 if gpu.capability >= (8, 0) else 0.03) * min(settings.tensor, 8)
    return (kernels + links) * GIB


def _graphs(gpu: Gpu, settings: Settings, stage: Stage) -> float:
    """From 0.21 CUDA graphs are taken from the KV cache. They grow with the layers and the batch sizes captured."""
    if not settings.graphs or settings.release < (0, 21):
        return 0
    largest = min(2 * settings.sequences, 512, settings.batched_tokens)
    share = (3 + min(largest, 256) / 8 + max(largest - 256, 0) / 16) / 51
    layers = len(stage.mixers) + 1.5 * stage.mlps.count("E")
    return share * (0.3 + 0.017 * layers) * (1 if gpu.capability[0] in (9, 10) else 0.55) * GIB
