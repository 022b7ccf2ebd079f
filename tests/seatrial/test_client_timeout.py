import inspect

from seatrial import Client

MODALS_REDIRECT_SECONDS = 150


def test_the_client_outwaits_the_redirect_with_which_modal_answers_a_slow_request():
    assert inspect.signature(Client).parameters["timeout"].default > MODALS_REDIRECT_SECONDS + 10
