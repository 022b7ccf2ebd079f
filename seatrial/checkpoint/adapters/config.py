"""adapter_config.json. Each of peft's options is honoured, refused by name, or known to change no weight."""

import math
import time
from typing import Annotated, Any

import regex
from pydantic import ConfigDict, Field, PositiveInt, PrivateAttr, ValidationError, model_validator

from seatrial.checkpoint.repos.files import MIB, Files, quoted
from seatrial.errors import BadModel
from seatrial.values import NotBoolean, Value, explain

NAME = "adapter_config.json"
LIMIT = MIB
PATTERN_SECONDS = 10
"""The CPU time that all of one adapter's regular expressions may take together."""

MERGE_IT_YOURSELF = "Merge it with peft's `merge_and_unload`, and submit the result."

REFUSED = {
    "alora_invocation_tokens": "an activated LoRA applies to some tokens only, so no merged model equals it.",
    "arrow_config": "Arrow picks among adapters for each token, so no merged model equals it.",
    "kasa_config": f"KaSA rewrites the base's weights as it loads. {MERGE_IT_YOURSELF}",
    "layer_replication": f"it repeats layers of the base. {MERGE_IT_YOURSELF}",
    "megatron_config": f"it was trained on Megatron's parallel layers. {MERGE_IT_YOURSELF}",
    "use_bdlora": f"its factors are block-diagonal. {MERGE_IT_YOURSELF}",
    "use_qalora": "QA-LoRA pools the inputs of a GPTQ model, and does not apply to the original one.",
    "enable_lora": f"it adapts parts of a fused layer, as peft did before 0.3. {MERGE_IT_YOURSELF}",
}
# These steer training or loading only. fan_in_fan_out is among them because peft corrects it from the layer's type,
# and `bias` because the trained biases are in the adapter's file whatever it says.
WITHOUT_EFFECT = frozenset(
    {
        *("astra_config", "corda_config", "eva_config", "loftq_config", "lora_ga_config"),
        *("monteclora_config", "velora_config", "lora_dropout", "qalora_group_size", "megatron_core"),
        *("auto_mapping", "inference_mode", "merge_weights", "peft_version", "runtime_config"),
        *("bias", "fan_in_fan_out"),
    }
)
# Every other way to start an adapter also rewrites the base, and the adapter is then right only for that copy.
_STARTS_THAT_KEEP_THE_BASE = ("gaussian", "eva", "orthogonal", "mica", "nora")

Rank = Annotated[PositiveInt, NotBoolean]
Alpha = Annotated[float, Field(allow_inf_nan=False), NotBoolean]


class AdapterConfig(Value):
    """The options that decide the merged weights, with peft's names and defaults."""

    model_config = ConfigDict(extra="allow")

    peft_type: str
    task_type: str | None = None
    base_model_name_or_path: str | None = None
    revision: str | None = None
    r: Rank = 8
    lora_alpha: Alpha = 8
    rank_pattern: dict[str, Rank] = Field(default_factory=dict)
    alpha_pattern: dict[str, Alpha] = Field(default_factory=dict)
    use_rslora: bool = False
    use_dora: bool = False
    lora_bias: bool = False
    init_lora_weights: bool | str = True
    target_modules: str | tuple[str, ...] | None = None
    exclude_modules: str | tuple[str, ...] = ()
    layers_to_transform: int | tuple[int, ...] = ()
    layers_pattern: str | tuple[str, ...] = ()
    target_parameters: tuple[str, ...] = ()
    modules_to_save: tuple[str, ...] = ()
    trainable_token_indices: tuple[int, ...] | dict[str, tuple[int, ...]] = ()
    ensure_weight_tying: bool = False

    _patterns: "_Patterns" = PrivateAttr(default_factory=lambda: _Patterns())

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value is not None}

    @property
    def unknown(self) -> dict[str, Any]:
        """The options that are set, and that the peft which we know does not have."""
        extra = self.model_extra or {}
        return {key: value for key, value in extra.items() if value and key not in WITHOUT_EFFECT}

    def rank(self, module: str) -> int:
        key = self._first_match(self.rank_pattern, module)
        return self.r if key is None else self.rank_pattern[key]

    def scale(self, module: str) -> float:
        key = self._first_match(self.alpha_pattern, module)
        alpha = self.lora_alpha if key is None else self.alpha_pattern[key]
        rank = self.rank(module)
        return alpha / (math.sqrt(rank) if self.use_rslora else rank)

    def targets_module(self, module: str) -> bool:
        """peft loads a module's factors only if the config still selects it, which an edited config may not."""
        if self._selects(self.exclude_modules, module):
            return False
        if self.target_modules is None:
            return not self.target_parameters  # peft then picks by the architecture, as it did for training
        if self.target_modules == "all-linear":
            return True
        if not self._selects(self.target_modules, module):
            return False
        return isinstance(self.target_modules, str) or module in self.target_modules or self._in_chosen_layer(module)

    def targets_parameter(self, parameter: str) -> bool:
        return self._selects(self.target_parameters, parameter)

    def trains_whole(self, module: str) -> bool:
        return any(module.endswith(name) for name in self.modules_to_save)

    def token_indices(self, module: str) -> tuple[int, ...]:
        indices = self.trainable_token_indices
        if isinstance(indices, dict):
            return next((rows for name, rows in indices.items() if module.endswith(name)), ())
        return indices

    def _first_match(self, patterns: dict[str, Any], module: str) -> str | None:
        matching = (key for key in patterns if self._patterns.match(rf"(.*\.)?({key})$", module))
        return next(matching, module if module in patterns else None)

    def _selects(self, choice: str | tuple[str, ...], name: str) -> bool:
        """A string is a regular expression for the whole name. A list holds the ends of names."""
        if isinstance(choice, str):
            return bool(self._patterns.match(choice, name, whole=True))
        return any(name == end or name.endswith(f".{end}") for end in choice)

    def _in_chosen_layer(self, module: str) -> bool:
        layers = (self.layers_to_transform,) if isinstance(self.layers_to_transform, int) else self.layers_to_transform
        if not layers:
            return True
        names = (self.layers_pattern,) if isinstance(self.layers_pattern, str) else self.layers_pattern
        for name in [name for name in names if name] or ["[^.]*"]:
            if found := self._patterns.match(rf"(?:^|.*?\.){name}\.(?P<layer>\d+)\.", module):
                return int(found["layer"]) in layers
        return False


class _Patterns:
    """Runs a stranger's regular expressions, some of which would never finish, within one budget of time."""

    def __init__(self) -> None:
        self._seconds_left: float = PATTERN_SECONDS
        self._compiled: dict[str, regex.Pattern[str]] = {}

    def match(self, pattern: str, text: str, whole: bool = False) -> regex.Match[str] | None:
        started = time.thread_time()
        try:
            if self._seconds_left <= 0:
                raise TimeoutError
            if pattern not in self._compiled:
                self._compiled[pattern] = regex.compile(pattern)
            compiled = self._compiled[pattern]
            return (compiled.fullmatch if whole else compiled.match)(text, timeout=self._seconds_left)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError):  # Odd flags raise these too.
            raise BadModel(f"{NAME} has a broken regular expression, {quoted(pattern)}. Mend it.") from None
        except TimeoutError:
            raise BadModel(
                f"the regular expressions in {NAME} take over {PATTERN_SECONDS} s to match, "
                f"ending at {quoted(pattern)}. Use plain module names."
            ) from None
        finally:
            self._seconds_left -= time.thread_time() - started


def read_adapter_config(files: Files) -> AdapterConfig:
    values = files.read_json(NAME, LIMIT)
    if "peft_type" not in values and "lora_parameters" in values:
        raise BadModel("it is an MLX adapter. Fuse it into its base with `mlx_lm.fuse`, and submit the result.")
    if (kind := values.get("peft_type")) != "LORA":
        raise BadModel(f"its peft_type is {quoted(kind)}, and only LORA adapters are merged. {MERGE_IT_YOURSELF}")
    for key, reason in REFUSED.items():
        if values.get(key):
            raise BadModel(f"{NAME} sets {key}: {reason}")
    try:
        config = AdapterConfig.model_validate(values)
    except ValidationError as error:
        raise BadModel(str(explain(error.errors(), NAME))) from None
    start = config.init_lora_weights
    if isinstance(start, str) and start.lower() not in _STARTS_THAT_KEEP_THE_BASE:
        raise BadModel(
            f"its init_lora_weights is {quoted(start)}, so it was trained on a changed copy of its base. Save it as a "
            "plain LoRA with `save_pretrained(path_initial_model_for_weight_conversion=...)`, or merge it yourself."
        )
    # peft turns each of its variants on with a flag or a block of options. A lone number or word only tunes one.
    for key, value in config.unknown.items():
        if isinstance(value, bool | dict | list):
            raise BadModel(
                f"{NAME} sets {quoted(key)}, which Seatrial does not know, and which may change the weights. "
                f"Remove it if it does not. {MERGE_IT_YOURSELF}"
            )
    return config
