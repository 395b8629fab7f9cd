"""A trained network as an ONNX file."""

import copy
import io
import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from spinedegen.reports.folder import replacing


def export(
    network: torch.nn.Module,
    example: tuple[int, ...],
    path: Path,
    *,
    any_size: bool,
    typical: Iterable[torch.Tensor] | None = None,
) -> None:
    """Weights are stored in 16 bits. With `typical` batches to set their ranges, convolutions also run in 8."""
    free = {axis: f"n{axis}" for axis in range(len(example)) if axis == 0 or (any_size and axis > 1)}
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(network).float().cpu().eval().to(memory_format=torch.contiguous_format),
            (torch.zeros(example),),
            buffer,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": free},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        if typical is not None:
            model = _quantised(model, typical, partial)
        _halve_weights(model)
        partial.write_bytes(model.SerializeToString())


def _quantised(model: onnx.ModelProto, typical: Iterable[torch.Tensor], scratch: Path) -> onnx.ModelProto:
    from onnxruntime import quantization

    batches = ({"input": batch.float().cpu().contiguous().numpy()} for batch in typical)
    convolutions = [n for n, node in enumerate(model.graph.node) if node.op_type == "Conv"]
    # The preparation of the picture and the final scores stay exact.
    inner = [node.name for node in model.graph.node[convolutions[0] : convolutions[-1]]]
    logging.disable(logging.WARNING)  # advice on a step that the exporter has done
    try:
        quantization.quantize_static(
            model,
            scratch,
            SimpleNamespace(get_next=lambda: next(batches, None)),
            op_types_to_quantize=["Conv", "Relu", "Add", "Concat", "MaxPool"],
            nodes_to_quantize=inner,
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(scratch)


def _halve_weights(model: onnx.ModelProto) -> None:
    """ONNX Runtime widens them again when it loads them."""
    for weight in model.graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.size > 1000:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [weight.name], [name], to=weight.FLOAT))
