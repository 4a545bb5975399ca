"""The optional sentence encoder, which reads what a source post means."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from stream_hmm.arrays import Floats
from stream_hmm.errors import InputError
from stream_hmm.rumours.words import BYTES_READ

_LINKS_AND_MENTIONS = re.compile(r"https?://\S+|@\w+")
_MOST_TOKENS = 128
_PROBE = "The bridge is reported to have closed this morning."


class Encoder:
    """An ONNX transformer with mean pooling. `name` is a folder, or a repository on the hub."""

    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError as error:
            raise InputError("an encoder needs: pip install 'stream-hmm[encoder]'") from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            tokenizer = tokenizers.Tokenizer.from_file(_locate(name, "tokenizer.json"))
            self._session = onnxruntime.InferenceSession(_locate(name, "onnx/model.onnx"), options)
        except Exception as error:  # None of the three libraries has one class for its errors.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot load the encoder {name}: {cause}") from error
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.signature = self.embed(_PROBE)
        """The embedding of one fixed sentence, which tells this encoder from others."""

    def embed(self, text: str) -> Floats:
        """A unit vector. Texts go through alone, as padding to a batch would change the result."""
        ids = np.array([self._tokenizer.encode(_LINKS_AND_MENTIONS.sub("", text[:BYTES_READ])).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        pooled: Floats = tokens.mean(axis=0, dtype=np.float64)
        return np.asarray(pooled / np.sqrt(np.square(pooled).sum()))


@cache
def load_encoder(name: str) -> Encoder:
    """One encoder for all the monitors of a process."""
    return Encoder(name)


def _locate(name: str, file: str) -> str:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return str(folder / file if (folder / file).exists() else folder / Path(file).name)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(name, file)
