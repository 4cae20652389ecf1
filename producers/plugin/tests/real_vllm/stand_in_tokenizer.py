"""Writes a tokenizer of whole words in the folder that it is given, for scripts/vllm-check."""

import sys

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

words = Tokenizer(models.WordLevel({f"w{number}": number for number in range(32)}, "w0"))
words.pre_tokenizer = pre_tokenizers.Whitespace()
PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w1").save_pretrained(sys.argv[1])
