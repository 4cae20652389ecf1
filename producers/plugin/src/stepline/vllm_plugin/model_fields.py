"""Picks the fields of a model's config that tell its layers' kinds."""

from stepline.foreign import VllmConfig
from stepline.messages import describe, warn_once

_NAMES = (
    "model_type",
    "num_hidden_layers",
    "num_layers",
    "n_layer",
    "n_layers",
    "num_nextn_predict_layers",
    # Attention.
    "layer_types",
    "sliding_window",
    "sliding_window_pattern",
    "use_sliding_window",
    "max_window_layers",
    "full_attention_interval",
    "kv_lora_rank",
    "compress_ratios",
    # Experts.
    "n_routed_experts",
    "num_local_experts",
    "num_experts",
    "first_k_dense_replace",
    "moe_layer_freq",
    "decoder_sparse_step",
    "interleave_moe_layer_step",
    "mlp_only_layers",
    "num_hash_layers",
    "n_hash_layers",
)
_MAX_ITEMS = 512
_MAX_WORD = 40


def model_fields(config: VllmConfig) -> dict[str, object] | None:
    """All of them or none, since a field left out could give wrong kinds."""
    try:
        text = getattr(config.model_config, "hf_text_config", None)
        found = {name: getattr(text, name, None) for name in _NAMES}
        return {name: _plain(value) for name, value in found.items() if value is not None} or None
    except Exception as error:  # A model's own code can compute these fields.
        warn_once(f"the model's config gave no kinds of layers ({describe(error)})")
        return None


def _plain(value: object) -> object:
    if isinstance(value, list | tuple) and len(value) <= _MAX_ITEMS:
        return [_scalar(item) for item in value]
    return _scalar(value)


def _scalar(value: object) -> object:
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    if isinstance(value, float) and value.is_integer():
        return _scalar(int(value))
    if isinstance(value, str) and value.isascii() and len(value) <= _MAX_WORD:
        return value
    raise ValueError(f"a field holds an unexpected {type(value).__name__}")
