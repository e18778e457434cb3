"""What leaves in another system's format: ONNX graphs and Prometheus metrics."""
