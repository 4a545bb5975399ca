import shutil

import pytest

from stream_hmm.errors import InputError
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.monitor import RumourMonitor
from stream_hmm.rumours.settings import RumourSettings
from tests.rumours.invented import CHAT, CLAIM, of_type, outputs, thread
from tests.stream.contract import check_contract

NAME = "Xenova/all-MiniLM-L6-v2"
POSTS = thread("claim", CLAIM) + thread("chat", CHAT) + thread("long", "word " * 2000, [])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    hub = pytest.importorskip("huggingface_hub")
    folder = tmp_path_factory.mktemp("encoder")
    for file in ("tokenizer.json", "onnx/model.onnx"):
        try:
            shutil.copy(hub.hf_hub_download(NAME, file), folder)
        except OSError:
            pytest.skip("the model hub is out of reach")
    return str(folder)


def test_the_encoder_is_blind_to_batches(folder):
    check_contract(lambda: RumourMonitor(None, RumourSettings(encoder=folder, emit="all")), POSTS)


def test_the_encoder_flags_the_claim_and_its_vector_counts(folder):
    (flag,) = of_type("flag", outputs(POSTS, encoder=folder))
    assert flag["thread_id"] == "claim"
    deaf = RumourModel.bundled(encoder=True).model_dump() | {"encoder": None, "veracity": None}
    deaf["detector"]["heads"]["source_meaning"] = ()
    (plain,) = of_type("flag", outputs(POSTS, RumourModel.model_validate(deaf)))
    assert flag["evidence"]["source_text"] > plain["evidence"]["source_text"]


def test_another_encoder_than_the_model_s_is_refused(folder):
    document = RumourModel.bundled(encoder=True).model_dump()
    document["encoder"]["signature"] = document["encoder"]["signature"][::-1]
    with pytest.raises(InputError, match=f"trained with the encoder {NAME}"):
        outputs([], RumourModel.model_validate(document), encoder=folder)


def test_an_encoder_that_cannot_be_used_is_named(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(InputError, match="cannot load the encoder"):
        outputs([], encoder=str(tmp_path))
    with pytest.raises(InputError, match="trained without one"):
        outputs([], RumourModel.bundled(), encoder=NAME)
