"""What a config does not say about its architecture, by the model type of its language model."""

ENCODERS = frozenset(
    {"bert", "roberta", "xlm-roberta", "modernbert", "nomic_bert", "new", "gte", "mpnet", "distilbert"}
)

LEARNT_POSITIONS = frozenset({"bert", "roberta", "xlm-roberta", "mpnet", "distilbert", "gpt2", "gpt_bigcode", "opt"})

PLAIN_MLP = LEARNT_POSITIONS | {
    "apertus", "arcee", "bloom", "falcon", "gpt_neox", "gptj", "jais2", "mpt", "nemotron", "nemotron_h", "persimmon",
    "phi", "starcoder2",
}  # fmt: skip
"""Two matrices in each MLP, with no gate."""

GATED_ATTENTION = frozenset({"qwen3_next", "qwen3_5_text", "qwen3_5_moe_text", "afmoe"})

UNDERSTOOD = PLAIN_MLP | GATED_ATTENTION | {
    "baichuan", "bamba", "chatglm", "cohere", "cohere2", "dbrx", "deepseek", "deepseek_v2", "deepseek_v3",
    "deepseek_v32", "dots1", "ernie4_5", "ernie4_5_moe", "exaone", "exaone4", "falcon_h1", "falcon_mamba", "gemma",
    "gemma2", "gemma3_text", "gemma4_text", "glm", "glm4", "glm4_moe", "glm4_moe_lite", "glm4v_moe_text", "glm4v_text",
    "glm_moe_dsa", "gpt_oss", "granite", "granitemoe", "granitemoehybrid", "granitemoeshared", "hunyuan_v1_dense",
    "internlm2", "internlm3", "jamba", "kimi_k2", "lfm2", "lfm2_moe", "llama", "llama4_text", "mamba", "mamba2",
    "minicpm", "minimax_m2", "ministral", "ministral3", "mistral", "mixtral", "modernbert", "olmo", "olmo2", "olmo3",
    "olmoe", "phi3", "phimoe", "qwen", "qwen2", "qwen2_5_vl_text", "qwen2_moe", "qwen2_vl_text", "qwen3", "qwen3_moe",
    "qwen3_vl_moe_text", "qwen3_vl_text", "seed_oss", "smollm3", "solar", "stablelm",
}  # fmt: skip
"""Every other type is read as if it were Llama, and its estimate is rough."""
