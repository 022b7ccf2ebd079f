"""Reads what the predictor's image can load from the wheels of its vLLM and transformers, without installing them."""

import ast
import functools
import re
import zipfile

_GENERATIVE = ("_TEXT_GENERATION_MODELS", "_MULTIMODAL_MODELS", "_TRANSFORMERS_SUPPORTED_MODELS")
_MODEL_CODE = re.compile(r"vllm\.(models|model_executor\.(models|layers\.mamba))\.")


def read_image(vllm_wheel, transformers_wheel):
    with zipfile.ZipFile(vllm_wheel) as vllm, zipfile.ZipFile(transformers_wheel) as transformers:
        registry = _tables(vllm, "vllm/model_executor/models/registry.py")
        automatic = _tables(transformers, "transformers/models/auto/modeling_auto.py")
        modules = {name: module for table in _GENERATIVE for name, (module, _) in _entries(registry[table])}
        return {
            "vllm": _version(vllm),
            "transformers": _version(transformers),
            "model_types": sorted(dict(_entries(automatic["MODEL_FOR_CAUSAL_LM_MAPPING_NAMES"]))),
            "classifier_types": sorted(dict(_entries(automatic["MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES"]))),
            "vllm_classes": {name: _plain_linears(vllm, module) for name, module in sorted(modules.items())},
        }


def _version(wheel):
    metadata = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
    return re.search(r"^Version: (\S+)", wheel.read(metadata).decode(), re.MULTILINE)[1]


def _tables(wheel, path):
    assignments = (node for node in ast.parse(wheel.read(path)).body if isinstance(node, ast.Assign))
    return {node.targets[0].id: node.value for node in assignments}


def _entries(table):
    """The pairs of a dict, or of `OrderedDict([...])`."""
    if isinstance(table, ast.Dict):
        return ast.literal_eval(table).items()
    return [ast.literal_eval(pair) for pair in table.args[0].elts if isinstance(pair, ast.Tuple)]


def _plain_linears(wheel, module):
    """The layers that vLLM's code for a model builds without its quantization config, so that they must stay as is."""
    module = module if module.startswith("vllm.") else f"vllm.model_executor.models.{module}"
    modules = {module} | {name for name in _read(wheel, module)[0] if _MODEL_CODE.match(name)}
    layers = {layer for name in modules for layer in _read(wheel, name)[1]}
    return sorted({name for name, _ in layers} - {name for name, takes_config in layers if takes_config})


@functools.cache
def _read(wheel, module):
    """What a module imports, and its linear layers. A package that holds one model is read whole."""
    path = module.replace(".", "/")
    whole_package = path.startswith("vllm/models/")
    files = [name for name in wheel.namelist() if name.endswith(".py") and name.startswith(path)]
    imports, layers = set(), set()
    for tree in (ast.parse(wheel.read(name)) for name in files if name == f"{path}.py" or whole_package):
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and node.module:
                imports.add(f"{module.rpartition('.')[0]}.{node.module}" if node.level else node.module)
        for node in ast.walk(tree):
            match node:
                case ast.Assign([ast.Attribute(attr=name)], ast.Call() as call) if "Linear" in ast.unparse(call.func):
                    given = [*call.args, *(keyword.value for keyword in call.keywords)]
                    layers.add((name, any(re.search("quant_config|kwargs", ast.unparse(each)) for each in given)))
    return imports, layers
