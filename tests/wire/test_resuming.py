import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl2mcu import UnavailableError
from rl2mcu_device.wire import Request, Result, decode_frame
from support.nor_board import NorBoard, dense
from support.signing import signer, trusting

OLD, NEW, OTHER = dense(4, 3, 2), dense(4, 48, 32, 2, seed=1), dense(4, 48, 32, 2, seed=2)
SECTOR, PAYLOAD = 256, 512


def wake(board, sample, requests, signature=None):
    """Stream until so many requests have been heard. Gives the bytes of image that they carried."""
    heard = []

    def hear(frame):
        if len(heard) == requests:
            raise OSError("asleep")
        heard.append(decode_frame(frame.strip(b"\0")))
        return frame

    try:
        board.link(outward=hear).stream(sample.image, signature=signature)
    except UnavailableError:
        assert len(heard) == requests
    return sum(len(body) - 4 for body in heard if body[0] == Request.WRITE)


@pytest.mark.parametrize("keys", [(), trusting(1)], ids=["open", "locked"])
def test_no_byte_is_sent_twice_to_a_board_that_sleeps_and_its_old_policy_answers_meanwhile(keys):
    board, sent = NorBoard(keys=keys), []
    while board.link().status().policy_id != NEW.id:
        assert OLD.answers_on(board.link())
        assert board.link().status().received_bytes == sum(sent)
        sent.append(wake(board, NEW, 10, signer(1 + len(sent))))
    assert (sum(sent), len(sent), NEW.answers_on(board.link())) == (len(NEW.image), 3, True)


@given(st.lists(st.integers(5, 12), min_size=1, max_size=2))
def test_after_a_reset_it_carries_on_from_the_last_whole_sector(wakings):
    board, stored = NorBoard(), 0
    for requests in wakings:
        stored = stored + wake(board, NEW, requests)
        board.switch_on()
        stored = (stored + 32) // SECTOR * SECTOR - 32
    assert wake(board, NEW, 100) == len(NEW.image) - stored
    assert NEW.answers_on(board.link()) and not board.broken_rules


@pytest.mark.parametrize("is_reset", [False, True])
def test_another_image_starts_afresh(is_reset):
    board = NorBoard()
    wake(board, OTHER, 10)
    assert not is_reset or board.switch_on()
    assert wake(board, NEW, 100) == len(NEW.image)
    assert NEW.answers_on(board.link())


def test_the_policy_before_is_streamed_whole_and_never_written_over_in_place():
    board = NorBoard()
    for sample in (NEW, OTHER):
        board.link().stream(sample.image)
    link = board.link()
    for offset in (0, 32, SECTOR):
        opening = offset.to_bytes(4, "little") + NEW.image[:112]
        assert link._session.exchange(Request.RESUME, opening, 1).result == Result.BAD_REQUEST
    assert wake(board, NEW, 100) == len(NEW.image)
    assert NEW.answers_on(board.link()) and not board.broken_rules


def test_a_firmware_that_cannot_resume_is_sent_all_again():
    board = NorBoard(resumes=False)
    wake(board, NEW, 10)
    assert wake(board, NEW, 100) == len(NEW.image)
