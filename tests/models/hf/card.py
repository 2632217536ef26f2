"""A make-believe CUDA device, which computes on the CPU and objects to what a real one would.

A tensor that was sent to it is marked, and says that it is there. An operation refuses to mix marked tensors
with others, but for a CPU's scalars and indices, which CUDA takes too.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CARD = torch.device("cuda:0")
_ABOUT_ITSELF = {"device": CARD, "is_cuda": True, "is_cpu": False}
_MAY_CROSS = {"copy_", "_has_compatible_shallow_copy_type"}


class WrongDeviceError(BaseException):
    """Not an Exception, which the checks at loading would take for a model's refusal and fall back."""


def is_on_card(tensor):
    return getattr(tensor, "on_card", False)


def _names_card(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def _names_cpu(value):
    return isinstance(value, str | torch.device) and str(value) == "cpu"


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class Card(TorchFunctionMode):
    def __init__(self, monkeypatch, capability=(9, 0)):
        super().__init__()
        self.capability, self.half_products = capability, 0
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
        monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda *_: None)
        monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda *_: 0)
        monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)

    def take(self, model):
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.on_card = True
        return model

    def __torch_function__(self, function, _, arguments=(), options=None):
        name, options = function.__name__, options or {}
        if name == "__get__" and is_on_card(arguments[0]) and function.__self__.__name__ in _ABOUT_ITSELF:
            return _ABOUT_ITSELF[function.__self__.__name__]
        if name in ("device", "__deepcopy__"):  # a copy keeps the mark, with its other attributes
            return function(*arguments, **options)
        there, named = self._where(name, arguments, options), (*arguments, *options.values())
        if name in ("to", "type_as") and isinstance(arguments[-1], torch.Tensor) and len(arguments) > 1:
            there = is_on_card(arguments[-1])
        there = any(map(_names_card, named)) or (there and name != "cpu" and not any(map(_names_cpu, named)))
        if name == "mm" and len(arguments) == 3:
            arguments = self._widened(*arguments[:2])
        if any(map(_names_card, named)):
            arguments, options = tree_map(
                lambda one: "cpu" if _names_card(one) else one, (arguments, options)
            )
        result = function(*arguments, **options)
        if (
            name in ("to", "cpu", "type_as", "as_tensor")
            and result is arguments[0]
            and is_on_card(result) != there
        ):
            result = result.clone()
        if there and name not in _MAY_CROSS:
            for tensor in _tensors(result):
                tensor.on_card = True
        return result

    def _where(self, name, arguments, options):
        """Whether an operation's inputs are on the card."""
        if name in ("__getitem__", "__setitem__"):
            if not is_on_card(arguments[0]) and any(map(is_on_card, _tensors(arguments[1]))):
                raise WrongDeviceError("a tensor on the CPU is indexed by one on the card")
            arguments = (arguments[0], *arguments[2:])
        elif name in ("to", "type_as", *_MAY_CROSS):
            arguments = arguments[:1]
        tensors = _tensors((arguments, options))
        there = any(map(is_on_card, tensors))
        if there and name in ("numpy", "__array__"):
            raise WrongDeviceError("a tensor on the card is read as an array")
        if there and any(tensor.dim() and not is_on_card(tensor) for tensor in tensors):
            raise WrongDeviceError(f"{name} is given tensors on the card and on the CPU")
        return there

    def _widened(self, left, right):
        """The inputs of a product of 16-bit matrices that is summed in fp32, which only CUDA has."""
        if left.dtype == torch.bfloat16 and self.capability < (8, 0):
            raise WrongDeviceError("bf16 products with an fp32 result need compute capability 8.0")
        self.half_products += 1
        return left.float(), right.float()
