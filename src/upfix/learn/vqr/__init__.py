"""VQR: automated vulnerability repair through vulnerability queries (Fu et al.).

A locator scores each token, the scores become a mask, and a repairer that reads the mask writes edits. Each is either
a pretrained transformer (`transformer/`) or a small network from scratch (`tiny/`). Training needs torch. Proposing
and measuring need only ONNX Runtime, and do not import torch.
"""
