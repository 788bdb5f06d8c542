"""The names and signatures of `relaxc.onnxruntime`, against those of the installed package."""

import inspect
from types import ModuleType

import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as native

import relaxc
import relaxc.onnxruntime as ours

LEFT_OUT = {
    "A model is compiled by `relaxc compile`, and not into ONNX Runtime's contexts or packages": """
        ModelCompiler OrtCompileApiFlags OrtExternalInitializerInfo OrtEpContextData OrtEpContextDataBuffer
        ModelPackage ModelPackageComponentContext ModelPackageContext ModelPackageOptions ModelPackageWriteMode
        SessionOptions.set_ep_context_data_read_func SessionOptions.clear_ep_context_data_read_func""",
    "There is no other provider to load, choose, tune or give nodes to": """
        register_execution_provider_library unregister_execution_provider_library OrtEpAssignedNode
        OrtEpAssignedSubgraph SessionOptions.set_provider_selection_policy_delegate
        InferenceSession.get_provider_graph_assignment_info InferenceSession.set_ep_dynamic_options
        InferenceSession.get_tuning_results InferenceSession.set_tuning_results""",
    "They are about the memory and the streams of accelerators": """
        OrtSyncStream OrtDeviceMemoryType OrtDeviceVendorId OrtMemoryInfoDeviceType OrtMemoryInfo.create_v2
        OrtMemoryInfo.device_mem_type OrtMemoryInfo.device_vendor_id OrtEpDevice.create_sync_stream
        OrtEpDevice.memory_info InferenceSession.release_captured_graph""",
    "relaxc has no sparse tensors": """
        SparseTensor OrtSparseFormat OrtValue.as_sparse_tensor OrtValue.ort_value_from_sparse_tensor""",
    "An adapter's weights can be fed as inputs, and its file has ONNX Runtime's own format": """
        LoraAdapter AdapterFormat RunOptions.add_active_adapter""",
    "They are the native halves of `IOBinding` and `OrtValue`": """
        SessionIOBinding IOBinding.get_outputs_as_ortvaluevector InferenceSession.run_with_ortvaluevector""",
    "External data is read from the model's folder, or given by `add_external_initializers`": """
        SessionOptions.add_external_initializers_from_files_in_memory""",
    "relaxc has no such arena, so the settings are taken and dropped": """
        OrtArenaCfg.arena_extend_strategy OrtArenaCfg.initial_chunk_size_bytes OrtArenaCfg.max_mem
        OrtArenaCfg.initial_growth_chunk_size_bytes OrtArenaCfg.max_dead_bytes_per_chunk
        OrtArenaCfg.max_power_of_two_extend_bytes""",
    "It is left over from the import": "import_capi_exception",
}
# How to make one of the classes whose fields only an instance has.
EXAMPLES = {
    "ModelMetadata": lambda: ours.ModelMetadata("", "", "", "", 0, {}),
    "NodeArg": lambda: ours.NodeArg("", "", []),
    "OrtEpDevice": ours.OrtEpDevice,
    "OrtHardwareDevice": ours.OrtHardwareDevice,
    "RunOptions": ours.RunOptions,
}


def public(holder):
    names = [name for name in dir(holder) if not name.startswith("_")]
    return [name for name in names if not isinstance(getattr(holder, name), ModuleType)]


def pairs():
    """Each public name of the real package and of its classes, its value there, whether we have it, and ours."""
    for name in public(onnxruntime):
        theirs, mine = getattr(onnxruntime, name), getattr(ours, name, None)
        yield name, theirs, hasattr(ours, name), mine
        if isinstance(theirs, type) and mine and not hasattr(theirs, "__members__"):
            holder = EXAMPLES[name]() if name in EXAMPLES else mine
            for member in public(theirs):
                yield f"{name}.{member}", getattr(theirs, member), hasattr(holder, member), getattr(mine, member, None)


def test_all_that_is_left_out_has_a_reason():
    assert {name for name, _, is_there, _ in pairs() if not is_there} == set(" ".join(LEFT_OUT.values()).split())


def test_python_functions_take_the_same_arguments():
    compared = 0
    for name, theirs, is_there, mine in [*pairs(), ("", onnxruntime.InferenceSession.__init__, True, None)]:
        if is_there and (inspect.isfunction(theirs) or inspect.ismethod(theirs)):
            wanted, actual = (
                [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values() if p.name != "fallback"]
                for f in (theirs, mine or ours.InferenceSession.__init__)
            )
            assert actual == wanted, name
            compared += 1
    assert compared > 50


def test_enumerations_have_the_same_numbers():
    both = [(theirs, mine) for _, theirs, is_there, mine in pairs() if is_there and hasattr(theirs, "__members__")]
    assert len(both) == 7
    for theirs, mine in both:
        assert mine.__members__ == {name: int(value) for name, value in theirs.__members__.items()}


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults(kind):
    theirs, mine = getattr(onnxruntime, kind)(), getattr(ours, kind)()
    for name in public(theirs):
        if not callable(value := getattr(theirs, name)):
            assert getattr(mine, name) == getattr(value, "value", value), name


def test_each_exception_is_where_libraries_look_for_it():
    names = [name for name, kind in vars(native).items() if isinstance(kind, type) and issubclass(kind, Exception)]
    assert "InvalidArgument" in names
    for name in names:
        kind = getattr(ours, name)
        assert issubclass(kind, relaxc.Error)
        assert kind is getattr(ours.capi.onnxruntime_pybind11_state, name) is getattr(ours.capi._pybind_state, name)


def test_the_queries_answer_for_a_cpu():
    assert ours.__version__ == ours.get_version_string() == onnxruntime.__version__
    assert ours.get_device() == onnxruntime.get_device()
    assert ours.get_available_providers() == ours.get_all_providers() == onnxruntime.get_available_providers()[-1:]
    [(name, kind)] = [(each.ep_name, each.device.type) for each in ours.get_ep_devices()]
    assert (name, kind) in [(each.ep_name, int(each.device.type)) for each in onnxruntime.get_ep_devices()]


def test_relaxc_itself_has_the_common_names():
    common = [name for name in relaxc.__all__ if name in ours.__all__ and name != "set_seed"]
    assert {"GraphOptimizationLevel", "OrtValue", "get_device", "set_default_logger_severity"} < set(common)
    for name in [*common, *relaxc.session.__all__]:
        assert getattr(relaxc, name) is getattr(ours, name)
