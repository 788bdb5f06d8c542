"""Finds a model by its path or by its name on Hugging Face."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ..error import Error
from ._errors import fault, require

TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "special_tokens_map.json",
)
_SETTINGS = ("config.json", "generation_config.json", "genai_config.json", "model.safetensors.index.json")
_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(/(?P<file>.+\.gguf))?", re.ASCII)
_FILE_SUFFIXES = (".gguf", ".json", ".onnx", ".py", ".rlx", ".safetensors")

# Picks what to download, given the name of a repository and its files.
_Choice = Callable[[str, list[str]], list[str]]


def resolve(source: str | os.PathLike[str]) -> Path:
    """`source` if that exists, or else the downloaded folder of `owner/name` or file of `owner/name/file.gguf`."""
    return _resolve(source, _model_files)


def resolve_tokenizer(source: str | os.PathLike[str]) -> Path:
    """Like `resolve`, but leaves a repository's weights where they are."""
    return _resolve(source, _tokenizer_files)


def is_name(text: str) -> bool:
    """Whether it has the form of a name on Hugging Face, and not that of a file."""
    name = _NAME.fullmatch(text)
    return name is not None and not name["repository"].endswith(_FILE_SUFFIXES)


def _resolve(source: str | os.PathLike[str], choose: _Choice) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise fault("invalid-argument", f"expected a path or a Hugging Face name, not {type(source).__name__}")
    text = os.fspath(source)
    if os.path.exists(text):
        return Path(text)
    name = _NAME.fullmatch(text)
    if not name or not is_name(text):
        raise fault("io", f"`{text}` does not exist, and is not a Hugging Face name such as `owner/name`")
    file = name["file"]
    if not file:
        return _download(name["repository"], choose)

    def only_the_file(repository: str, files: list[str]) -> list[str]:
        if file not in files:
            raise fault("io", f"`{repository}` has no file `{file}`{_gguf_choices(repository, files)}")
        return [file]

    return _download(name["repository"], only_the_file) / file


def _model_files(repository: str, files: list[str]) -> list[str]:
    top = [f for f in files if "/" not in f]
    weights = [f for f in top if f.endswith(".safetensors") and not f.startswith("consolidated")]
    if "genai_config.json" in top:
        weights += [f for f in top if re.search(r"\.onnx([._]data.*)?$", f)]
    if not weights:
        raise fault("io", f"`{repository}` has no safetensors weights{_gguf_choices(repository, files)}")
    return weights + [f for f in top if f in _SETTINGS + TOKENIZER_FILES]


def _tokenizer_files(repository: str, files: list[str]) -> list[str]:
    if "tokenizer.json" not in files:
        raise fault("io", f"`{repository}` has no tokenizer.json")
    return [f for f in files if f in TOKENIZER_FILES]


def _gguf_choices(repository: str, files: list[str]) -> str:
    choices = "".join(f"\n  {repository}/{f}" for f in sorted(files) if f.endswith(".gguf"))
    return choices and f"; name one of its GGUF files:{choices}"


def _download(repository: str, choose: _Choice) -> Path:
    require("huggingface_hub")
    import huggingface_hub as hub
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def snapshot(files: list[str], cached: bool) -> Path:
        patterns = [glob.escape(f) for f in choose(repository, files)]
        return Path(hub.snapshot_download(repository, allow_patterns=patterns, local_files_only=cached))

    try:
        with contextlib.suppress(errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError, Error):
            return snapshot([f.path for f in hub.get_cached_repo_tree(repository)], cached=True)
        with contextlib.nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            # Unlike `list_repo_files`, this fails at once when there is no network.
            return snapshot([f.rfilename for f in hub.model_info(repository).siblings or []], cached=False)
    except Error:
        raise
    except errors.GatedRepoError as error:
        message = f"`{repository}` is gated: ask for access on its Hugging Face page, then run `hf auth login`"
        raise fault("io", message) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        message = f"`{repository}` is neither a path nor a repository on Hugging Face"
        raise fault("io", f"{message}; if it is private, run `hf auth login`") from error
    except Exception as error:  # The hub's transports share no base class.
        raise fault("io", f"cannot download `{repository}`: {type(error).__name__}: {error}") from error
