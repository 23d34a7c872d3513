"""The vulnerability query mask of section 3.2.3 of the paper."""

from torch import Tensor, sigmoid

from upfix.learn.vqr.settings import Settings


def query_mask(scores: Tensor, alpha: float, beta: float) -> Tensor:
    """M = beta / (1 + exp(-alpha (m - 0.5)))."""
    return beta * sigmoid(alpha * (scores - 0.5))


def masks(scores: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """(batch, row, 1): M for the encoder's self-attention and for the cross-attention, or 0 where it is ablated."""
    mask = query_mask(scores, settings.alpha, settings.beta).unsqueeze(-1)
    zero = mask.new_zeros(())
    in_encoder = zero if settings.mask in ("none", "decoder") else mask
    in_decoder = zero if settings.mask in ("none", "encoder") else mask
    return in_encoder, in_decoder
