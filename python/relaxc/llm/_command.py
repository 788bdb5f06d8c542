"""`relaxc generate`."""

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Sequence

from ..error import Error
from ._errors import fault
from ._generation import Generation
from ._hub import is_name, resolve
from ._model import Model, Prompt, load
from ._sampling import Sampler
from ._state import State

_BAD_INPUT = 1
_INTERRUPTED = 130
# A terminal would obey these.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def download(name: bytes) -> bytes:
    """For `relaxc compile`."""
    return os.fsencode(resolve(os.fsdecode(name))) if is_name(os.fsdecode(name)) else name


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "relaxc generate", description="Continue a text with a language model, or chat with it", allow_abbrev=False
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="A GGUF file, a Hugging Face folder or name, a GenAI folder, or an artifact")
    add("prompt", metavar="PROMPT", nargs="?", help="By default it is read from a pipe; a terminal starts a chat")
    add("--quantize", choices=["q8", "q4", "int8", "float16"], help="Round the weights")
    add("--cache", choices=["float16", "float32"], help="The dtype of the keys and values")
    add("--tokenizer", metavar="NAME", help="A folder, a tokenizer.json or a Hugging Face name to use instead")
    add("--max-tokens", metavar="N", type=int, help="By default it goes on until an end token")
    add("--temperature", metavar="T", type=float, default=0.0, help="By default 0, which takes the likeliest token")
    add("--top-k", metavar="K", type=int, help="Draw from so many of the likeliest tokens")
    add("--top-p", metavar="P", type=float, default=1.0, help="Draw from the likeliest that have this probability")
    add("--seed", metavar="N", type=int, help="The same seed gives the same text")
    add("--threads", metavar="N", type=int, help="By default, all that are available")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", metavar="TEXT", help="A system message for the chat template")
    form.add_argument("--raw", action="store_true", help="Continue the prompt as it is, without the chat template")
    return parser


def _start(model: Model, prompt: Prompt, options: argparse.Namespace, state: State) -> Generation:
    sampling = {name: getattr(options, name) for name in ("temperature", "top_k", "top_p", "seed")}
    return model.generate(prompt, options.max_tokens, state=state, **sampling)


def _show(generation: Generation, pieces: list[str]) -> None:
    """Prints the text as it comes, adding it to `pieces`, and then its speed."""
    try:
        for piece in generation:
            pieces.append(piece)
            shown = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], piece) if sys.stdout.isatty() else piece
            print(shown, end="", flush=True)
    finally:
        print(flush=True)
    if generation.prompt_length:
        prompt = f"{generation.prompt_length} tokens at {generation.prompt_length / generation.prompt_seconds:.0f}"
        text = f"{len(generation.tokens)} tokens at {generation.tokens_per_second:.1f}"
        print(f"[prompt: {prompt} a second; text: {text} a second]", file=sys.stderr)


def _chat(model: Model, messages: list[dict[str, str]] | None, options: argparse.Namespace) -> None:
    """Without `messages`, each line is a text of its own."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (`input` then edits lines)

    print("Ctrl-C stops an answer, and Ctrl-D ends the chat.", file=sys.stderr)
    state = model.start()
    while True:
        try:
            line = input("> ")
        except KeyboardInterrupt:
            print()
            continue
        except EOFError:
            return print()
        if not line.strip():
            continue
        question = {"role": "user", "content": line}
        pieces: list[str] = []
        try:
            _show(_start(model, line if messages is None else [*messages, question], options, state), pieces)
        except KeyboardInterrupt:
            pass
        except Error as error:
            print(f"{error}\nThe chat goes on without this turn.", file=sys.stderr)
            continue
        if messages is not None:
            messages += [question, {"role": "assistant", "content": "".join(pieces)}]


def _run(options: argparse.Namespace) -> None:
    Sampler(options.temperature, options.top_k, options.top_p, options.seed)  # So that a mistake shows before the wait.
    if options.temperature == 0 and (options.top_k is not None or options.top_p != 1):
        print("note: --top-k and --top-p make no difference without a --temperature", file=sys.stderr)
    model = load(options.model, options.quantize, options.threads, cache=options.cache, tokenizer=options.tokenizer)
    messages = None
    if options.system is not None:
        messages = [{"role": "system", "content": options.system}]
    elif model.has_chat_template and not options.raw:
        messages = []
    if options.prompt is None and sys.stdin.isatty():
        return _chat(model, messages, options)
    text = os.fsdecode(sys.stdin.buffer.read()) if options.prompt is None else options.prompt
    prompt = text if messages is None else [*messages, {"role": "user", "content": text}]
    _show(_start(model, prompt, options, model.start()), [])


def main(args: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(args)
    try:
        _run(options)
    except Error as error:
        print(error, file=sys.stderr)
        return _BAD_INPUT
    except OSError as problem:
        print(fault("io", f"cannot write the text: {problem.strerror}"), file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
