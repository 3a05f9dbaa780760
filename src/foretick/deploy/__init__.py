"""The tested policy in a terminal: ONNX, the Expert Advisor and the live runner."""
