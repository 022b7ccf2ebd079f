"""python -m scripts.architectures [--wheels VLLM TRANSFORMERS] [--only TYPE...]

Writes the catalog from the installed transformers, and the docs' list from the catalog. It takes about four minutes.
"""

import argparse
import json
from pathlib import Path

import transformers

from scripts.architectures import catalog
from scripts.architectures.image import read_image
from scripts.architectures.page import page

ROOT = Path(__file__).parents[2]
CATALOG = ROOT / "seatrial/checkpoint/architectures/catalog.json"
PAGE = ROOT / "docs/architectures.md"
IMAGE = Path(__file__).with_name("image.json")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wheels", nargs=2, help="read image.json again, from the wheels that the image installs")
    parser.add_argument("--only", nargs="*", help="describe only these model types again")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    if arguments.wheels:
        IMAGE.write_text(formatted(read_image(*arguments.wheels)) + "\n")
    image = json.loads(IMAGE.read_text())
    before = json.loads(CATALOG.read_text()) if arguments.only is not None else {}

    def section(name, model_types, describe):
        entries = dict(before.get(name, {}))
        entries |= {each: describe(each) for each in model_types if not before or each in arguments.only}
        return {key: entry for key, entry in sorted(entries.items()) if entry}

    models = section("models", catalog.model_types(), lambda each: catalog.describe_model(each, image))
    wrappers = section("wrappers", catalog.wrapper_types(), lambda each: catalog.describe_wrapper(each, image, models))
    classifiers = section(
        "classifiers", catalog.classifier_types(), lambda each: catalog.describe_classifier(each, image, models)
    )
    whole = {
        "versions": {
            "transformers": transformers.__version__,
            "image_transformers": image["transformers"],
            "image_vllm": image["vllm"],
        },
        "words": catalog.describe_words(),
        "text_twins": catalog.TEXT_TWINS,
        "tokenizers": catalog.describe_tokenizers(),
        "wrappers": wrappers,
        "models": models,
        "classifiers": classifiers,
    }
    CATALOG.write_text(formatted(whole) + "\n")
    PAGE.write_text(page(whole))


def formatted(value, depth=0):
    """JSON with a line for each tensor, so that a regeneration reads well as a diff."""
    text = json.dumps(value)
    if not isinstance(value, dict) or len(text) <= 160 or "shape" in value:
        return text
    lines = (f"{' ' * (depth + 1)}{json.dumps(key)}: {formatted(item, depth + 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + "\n" + " " * depth + "}"


if __name__ == "__main__":
    main()
