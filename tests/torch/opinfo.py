"""Running the samples of an entry in PyTorch's database of operators, eagerly and compiled."""

import contextlib
import copy
import dataclasses
import io
import logging
import warnings
from unittest import mock

import torch
import torch.utils._pytree as pytree
from agreement import assert_agrees, assert_same_distribution
from torch.testing._internal import common_methods_invocations as database

import relaxc

# Each export has a fixed cost, but the time that it takes grows faster than the graph.
SAMPLES_PER_PROGRAM = 48
DRAWS = 1000
UNINITIALISED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}


def name_of(entry):
    return ".".join(filter(None, (entry.name, entry.variant_test_name)))


def _runs_on_cpu(entry):
    return entry.supports_dtype(torch.float32, "cpu") and not entry.name.startswith("jiterator")


ENTRIES = {name_of(entry): entry for entry in database.op_db if _runs_on_cpu(entry)}


class Sample:
    """A call of an operator, as a function of its tensors. It also gives those that the operator overwrites."""

    def __init__(self, entry, given):
        self.entry = entry
        self.leaves, self.structure = pytree.tree_flatten(
            ((given.input, *given.args), given.kwargs), is_leaf=lambda each: isinstance(each, torch.Size)
        )
        self.tensors = [_in_parts(leaf) for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        self.description = given.summary()
        copies, generator = [tensor.clone() for tensor in self.tensors], torch.get_rng_state()
        self.overwritten = []
        with contextlib.suppress(RuntimeError):  # What looks outside a view cannot work on a copy.
            self(copies)
        self.is_random = not generator.equal(torch.get_rng_state())
        self.overwritten = [i for i, each in enumerate(copies) if _has_changed(each, self.tensors[i])]

    def __call__(self, tensors):
        tensors = [each.clone() if i in self.overwritten else each for i, each in enumerate(tensors)]
        rest = iter(tensors)
        leaves = [_joined_as(leaf, next(rest)) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self.structure)
        results = [*pytree.tree_leaves(self.entry.op(*args, **kwargs)), *(tensors[i] for i in self.overwritten)]
        return [_in_parts(result) for result in results if result is not None]

    def exactly(self):
        """What eager gives in float64."""
        return self([tensor.double() if tensor.is_floating_point() else tensor for tensor in self.tensors])


def _has_changed(new, old):
    if old.layout != torch.strided:
        return False
    return new.shape != old.shape or not ((new == old) | (new.isnan() & old.isnan())).all()


def _in_parts(result):
    """Complex numbers exist only inside a compiled program."""
    if isinstance(result, torch.Tensor) and result.is_complex():
        return torch.view_as_real(result.resolve_conj())
    return result


def _joined_as(original, parts):
    return torch.view_as_complex(parts) if original.is_complex() else parts


class Calls(torch.nn.Module):
    def __init__(self, samples, on_failure):
        super().__init__()
        self.samples, self.on_failure = samples, on_failure

    def forward(self, *groups):
        results = []
        for sample, tensors in zip(self.samples, groups, strict=True):
            try:
                results.append(sample(tensors))
            except Exception:
                self.on_failure(sample)
        return results


@contextlib.contextmanager
def unseeded():
    """The database seeds each call of a random operator, which would make all draws the same."""
    with (
        mock.patch.object(database, "wrapper_set_seed", lambda op, *args, **kwargs: op(*args, **kwargs)),
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
    ):
        yield


def samples_of(entry, dtype=torch.float32):
    torch.manual_seed(0)
    return [Sample(entry, given) for given in entry.sample_inputs("cpu", dtype)]


def _copied(tensor):
    """With the rest of its storage, if it is a view."""
    return copy.deepcopy(tensor.detach()) if tensor.layout == torch.strided else tensor.clone()


def _inputs_of(samples):
    """Samples may share tensors, which must not be taken as one input."""
    return tuple([_copied(tensor) for tensor in sample.tensors] for sample in samples)


def _export(calls, is_symbolic):
    groups, shapes = _inputs_of(calls.samples), torch.export.ShapesCollection()
    for tensor in pytree.tree_leaves(groups) if is_symbolic else ():
        shapes[tensor] = [torch.export.Dim.AUTO] * tensor.ndim
    logging.disable()
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return torch.export.export(calls, groups, dynamic_shapes=shapes if is_symbolic else None)
    except Exception:
        return None
    finally:
        logging.disable(logging.NOTSET)


def programs_of(samples, most=SAMPLES_PER_PROGRAM, is_symbolic=False):
    """Exported programs, each with its samples. Those that PyTorch cannot export are in none."""
    for first in range(0, len(samples), most):
        group, untraceable = samples[first : first + most], []
        program = _export(Calls(group, untraceable.append), is_symbolic)
        if untraceable:
            yield from programs_of([each for each in group if each not in untraceable], most, is_symbolic)
        elif program is not None:
            yield program, group
        elif len(group) > 1:
            yield from programs_of(group, (len(group) + 1) // 2, is_symbolic)


@dataclasses.dataclass
class Outcome:
    matches: int = 0
    refusals: list[str] = dataclasses.field(default_factory=list)


def outcome_of(samples, most=SAMPLES_PER_PROGRAM, is_symbolic=False):
    """Raises an exception unless each sample that exports matches eager or is refused."""
    outcome = Outcome()
    for program, group in programs_of(samples, most, is_symbolic):
        try:
            check(program, group)
            outcome.matches += len(group)
        except relaxc.Error as error:
            if len(group) > 1:  # One sample must not hide the answers of the others.
                alone = outcome_of(group, 1, is_symbolic)
                if alone.matches == len(group):
                    raise
                outcome.matches += alone.matches
                outcome.refusals += alone.refusals
            elif error.code == "unsupported":
                outcome.refusals.append(str(error))
            elif _runs_in_pytorch(program, group):
                raise
    return outcome


def _runs_in_pytorch(program, samples):
    """An export may be faulty, and assert what is not so."""
    try:
        program.module()(*_inputs_of(samples))
    except RuntimeError:
        return False
    return True


def check(program, samples):
    """Compiles `program`, and compares it with eager."""
    compiled = relaxc.compile(program, threads=1)
    inputs = [tensor.contiguous() for tensor in pytree.tree_leaves(_inputs_of(samples))]
    draws = [compiled(*inputs) for _ in range(DRAWS if any(sample.is_random for sample in samples) else 1)]
    for position, sample in enumerate(samples):
        try:
            _compare(sample, [draw[position] for draw in draws])
        except AssertionError as error:
            error.add_note(sample.description)
            raise


def _compare(sample, draws):
    for position, (actual, expected) in enumerate(zip(draws[0], sample(sample.tensors), strict=True)):
        actual = torch.from_dlpack(actual)
        if not isinstance(expected, torch.Tensor):
            expected = torch.tensor(expected, dtype=torch.float64 if isinstance(expected, float) else None)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if not sample.is_random and sample.entry.name not in UNINITIALISED:
            assert_agrees(actual, expected, lambda position=position: sample.exactly()[position])
    if sample.is_random:
        references = [sample(sample.tensors) for _ in draws]
        for ours, theirs in zip(zip(*draws, strict=True), zip(*references, strict=True), strict=True):
            assert_same_distribution(torch.stack([torch.from_dlpack(each) for each in ours]), torch.stack(theirs))
