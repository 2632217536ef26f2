"""Tiny random-weight checkpoints of real architectures, made without a network."""

from functools import cache
from pathlib import Path

WINDOW = 8  # of the sliding layers
MAX_LENGTH = 256
_CORPUS = [
    "Question: Which of these is the best answer to the question?\nAnswer: the water in the river",
    "What melts ice? Heat from the sun. Plants need light, water and air to grow. Who wrote that book?",
    "A cell is the smallest unit of life. The price rises when there is more demand. Yes, no or maybe.",
]
_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": MAX_LENGTH,
}
_GROUPED = _SIZES | {"num_key_value_heads": 2, "head_dim": 8}
_MIXED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_EXPERTS = {"moe_intermediate_size": 16, "num_experts_per_tok": 2}
_SHARED_KEYS = _GROUPED | {
    "num_hidden_layers": 4,
    "num_kv_shared_layers": 2,
    "sliding_window": WINDOW,
    "layer_types": _MIXED["layer_types"] * 2,
    "vocab_size_per_layer_input": 400,
    "hidden_size_per_layer_input": 8,
}
_ROPE_3D = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
_QWEN_VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
VISION = {  # of the models that also read images
    "mistral3": {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    },
    "qwen3_vl": _QWEN_VISION | {"deepstack_visual_indexes": [0]},
    "qwen3_5": _QWEN_VISION,
}
ARCHITECTURES = {
    "llama": _GROUPED,
    "qwen3": _GROUPED,
    "gemma2": _GROUPED | _MIXED | {"final_logit_softcapping": 3.0, "attn_logit_softcapping": 1.0},
    "gemma3_text": _GROUPED | _MIXED,
    "mistral": _GROUPED | {"sliding_window": WINDOW},
    "phi3": _SIZES | {"sliding_window": WINDOW, "original_max_position_embeddings": MAX_LENGTH},
    "olmo2": _SIZES,
    "granite": _GROUPED | {"logits_scaling": 4.0},
    "cohere": _SIZES | {"logit_scale": 0.5},
    "gpt_neox": _SIZES,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": MAX_LENGTH},
    "gemma3n_text": _SHARED_KEYS | {"laurel_rank": 4, "activation_sparsity_pattern": [0.0] * 4},
    "gemma4_text": _SHARED_KEYS | {"global_head_dim": 16},
    "deepseek_v3": _SIZES
    | _EXPERTS
    | {"num_key_value_heads": 4, "n_routed_experts": 4, "n_group": 1, "topk_group": 1}
    | {"first_k_dense_replace": 1, "kv_lora_rank": 8, "q_lora_rank": 16}
    | {"qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 6},
    "mistral3": _GROUPED | {"model_type": "mistral"},
    "qwen3_vl": _GROUPED | _ROPE_3D,
    "qwen3_5": _GROUPED | _LINEAR | _ROPE_3D | {"head_dim": 32},
    "qwen3_next": _GROUPED | _LINEAR | _EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 16},
    "olmo_hybrid": _SIZES | _LINEAR,
    "lfm2": _GROUPED | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 16},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}
SEQ2SEQ = {
    "t5": {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "initializer_factor": 1.5},
    "bart": {
        "d_model": 32,
        "max_position_embeddings": MAX_LENGTH,
        "init_std": 0.3,
        "tie_word_embeddings": False,
    }
    | {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in {"layers": 2, "attention_heads": 4, "ffn_dim": 64}.items()
    },
}
_SPECIAL = {"gpt2": "$A", "gpt_neox": "$A", "qwen3": "$A", "t5": "$A </s>", "bart": "<s> $A </s>"}
HYBRIDS = ["qwen3_5", "qwen3_next", "olmo_hybrid", "lfm2"]
UNPACKABLE = ["bloom", "mamba", *HYBRIDS]
PACKABLE = [name for name in ARCHITECTURES if name not in UNPACKABLE]


@cache
def _vocabulary():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(_CORPUS, trainer)
    return tokenizer.to_str()


def tiny_tokenizer(template="<s> $A"):
    """Byte-level BPE, so any text encodes. `template` says which special tokens it adds."""
    from tokenizers import Tokenizer, processors
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer.from_str(_vocabulary())
    tokenizer.post_processor = processors.TemplateProcessing(
        template, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


def tiny_checkpoint(folder: Path, architecture="llama", seed=0, **config) -> Path:
    """Save a model and its tokenizer in `folder`. `config` overrides the architecture's settings."""
    import torch
    from transformers import (
        AutoConfig,
        AutoModelForCausalLM,
        AutoModelForImageTextToText,
        AutoModelForSeq2SeqLM,
    )

    from harmony_assets.models.hf.messages import quiet

    tokenizer = tiny_tokenizer(_SPECIAL.get(architecture, "<s> $A"))
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    # Weights far larger than a trained model starts with, or outputs would hardly depend on the context.
    settings = tokens | {"initializer_range": 0.2} | ARCHITECTURES.get(architecture, _SIZES) | config
    kind = AutoModelForCausalLM
    if architecture in VISION:
        kind = AutoModelForImageTextToText
        settings = {"text_config": settings, "vision_config": dict(VISION[architecture])}
    if architecture in SEQ2SEQ:
        kind = AutoModelForSeq2SeqLM
        settings = tokens | {"pad_token_id": 2, "decoder_start_token_id": 2} | SEQ2SEQ[architecture] | config
    with quiet(), torch.random.fork_rng():
        torch.manual_seed(seed)
        kind.from_config(AutoConfig.for_model(architecture, **settings)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder


def tiny_adapter(folder: Path, base, seed=0, vocabulary=None, **config):
    """Save a LoRA adapter that changes the outputs of the checkpoint `base`. Returns the tuned model."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    from harmony_assets.models.hf.messages import quiet

    settings = {"task_type": "CAUSAL_LM", "r": 4, "init_lora_weights": False} | config
    with quiet(), torch.random.fork_rng():
        torch.manual_seed(seed)
        model = AutoModelForCausalLM.from_pretrained(base)
        if vocabulary:
            model.resize_token_embeddings(vocabulary, mean_resizing=False)
        tuned = get_peft_model(model, LoraConfig(**settings)).eval()
        tuned.save_pretrained(folder)
    return tuned
