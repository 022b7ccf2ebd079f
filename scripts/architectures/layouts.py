"""From an architecture's builds to its tensors: their stored names, kinds and shapes, and when each is there."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import torch
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key, revert_weight_conversion
from transformers.quantizers.base import MODULES_TO_PATCH_FOR_QUANTIZATION

from scripts.architectures.probes import EXPERT_COUNTS, layers_key
from scripts.architectures.tracing import UNKNOWN, formula, tidy
from seatrial.checkpoint.architectures.patterns import split_name

_ROUTER = re.compile(r"(.*\.)?(gate|router|shared_expert_gate|modality_router)(\..*)?")
_SIMPLE_CONVERSIONS = {"MergeModulelist", "Concatenate"}
_PROJECTIONS = {"gate_up_proj": ("gate_proj", "up_proj"), "up_proj": ("up_proj",), "down_proj": ("down_proj",)}


class NoLayout(Exception):
    """The architecture's tensors cannot be described. The message says why, to whoever submits one."""


@dataclass
class _Seen:
    """One tensor of the built model, in every layer and build that has it."""

    name: str
    made: object
    places: set = field(default_factory=set)
    """Pairs of a build's number and a layer's."""
    shapes: dict = field(default_factory=lambda: defaultdict(set))
    shared: bool = False


def describe_layout(builds, plain_in_vllm):
    model = builds[0].model
    conversions = get_model_conversion_mapping(model, add_legacy=False)
    operations = {type(step).__name__ for each in conversions for step in getattr(each, "operations", ())}
    if operations - _SIMPLE_CONVERSIONS:
        raise NoLayout("transformers rearranges its weights as it loads them")
    if any(type(each).__name__ == "LayerPairCollapse" for each in conversions):
        raise NoLayout("transformers renumbers its layers as it loads them")
    try:
        head = _weight_name(model, model.get_output_embeddings())
        embedding = _weight_name(model, model.get_input_embeddings())
    except NotImplementedError:
        raise NoLayout("it has no embedding of tokens") from None
    found = _gather(builds, head, embedding)
    presence = _presence(builds, found)
    tensors, renames, fused, stored_names, modules = {}, {}, {}, {}, {}
    for pattern, seen in found.items():
        sizes = seen.made.shapes[seen.name]
        shape = [_dimension(builds, seen, axis) for axis in range(len(sizes))]
        common = {"counts": _counts(builds, seen.name), **presence[pattern]}
        stored = _stored_as(seen)
        if experts := _split_experts(seen, stored, shape):
            fused[pattern] = list(experts)
            common["counts"].append(shape[0])
            tensors |= {name: {"kind": "expert", "shape": each, **common} for name, each in experts.items()}
            if len(stored) == 1:  # transformers takes them one by one only when they are quantized
                tensors[pattern] = {"kind": "block", "shape": shape, **common, "counts": common["counts"][:-1]}
        elif len(stored) == 1:
            [name] = stored
            stored_names[pattern] = name = split_name(name)[0]
            tensors[name] = {"kind": _kind(seen, shape, plain_in_vllm), "shape": shape, **common}
            modules[pattern] = modules[name] = tensors[name]["kind"]
            if name != pattern:
                renames[pattern] = name
        else:
            tensors |= {split_name(name)[0]: {"kind": "kept", **common} for name in stored}
    buffers = {
        split_name(name)[0]: [tidy(formula(size)) for size in sizes]
        for made in builds
        for name, sizes in made.buffers.items()
    }
    return {
        "prefix": _stored_prefix(model, embedding, stored_names),
        "embedding": stored_names.get(embedding),
        "head": stored_names.get(head),
        "tensors": {name: {key: value for key, value in each.items() if value} for name, each in tensors.items()},
        "renames": renames,
        "fused": fused,
        "buffers": buffers,
        "unread": sorted(model._keys_to_ignore_on_load_unexpected or ()),
        "ignore": _ignored_modules(modules, found, tensors, {head, stored_names.get(head)} - {None}),
    }


def _weight_name(model, layer):
    return next((f"{name}.weight" for name, module in model.named_modules() if module is layer), None)


def _stored_prefix(model, embedding, stored_names):
    """What the names of the backbone's tensors start with."""
    first = stored_names.get(embedding, model.base_model_prefix).partition(".")[0]
    inside = sum(name.startswith(f"{first}.") for name in stored_names.values())
    return f"{first}." if 2 * inside > len(stored_names) else ""


def _gather(builds, head, embedding):
    found = {}
    for number, made in enumerate(builds):
        tied = made.model.all_tied_weights_keys
        for name, sizes in made.shapes.items():
            pattern, indexes = split_name(name)
            seen = found.setdefault(pattern, _Seen(name, made))
            if len(sizes) != len(seen.made.shapes[seen.name]):
                pattern = name  # in a Sequential, whose members are not alike
                seen = found.setdefault(pattern, _Seen(name, made))
            seen.shapes[number].add(tuple(formula(size) for size in sizes))
            if name not in (head, embedding):
                seen.shared |= name in tied or name in tied.values()
            if name != head or name not in tied:
                seen.places.add((number, indexes[0] if indexes else None))
    return found


def _stored_as(seen):
    """What `save_pretrained` writes for the tensor."""
    tensor = torch.empty(tuple(map(int, seen.made.shapes[seen.name])), device="meta")
    return revert_weight_conversion(seen.made.model, {seen.name: tensor})


def _split_experts(seen, stored, shape):
    """The shape of each projection of one expert, if this is a block of experts that transformers loads one by one."""
    module, _, block = seen.name.rpartition(".")
    if len(shape) != 3 or block not in _PROJECTIONS:
        return None
    model = seen.made.model
    rows, width = shape[1:]
    if len(stored) > 1:
        names = list(dict.fromkeys(split_name(name)[0] for name in stored))
    else:
        names = [f"{module}.0.{projection}.weight" for projection in _PROJECTIONS[block]]
        if type(model.get_submodule(module)).__name__ in MODULES_TO_PATCH_FOR_QUANTIZATION:
            rows, width = width, rows  # Llama 4, whose blocks are transposed
        elif not _loads_into(model, names[0], seen.name):
            return None
        names = [split_name(name)[0] for name in names]
    if len(names) > 1 and rows != UNKNOWN:
        rows = tidy(f"({rows}) // {len(names)}")
    return {name: [rows, width] for name in names}


def _loads_into(model, stored, name):
    conversions = get_model_conversion_mapping(model, add_legacy=False)
    renamings = [each for each in conversions if isinstance(each, WeightRenaming)]
    converters = [each for each in conversions if isinstance(each, WeightConverter)]
    return rename_source_key(stored, renamings, converters)[0] == name


def _kind(seen, shape, plain_in_vllm):
    module_name, _, leaf = seen.name.rpartition(".")
    module = seen.made.model.get_submodule(module_name)
    pattern = split_name(module_name)[0]
    if len(shape) == 3 and "Expert" in type(module).__name__ and "bias" not in leaf:
        return "block"
    if leaf != "weight" or len(shape) != 2:
        return "kept"
    if isinstance(module, torch.nn.Embedding):
        return "embedding"
    if type(module).__name__ == "Conv1D":
        return "conv1d"
    if _ROUTER.fullmatch(pattern):
        return "router"
    # A layer with a row for each head or expert is a gate: it is tiny, and GPU kernels take no such shape.
    sizes = set(re.findall(r"[a-z]\w+", shape[0])) - {"if", "else"}
    is_gate = min(module.weight.shape) <= 8 or all(re.search("(head|expert)s$", size) for size in sizes)
    is_plain = type(module).forward is torch.nn.Linear.forward or type(module).__name__ == "FalconLinear"
    stays = is_gate or seen.shared or "*" not in pattern or pattern.rpartition(".")[2] in plain_in_vllm
    return "linear" if is_plain and not stays else "kept"


def _switches(builds):
    """For each setting that was both on and off, the builds in which it was on."""
    keys = sorted({key for made in builds for key in made.values})
    on = {key: frozenset(n for n, made in enumerate(builds) if made.values.get(key)) for key in keys}
    return {key: numbers for key, numbers in on.items() if 0 < len(numbers) < len(builds)}


def _dimension(builds, seen, axis):
    """One formula, a choice between two by a setting, or failing that every formula seen."""
    by_build = {number: {tidy(shape[axis]) for shape in shapes} for number, shapes in seen.shapes.items()}
    every = set().union(*by_build.values())
    if len(every) == 2:
        for key, on in _switches(builds).items():
            when_on = set().union(*(found for number, found in by_build.items() if number in on))
            when_off = set().union(*(found for number, found in by_build.items() if number not in on))
            if len(when_on) == len(when_off) == 1:
                return f"{when_on.pop()} if {key} else {when_off.pop()}"
    return UNKNOWN if UNKNOWN in every else " | ".join(sorted(every))


def _counts(builds, name):
    """For each number in the name, the setting that says how far it runs."""
    counts = []
    for number in re.finditer(r"\.\d+(?=\.)", name):
        container, keys = name[: number.start()], None
        for made in builds:
            try:
                length = len(made.model.get_submodule(container))
            except (AttributeError, TypeError):
                continue
            sizes = {key: len(value) if isinstance(value, list) else value for key, value in vars(made.config).items()}
            equal = {key for key, size in sizes.items() if size == length and re.search("layer|block|expert", key)}
            keys = equal if keys is None else keys & equal
        usual = [key for key in (layers_key(type(builds[0].config)), *EXPERT_COUNTS) if key in (keys or ())]
        counts.append([*usual, *sorted(keys or (), key=len), UNKNOWN][0])
    return counts


def _presence(builds, found):
    """Each tensor is always there, there by one setting, or in a group that a layer has whole or not at all."""
    everywhere = defaultdict(set)
    for pattern, seen in found.items():
        if "*" in pattern:
            everywhere[pattern.partition("*")[0]] |= seen.places
    switches, groups, presence = _switches(builds), {}, {}
    for pattern, seen in found.items():
        container = pattern.partition("*")[0] if "*" in pattern else ""
        possible = everywhere[container] if container else {(number, None) for number in range(len(builds))}
        conditions = {}
        for key, on in switches.items():
            conditions[key] = {place for place in possible if place[0] in on}
            conditions[f"not {key}"] = possible - conditions[key]
        condition = next((text for text, places in conditions.items() if places == seen.places), None)
        if seen.shared or not seen.places:
            presence[pattern] = {"when": UNKNOWN}
        elif seen.places == possible:
            presence[pattern] = {}
        elif condition:
            presence[pattern] = {"when": condition}
        else:
            group = groups.setdefault((container, frozenset(seen.places)), len(groups) + 1)
            presence[pattern] = {"when": UNKNOWN, "group": group}
    members = {group: key for key, group in groups.items()}
    for each in presence.values():
        if group := each.get("group"):
            container, places = members[group]
            each["otherwise"] = groups.get((container, frozenset(everywhere[container] - places)))
    return presence


def _ignored_modules(modules, found, tensors, heads):
    """The `ignore` list of the quantization config. vLLM matches it to stored names, and transformers to its own."""
    quantized = [name.removesuffix(".weight") for name, kind in modules.items() if kind == "linear"]
    quantized += [name.removesuffix(".weight") for name, each in tensors.items() if each["kind"] == "expert"]
    ignored = {"lm_head"} | {name.removesuffix(".weight") for name in heads}
    for name, kind in modules.items():
        is_matrix = name.endswith(".weight") and len(tensors.get(name, {}).get("shape", "..")) == 2
        if name in found:
            is_matrix = name.endswith(".weight") and len(found[name].made.shapes[found[name].name]) == 2
        if kind == "block":
            ignored.add(r"re:.*\.experts(\..*)?$")
        elif kind in ("kept", "router") and is_matrix and name not in heads:
            ignored.add(_shortest_match(name.removesuffix(".weight"), quantized))
    return sorted(ignored)


def _shortest_match(module, quantized):
    parts = module.split(".")
    for start in reversed(range(1, len(parts))):
        ending = "." + ".".join(parts[start:])
        if parts[start] != "*" and not any(name.endswith(ending) for name in quantized):
            return "re:.*" + ending.replace(".", r"\.").replace("*", r"\d+") + "$"
    return module
