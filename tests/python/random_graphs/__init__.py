"""Seeded random ONNX graphs, aimed at what the optimiser does, and judged by ONNX Runtime.

A graph is made of *motifs*: functions that add a node or a few to a `Builder`, and give what they make. It has about 5
to 25 nodes, and is compiled once and run at up to twelve *points*: sets of values of its symbolic extents, with 0 and 1
among them. Each node is run in ONNX Runtime as it is added, so motifs need no shape rules, and the graph is valid at
every point that it keeps.

A difference is not counted as wrong if onnx.reference sides with relaxc ("disputed"), or if rounding errors in the
intermediates could explain it ("unstable").
"""
