"""Tiny models with a chat template."""

import json
import shutil

from tests.support.models import tiny

TEMPLATE = """\
{{- bos_token }}
{%- for message in messages %}
    {%- if strict is defined and (message.role == 'user') != (loop.index0 % 2 == 0) %}
        {{- raise_exception('Roles must alternate.') }}
    {%- endif %}
[{{ message.role }}] {{ message.content | trim }}{{ eos_token }}
{% endfor %}
{%- if add_generation_prompt %}[assistant]{% if enable_thinking %}<think>{% endif %}{% endif %}"""
MESSAGES = [
    {"role": "system", "content": "You are a ship's cook."},
    {"role": "user", "content": "What is for dinner?"},
    {"role": "assistant", "content": "Stew."},
    {"role": "user", "content": "And tomorrow?"},
]


def chat_model(folder, template=TEMPLATE, **generation_config):
    """Its weights are large enough that each reply depends on the whole prompt."""
    shutil.copytree(tiny(dtype="float32", initializer_range=0.2), folder)
    (folder / "chat_template.jinja").write_text(template)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": 2, **generation_config}))
    return folder
