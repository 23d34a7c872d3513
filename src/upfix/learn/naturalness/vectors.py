"""Doc2vec: a vector for a whole program, by which to tell how far a variant has strayed."""

from collections.abc import Mapping, Sequence

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedDocument  # type: ignore[import-untyped]
from gensim.models.doc2vec_inner import train_document_dm  # type: ignore[import-untyped]
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[np.generic]]

_SETTINGS = {"vector_size": 48, "window": 4, "min_count": 1, "sample": 0, "workers": 1}
_INFERENCE_RATES = np.linspace(0.025, 0.002, 5)


def fit(programs: Sequence[Sequence[int]], epochs: int, seed: int) -> Arrays:
    """What inference needs, as plain arrays: gensim's own format is a pickle."""
    documents = [TaggedDocument(list(map(str, program)), [number]) for number, program in enumerate(programs)]
    model = Doc2Vec(documents, epochs=epochs, seed=seed, **_SETTINGS)
    words = model.wv.index_to_key
    counts = [model.wv.get_vecattr(word, "count") for word in words]
    return {
        "words": np.array(list(map(int, words))),
        "counts": np.array(counts),
        "in": model.wv.vectors,
        "out": model.syn1neg,
    }


class Embedder:
    def __init__(self, arrays: Arrays) -> None:
        self._model = Doc2Vec(sorted_vocab=0, **_SETTINGS)
        self._model.build_vocab_from_freq(dict(zip(map(str, arrays["words"]), map(int, arrays["counts"]), strict=True)))
        self._model.wv.vectors, self._model.syn1neg = arrays["in"].copy(), arrays["out"].copy()

    def vector(self, program: Sequence[int]) -> NDArray[np.float32]:
        """Of length 1. `infer_vector` starts from a hash that differs between processes, so this starts from zero."""
        self._model.random = np.random.RandomState(0)
        words, vector = list(map(str, program)), np.zeros((1, _SETTINGS["vector_size"]), np.float32)
        fixed = {"learn_words": False, "learn_hidden": False, "doctags_lockf": np.ones(1, np.float32)}
        for rate in _INFERENCE_RATES:
            train_document_dm(self._model, words, [0], rate, doctag_vectors=vector, **fixed)
        return np.asarray(vector[0] / (np.linalg.norm(vector) or 1), np.float32)
