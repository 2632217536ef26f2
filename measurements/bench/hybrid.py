"""A hybrid model to time: Qwen3.5's layers at about 100M parameters, with random weights."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from harmony_assets.models.hf.messages import quiet

TOKENIZER = "HuggingFaceTB/SmolLM2-135M"
# As in Qwen3.5, three layers of linear attention come before each one of full attention.
_SHAPE = {
    "hidden_size": 640,
    "intermediate_size": 2048,
    "num_hidden_layers": 12,
    "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 5,
    "linear_num_value_heads": 5,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}


def write_hybrid(folder: Path) -> Path:
    """Save the model and its tokenizer in `folder`. The weights are the same each time."""
    with quiet(), torch.random.fork_rng():
        tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
        ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
        config = AutoConfig.for_model("qwen3_5_text", vocab_size=len(tokenizer), **ends, **_SHAPE)
        torch.manual_seed(0)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder
