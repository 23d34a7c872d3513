"""VQR: automated vulnerability repair through vulnerability queries (Fu et al.).

A locator scores each token, the scores become a mask, and a T5 that reads the mask writes edits. Training needs torch.
Proposing and measuring need only ONNX Runtime, and do not import torch.
"""
