"""One model's config, headers and tokenizer, held against each other."""

from dataclasses import dataclass, replace
from typing import Self

from seatrial.checkpoint.config import Config, Role, read_config
from seatrial.checkpoint.families import HEAD, Blueprint, blueprint
from seatrial.checkpoint.files import Files
from seatrial.checkpoint.plan import ShardPlan, plan_shards
from seatrial.checkpoint.schemes import Recipe, recipe_for
from seatrial.checkpoint.side_files import LIMITS, cleaned, read_settings, side_files
from seatrial.checkpoint.tensors import FLOATS, Tensor
from seatrial.checkpoint.tokenizer.vocabulary import rows_needed
from seatrial.checkpoint.weights import Weights, find_weights, refuse_other_formats
from seatrial.errors import BadModel
from seatrial.submission.fields import Scheme

_EMBEDDINGS = tuple(f"{name}.weight" for name in ("embed_tokens", "wte", "word_embeddings", "embed_in", "shared"))
_BUFFERS = (".attn.bias", ".attention.bias", "masked_bias", "inv_freq", "position_ids")
_BOOKKEEPING = ("_scale", "_scale_inv", "scales", "_shape", "zero_point", "qzeros", "g_idx")
_CLASSIFIERS = {"score", "classifier", "classification_head", "logits_proj"}


@dataclass(frozen=True)
class Checkpoint:
    files: Files
    config: Config
    weights: Weights
    blueprint: Blueprint | None

    @classmethod
    def read(cls, files: Files, role: Role | None, weights: Weights | None = None) -> Self:
        """`weights` are for a caller that has found them already."""
        if weights is None:
            refuse_other_formats(files)
        config = read_config(files, role)
        return cls(files, config, Weights(), blueprint(config)).holding(weights or find_weights(files))

    def holding(self, weights: Weights) -> Self:
        """The same model with these weights, once they prove to be what its config describes."""
        tensors, known = weights.tensors, self.blueprint
        if any(name.endswith(".experts.gate_up_proj") for name in tensors):
            known = None  # Mixtral with its experts saved as one block, a layout that the format has no name for
        if self.config.quantization and weights.pickles:
            raise BadModel("it is quantized and pickled. Save it as safetensors, or submit the original model.")
        if tensors and known and not self.config.quantization:
            known.check(tensors)
        elif tensors:
            self._check_embedding(tensors)
        if tensors and self.is_classifier and not any(_CLASSIFIERS & set(name.split(".")) for name in tensors):
            raise BadModel("it has no classification head among its tensors. Save the trained classifier again.")
        return replace(self, weights=weights, blueprint=known)

    @property
    def plan(self) -> tuple[ShardPlan, ...]:
        """What becomes of each source shard. It is empty for pickles, until they are unpacked."""
        return plan_shards(self.weights.shards)

    def side_files(self, recipe: Recipe) -> dict[str, bytes]:
        """The configs, tokenizer and licence as they are to be stored, by file name."""
        return side_files(self.files, {"architectures": [self.config.architecture], **recipe.config_changes()})

    def check_side_files(self) -> list[str]:
        """Gives notes."""
        settings = read_settings(self.files)
        needed, rows = rows_needed(self.files), self.config.number("vocab_size")
        if embedding := _embedding(self.weights.tensors):
            rows = embedding.shape[0]
        if rows and needed > rows:
            raise BadModel(
                f"its tokenizer has {needed:,} tokens, and the model only {rows:,} embedding rows. "
                "Call `resize_token_embeddings` before saving, or use the model's own tokenizer."
            )
        for values in settings.values():
            cleaned(values)
        if any(values.get("auto_map") for values in settings.values()):
            return [f"Its remote code is left out: transformers' own {self.config.architecture} runs in its place."]
        return []

    @property
    def is_classifier(self) -> bool:
        return self.config.architecture.endswith("ForSequenceClassification")

    @property
    def is_tied(self) -> bool:
        """Whether the output layer is known to be the embedding over again."""
        return self.blueprint is not None and HEAD not in self.blueprint.others

    @property
    def unquantizable(self) -> str | None:
        """Why the weights pass through whatever the scheme, if they do."""
        if method := self.config.quantization:
            return f"it is already quantized, with {method}"
        if self.is_classifier:
            return "a classifier is stored as it is"
        if self.config.model_type == "gpt2":
            return "GPT-2's Conv1D layers do not load once quantized"
        return None if self.blueprint else f"this layout of {self.config.architecture} is not one that Seatrial knows"

    def recipe(self, scheme: Scheme, int4_group: int | None = None) -> Recipe:
        return recipe_for(scheme, None if self.unquantizable else self.blueprint, int4_group)

    @property
    def parameters(self) -> int:
        if self.blueprint and (self.weights.pickles or self.config.quantization):
            return self.blueprint.parameters
        if self.weights.pickles:
            return self.source_bytes // self._pickled_width
        tensors = self.weights.tensors
        tied_copy = HEAD if self.is_tied else None
        skipped = _BUFFERS + (_BOOKKEEPING if self.config.quantization else ())
        # A packed word is taken to hold 4-bit weights, as nearly all do.
        packing = {"I32": 8, "U8": 2} if self.config.quantization else {}
        counted = (tensor for name, tensor in tensors.items() if name != tied_copy and not name.endswith(skipped))
        return sum(tensor.count * packing.get(tensor.dtype, 1) for tensor in counted)

    def stored_bytes(self, recipe: Recipe) -> int:
        """Exact but for headers and configs; an estimate for pickles."""
        beside = sum(size for name, size in self.files.sizes.items() if name in LIMITS)
        if self.weights.pickles and not self.blueprint:
            return beside + self.source_bytes
        return beside + sum(part.size for tensor in self._tensors() for part in recipe.stored(tensor))

    def served_bytes(self, recipe: Recipe) -> int:
        """On a GPU, where what is not quantized is held in 16 bits."""
        if self.weights.pickles and not self.blueprint:
            return 2 * self.parameters
        parts = (part for tensor in self._tensors() for part in recipe.stored(tensor))
        return sum(2 * part.count if part.dtype in FLOATS else part.size for part in parts)

    def _tensors(self) -> list[Tensor]:
        if self.weights.pickles and self.blueprint:
            dtype = "F32" if self.source_bytes > 3 * self.blueprint.parameters else "F16"
            shapes = self.blueprint.linears | self.blueprint.others
            return [Tensor(name, dtype, shape) for name, shape in shapes.items()]
        return list(self.weights.tensors.values())

    @property
    def source_bytes(self) -> int:
        names = self.weights.pickles or [shard.name for shard in self.weights.shards]
        return sum(self.files.sizes[name] for name in names)

    @property
    def _pickled_width(self) -> int:
        dtype = self.config.values.get("dtype") or self.config.values.get("torch_dtype")
        return 2 if dtype in ("float16", "bfloat16") else 4

    def _check_embedding(self, tensors: dict[str, Tensor]) -> None:
        embedding, rows = _embedding(tensors), self.config.number("vocab_size")
        if embedding and rows and embedding.shape[0] != rows:
            raise BadModel(
                f"{embedding.name} has the shape {list(embedding.shape)}, and config.json calls for {rows} rows. "
                "Use the config that was saved with these weights."
            )


def _embedding(tensors: dict[str, Tensor]) -> Tensor | None:
    return next((t for name, t in tensors.items() if name.endswith(_EMBEDDINGS) and len(t.shape) == 2), None)
