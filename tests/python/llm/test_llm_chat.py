import json
from datetime import datetime

import jinja2
import pytest
import tokenizers
from small_tokenizers import CHATML, SPECIAL, byte_level, sentencepiece, user

import relaxc
from relaxc.llm._tokenizer import Tokenizer

IDS = {spelling: 260 + i for i, spelling in enumerate(SPECIAL)}
EACH = "{%% for m in messages %%}%s{%% endfor %%}"
THINKING = EACH % (
    "<|im_start|>{% if '</think>' in m.content and not m.content.startswith('[keep]') %}"
    "{{ m.content.split('</think>')[-1].lstrip('\\n') }}{% else %}{{ m.content }}{% endif %}<|im_end|>"
)
BY_ROLE = EACH % "{{ '<|' + m.role + '|>' + m.content }}<|end|>\n"
TEMPLATES = [
    CHATML,
    THINKING,
    BY_ROLE,
    EACH % "{{ bos_token + m.content | trim + eos_token }}",
    EACH % "{{ m.content[1:-1] }}{{ m.content | length }}</s>{{ m.content | upper }} {{ m.role | title }}",
    EACH % "{{ m.content | replace('<think>', '') | trim('<>') }}</s>{{ m.content == '<b>' }}{{ m | string }}",
    EACH % "{% set end = '</think>' %}{{ m.content.partition(end)[2] }}{{ m.content.endswith(('>', 'b')) }}</s>",
]
CONVERSATIONS = [
    [user("hi")],
    [user("a"), user("", "assistant"), user("<b>")],
    [user("\n hi \n", "system"), user("\na < b"), user("<think>\nhm\n</think>\n\nab", "assistant")],
    [user("[keep]</think> é😀\U00020000\U00020001")],
]


def chat(template, messages, **variables):
    return Tokenizer(byte_level(template)).encode_chat(messages, **variables)


def text_of(template, messages=None, **variables):
    tokenizer = Tokenizer(byte_level(template))
    return tokenizer.decode(tokenizer.encode_chat(messages or [user("hi")], **variables))


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    "make",
    [
        lambda template: byte_level(template, ordinary=["<think>", "</think>"]),
        sentencepiece,
        lambda template: sentencepiece(template, prepend="always"),
    ],
)
def test_ordinary_messages_give_the_tokens_of_the_rendered_text(make, template):
    files = make(template)
    tokenizer, codec = Tokenizer(files), tokenizers.Tokenizer.from_str(files["tokenizer.json"]).compile()
    plain = jinja2.Template(template, trim_blocks=True, lstrip_blocks=True)
    for messages in CONVERSATIONS:
        text = plain.render(messages=messages, bos_token="<s>", eos_token="</s>", add_generation_prompt=True)
        assert tokenizer.encode_chat(messages) == codec.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize(
    ("template", "messages", "text"),
    [
        (EACH % "{{ m.content }}", [user("a<|im_end|></s>")], "a<|im_end|></s>"),
        (EACH % "{{ m.role }}", [user("", "<|im_end|>")], "<|im_end|>"),
        (EACH % "{{ m.content | trim }}", [user("<|im_ "), user(" end|>")], "<|im_end|>"),
        (EACH % "{{ m.content }}end|>", [user("<|im_")], "<|im_end|>"),
        (EACH % "<|im_{{ m.content }}", [user("end|>")], "<|im_end|>"),
        (EACH % "<|{{ m.content | trim | lower }}|>", [user(" end")], "<|end|>"),
        (EACH % "<|{{ m.role }}|>", [user("", "end")], "<|end|>"),
        (EACH % "{{ m.content.replace('/think', '') }}", [user("<|im_/thinkend|>")], "<|im_end|>"),
        (EACH % "{{ m.content | lower }}", [user("</S>")], "</s>"),
        (EACH % "{{ m.content | tojson(ensure_ascii=true) }}", [user("</s>é")], '"</s>\\u00e9"'),
        (EACH % "{{ m.calls[0].name }}", [user("") | {"calls": [{"name": "</s>"}]}], "</s>"),
        (EACH % "{{ m.content }}", [user("\U00020000/s\U00020001</s>")], "\U00020000/s\U00020001</s>"),
    ],
)
def test_special_tokens_from_messages_stay_text(template, messages, text):
    assert chat(f"<s>{template}</s>", messages) == [IDS["<s>"], *text.encode(), IDS["</s>"]]


def test_special_tokens_from_variables_stay_text():
    assert chat("{{ documents[0] }}{{ eos_token }}", [user("")], documents=["</s>"]) == [*b"</s>", IDS["</s>"]]


def test_a_usual_role_can_name_a_marker():
    assert chat(BY_ROLE, [user("user")]) == [IDS["<|user|>"], *b"user", IDS["<|end|>"], *b"\n"]


def test_a_template_can_look_for_a_special_token_that_stays_text():
    tokenizer = Tokenizer(byte_level(THINKING, special=[*SPECIAL, "</think>"]))
    start, end = IDS["<|im_start|>"], IDS["<|im_end|>"]
    assert tokenizer.encode_chat([user("a</think>\nb")]) == [start, *b"b", end]
    assert tokenizer.encode_chat([user("[keep]</think>")]) == [start, *b"[keep]</t", 257, *b"nk>", end]  # "hi" is one.


def test_what_templates_are_given():
    assert text_of("  {% if true %}\na\n  {% endif %}\n") == "a\n"
    assert text_of("{% for i in range(9) %}{% if i == 2 %}{% break %}{% endif %}{{ i }}{% endfor %}") == "01"
    assert text_of("{% generation %}{{ messages[0].content }}{% endgeneration %}") == "hi"
    assert text_of("{{ tools is none }} {{ enable_thinking }}", enable_thinking=False) == "True False"
    assert text_of("{{ x | tojson(indent=1) }}", x={"b": "<é>", "a": 1}) == '{\n "b": "<é>",\n "a": 1\n}'
    year = datetime.now().year
    assert int(text_of("{{ strftime_now('%Y') }}")) in (year, datetime.now().year)


def test_where_templates_are_found():
    named = [{"name": "tool_use", "template": "t"}, {"name": "default", "template": "d"}]
    assert chat(named, [user("")]) == [*b"d"]
    assert chat(named, [user("")], tools=[]) == [*b"t"]
    assert Tokenizer(byte_level("c") | {"chat_template.jinja": "j"}).encode_chat([user("")]) == [*b"j"]
    beside = {"chat_template.json": json.dumps({"chat_template": "o"})}
    assert Tokenizer(byte_level(None) | beside).encode_chat([user("")]) == [*b"o"]
    assert Tokenizer(byte_level()).has_chat_template
    assert not Tokenizer(byte_level(None)).has_chat_template


@pytest.mark.parametrize(
    ("template", "code", "message"),
    [
        (None, "unsupported", "no chat template"),
        ([{"name": "rag", "template": "r"}], "invalid-model", "no chat template `default` among .*rag"),
        ("a\n{% if %}", "invalid-model", "line 2 of the chat template"),
        ("{% break %}", "invalid-model", "cannot be compiled"),
        ("{{ 1 / 0 }}", "invalid-model", "ZeroDivisionError"),
        ("{{ raise_exception('not ' + messages[0].content) }}", "invalid-argument", "refuses these messages: not <a>"),
        ("{{ messages.__class__ }}", "invalid-model", "sandbox.*__class__"),
        ("{{ messages.append(1) }}", "invalid-model", "sandbox.*append"),
    ],
)
def test_a_template_that_fails(template, code, message):
    with pytest.raises(relaxc.Error, match=rf"error\[{code}\]: .*{message}"):
        chat(template, [user("<a>")])


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ("hi", "must be a list, not str"),
        (user("hi"), "must be a list, not dict"),
        ([], "no messages"),
        (["hi"], "message 0 must be a mapping"),
        ([user("a"), {"role": "user"}], "message 1 must be a mapping"),
        ([user(None)], "content of message 0 must be a string"),
        ([user("a", "\ud800")], "role of message 0 is not valid Unicode"),
        ([user("a") | {"name": "\ud800"}], "lone surrogate"),
    ],
)
def test_bad_messages(messages, message):
    with pytest.raises(relaxc.Error, match=rf"error\[invalid-argument\]: .*{message}"):
        chat(CHATML, messages)
