"""A tiny Llama that writes a scripted reply to each question, and chat templates to put it in."""

from itertools import pairwise

import torch
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

_TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
_SHUT = "{{ '<think>\\n\\n</think>\\n\\n' }}"


def _prompting(ending):
    return _TURNS + "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}" + ending + "{% endif %}"


PLAIN = _prompting("")
# Shaped like Qwen3's: the model opens the block, unless the template has closed an empty one.
MAY_OPEN = _prompting("{% if enable_thinking is false %}" + _SHUT + "{% endif %}")
# Like Qwen3.5's: the template opens it.
OPENS = _prompting("{% if enable_thinking is false %}" + _SHUT + "{% else %}{{ '<think>\\n' }}{% endif %}")
ALWAYS_OPENS = _prompting("{{ '<think>\\n' }}")
# Like gpt-oss's: the model names a channel next.
CHANNELS = (
    "<|start|>system<|message|>Effort: {{ reasoning_effort | default('medium') }}<|end|>"
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final<|message|>"
    "{{ m.content }}{{ '<|return|>' if loop.last else '<|end|>' }}"
    "{% else %}<|message|>{{ m.content }}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
# Like Inkling's: reasoning is a message of its own, which ends with the same token as the reply.
MESSAGES = (
    "{% for m in messages %}<|start|>{% if m.why %}<|content_thinking|>{{ m.why }}<|end|>{% endif %}"
    "<|content_text|>{{ m.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|start|>{% endif %}"
)
_SPECIAL = ("<|im_start|>", "<|im_end|>", "<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|return|>")
_SPECIAL += ("<|content_thinking|>", "<|content_text|>")


def parrot(folder, replies, template=PLAIN, context=512):
    """Save a model that answers each question with its reply: a text, or a list of tokens.

    A token has one successor, so no token may stand in two places, but for the last of a reply.
    """
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")
    tokenizer.add_tokens([AddedToken(token, special=True) for token in _SPECIAL], special_tokens=True)
    chains = [
        [question, *([reply] if isinstance(reply, str) else reply), "</s>"]
        for question, reply in replies.items()
    ]
    known = tokenizer.get_vocab()
    tokenizer.add_tokens(
        [AddedToken(one, normalized=False) for chain in chains for one in chain if one not in known]
    )
    size = 2 * sum(map(len, chains))
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=size,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=context,
        tie_word_embeddings=False,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = LlamaForCausalLM(config).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.fill_(float("norm" in name))
    embedding, attention = model.model.embed_tokens.weight, model.model.layers[0].self_attn
    embedding[:, 0] = 1
    attention.o_proj.weight.copy_(torch.eye(size))
    steps = [
        (at, this, following)
        for ids in map(tokenizer.convert_tokens_to_ids, chains)
        for at, (this, following) in enumerate(pairwise(ids))
    ]
    for axis, (at, this, following) in enumerate(steps, 1):
        embedding[this, axis] = 1000.0
        model.lm_head.weight[following, axis] = 1.0
        if at == 0:  # uniform attention carries the question to the end of the prompt
            attention.v_proj.weight[axis, axis] = 10.0
    tokenizer.chat_template = template
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
