"""A real llama-server on loopback, with a small chat model converted for it."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_KEY = "key-for-the-test-server"


@contextmanager
def llama_server(folder):
    """Gives the settings that point upfix at it."""
    model = folder / "model.gguf"
    vocabulary = _convert(model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", port, "--api-key", _KEY, "-c", 4096, "-np", 1, "-t", 1, "--offline"]
    # Left alone, so small a model fills every string and list to its limit, which takes minutes.
    options += [part for end in ('",', "]") for part in ("--logit-bias", f"{vocabulary[end]}+15")]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(["llama-server", "-m", model, *map(str, options)], stdout=output, stderr=output)
    try:
        while not _is_ready(port):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        yield {"UPFIX_LLM_URL": f"http://127.0.0.1:{port}/v1", "UPFIX_LLM_MODEL": "small", "UPFIX_LLM_KEY": _KEY}
    finally:
        server.kill()
        server.wait()
        model.unlink()


def _is_ready(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


def _convert(target):
    gguf, hub, tensors = map(pytest.importorskip, ("gguf", "huggingface_hub", "safetensors.torch"))
    names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    *settings, weights = (Path(hub.hf_hub_download(MODEL, name)) for name in names)
    config, tokenizer, chat = (json.loads(path.read_text("utf-8")) for path in settings)
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(chat["chat_template"])
    renamed = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in tensors.load_file(weights).items():
        array = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp interleaves each head's rotary halves
            array = array.reshape(-1, 2, head_size // 2, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(renamed.get_name(name, try_suffixes=(".weight",)), gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return vocabulary
