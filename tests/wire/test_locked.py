import random
import struct
import zlib

import pytest

from rl2mcu import CheckError, InputError
from rl2mcu_device.image import ImageHeader
from rl2mcu_device.wire import Request, Result
from support.nor_board import NorBoard, dense, recurrent
from support.signing import signer, trusting

FLASHED, FIRST, SECOND = dense(4, 3, 2), dense(4, 8, 2, seed=1), dense(4, 8, 2, seed=2)
CHIP = "c000ffee"


@pytest.fixture
def board():
    board = NorBoard(keys=trusting(1, 2))
    board.link().stream(FIRST.image, signature=signer(10))
    return board


def offer(board, opening, image):
    """As a host with no scruples would. Gives the first refusal, or OK."""
    session = board.link()._session
    writes = [(Request.WRITE, image[at : at + 512]) for at in range(0, len(image), 512)]
    for request, data in [(Request.BEGIN, opening), *writes, (Request.COMMIT, b"")]:
        if result := session.exchange(request, data, 1).result:
            return result
    return Result.OK


@pytest.mark.parametrize(
    ("signature", "reason"),
    [
        (None, "it is locked, and this is not signed"),
        (signer(11, key=3), "this is signed by the key"),
        (signer(10), "it has had version 10, and this is 10"),
        (signer(9), "it has had version 10, and this is 9"),
        (signer(11).sign_image(SECOND.image, "c0:00:ff:ef"), f"for the chip c000ffef, and its id is {CHIP}"),
        (signer(11).sign_image(SECOND.image, "c000ff"), "for the chip c000ff,"),
    ],
    ids=["unsigned", "another key", "the same version", "older", "another chip", "part of the chip's id"],
)
def test_it_refuses_before_erasing_anything_and_keeps_answering(board, signature, reason):
    flash = board.read_flash()
    with pytest.raises(CheckError, match=reason):
        board.link().stream(SECOND.image, signature=signature)
    assert board.read_flash() == flash and FIRST.answers_on(board.link())


def test_either_trusted_key_signs_and_versions_have_64_bits(board):
    for sample, signature in (
        (SECOND, signer(2**32, key=2)),
        (FIRST, signer(2**40).sign_image(FIRST.image, CHIP)),
    ):
        board.link().stream(sample.image, signature=signature)
        assert board.switch_on() and sample.answers_on(board.link())
    assert board.link().status().version == 2**40
    with pytest.raises(InputError, match="beyond the Unix time"):
        board.link().stream(SECOND.image, signature=signer())


def test_each_of_1000_single_bit_changes_is_refused(board):
    """A changed image is given the right CRC-32 again, which takes no key."""
    opening, rng, results = signer(11).sign_image(SECOND.image, CHIP), random.Random(0), set()
    for place in rng.sample(range(8 * (len(opening) + len(SECOND.image))), 1000):
        changed = bytearray(opening + SECOND.image)
        changed[place // 8] ^= 1 << place % 8
        image = changed[len(opening) :]
        if place // 8 >= len(opening) + ImageHeader.policy_id.offset:
            struct.pack_into("<I", image, ImageHeader.digest.offset, zlib.crc32(image[16:]))
        results.add(offer(board, bytes(changed[: len(opening)]), bytes(image)))
        assert board.link().status().policy_id == FIRST.id
    assert Result.BAD_SIGNATURE in results and not results & {Result.OK, Result.WRONG_ACTION}
    assert (board.restarts, board.switch_on(), board.link().status().version) == (1, True, 10)
    assert FIRST.answers_on(board.link())
    assert offer(board, opening, SECOND.image) == Result.OK


def test_a_signed_header_lets_no_other_image_in(board):
    assert offer(board, signer(11).sign_image(SECOND.image), FIRST.image) == Result.BAD_SIGNATURE


def test_a_rollback_is_signed_and_what_it_withdrew_cannot_come_back(board):
    withdrawn = signer(11).sign_image(SECOND.image)
    link = board.link()
    stale = signer(20).sign_rollback(link.status())
    link.stream(SECOND.image, signature=withdrawn)
    refusals = {
        b"": Result.UNSIGNED,
        stale: Result.OTHER_POLICY,
        signer(12).sign_image(SECOND.image): Result.UNSIGNED,
    }
    refusals[signer(11).sign_rollback(link.status())] = Result.OLD_VERSION
    assert {each: link._session.exchange(Request.ROLLBACK, each, 1).result for each in refusals} == refusals
    assert offer(board, withdrawn, SECOND.image) == Result.OLD_VERSION
    with pytest.raises(CheckError, match="refused the rollback: it is locked"):
        board.link().rollback()
    for version, policy in ((12, FIRST), (13, FLASHED)):
        board.link().rollback(signer(version))
        assert board.switch_on() and policy.answers_on(board.link())
        assert offer(board, withdrawn, SECOND.image) == Result.OLD_VERSION


def test_two_signatures_in_one_second_both_count(board):
    board.link().stream(SECOND.image, signature=signer())
    board.link().rollback(signer())
    assert FIRST.answers_on(board.link())


@pytest.mark.parametrize(
    ("before", "signature"), [((), None), (trusting(3), signer(1, key=3))], ids=["open", "old key"]
)
def test_what_was_streamed_under_other_rules_does_not_run(before, signature):
    earlier = NorBoard(keys=before)
    earlier.link().stream(FIRST.image, signature=signature)
    board = NorBoard(keys=trusting(1, 2))
    board.write_flash(earlier.read_flash())
    assert board.switch_on() and FLASHED.answers_on(board.link())


def test_with_nowhere_to_keep_its_version_it_takes_nothing():
    board = NorBoard(keys=trusting(1, 2), in_ram=1)
    assert offer(board, signer(1).sign_image(FIRST.image), FIRST.image) == Result.NO_SLOTS
    assert FLASHED.answers_on(board.link())


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_host_and_the_firmware_each_have_an_episode_of_their_own(is_streamed):
    board, policy = NorBoard(recurrent(), keys=trusting(1)), recurrent(int(is_streamed))
    link = board.link()
    link.stream(policy.image, signature=signer(1))
    (observations, actions), restarts = policy.episode(8), board.restarts
    for step, observation in enumerate(observations):
        assert board.firmware_step(observation, 12) == (0, actions[step])
        if step % 4 == 0:
            link.reset()
        assert link.step(observations[step % 4]).action == actions[step % 4]
    assert board.restarts == restarts
